import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { drawRates } from './drawing';
import { isMet, median } from './figure';
import { throughputFigures } from './measures/throughput';
import { samplesOf, total } from './metrics';
import { report, withReport } from './report';

const cost = (rate) => rate && { rate, cpu: { helm: 1000 / rate }, requests: 20 };
const throughput = (name, installs, upgrades, deletions?) => ({
  name,
  installs: cost(installs),
  upgrades: cost(upgrades),
  deletions: cost(deletions),
  memory: 0,
});
const throughputs = [throughput('bare helm', 10, 8), throughput('Belay', 7.5, 4, 5)];

test.each([
  [[3, 1, 2], 2],
  [[10, 9, 1, 2], 5.5],
])('the median of %j is %d', (samples, middle) => expect(median(samples)).toBe(middle));

test.each([
  [{ atLeast: 2 }, [false, true, true]],
  [{ atMost: 2 }, [true, true, false]],
])('the target %j is met at its bound and on one side', (target, verdicts) => {
  expect([1, 2, 3].map((value) => isMet({ value, target }))).toEqual(verdicts);
});

test("a rate is reported as a multiple of the peer's, and a miss as a miss", () => {
  const markdown = report({ machine: 'Here.', throughputs, figures: throughputFigures(throughputs[1], throughputs) });
  expect(markdown).toMatch(/installs, against bare helm +\| 0\.75× +\| at least 0\.7 \| met /);
  expect(markdown).toMatch(/upgrades, against bare helm +\| 0\.5× +\| at least 0\.7 \| \*\*missed\*\* /);
});

test('only Flux as it is shipped sets a target for deletions, and each kind of work has its own cost', () => {
  const all = [...throughputs, throughput('Flux', 5, 2, 10), throughput('tuned Flux', 10, 8, 10)];
  const markdown = report({ machine: 'Here.', throughputs: all, figures: throughputFigures(all[1], all) });
  expect(markdown).toMatch(/deletions, against Flux +\| 0\.5× +\| at least 0\.7 \| \*\*missed\*\* /);
  expect(markdown).toMatch(/deletions, against tuned Flux +\| 0\.5× +\| +\| +\| 5 against 10 /);
  expect(markdown).not.toContain('deletions, against bare helm');
  expect(markdown).toMatch(/All CPU +\| 100 \/ 125 \| 133 \/ 250 \/ 200 \|/);
});

test('bars are as long as their rates', () => {
  const widths = [...drawRates(throughputs).matchAll(/<rect x="120" y="\d+" width="(\d+)"/g)].map(
    ([, width]) => +width,
  );
  expect(widths.map((width) => width / widths[0])).toEqual([1, 0.8, 0.75, 0.4, 0.5]);
});

test('a report takes the place of the last one, and leaves the rest of the page', () => {
  const page = readFileSync(new URL('../../../docs/development/performance.md', import.meta.url), 'utf8');
  const rewritten = withReport(withReport(page, 'the old report'), 'the new report');
  expect(rewritten).toMatch(/^# Performance[^]*the new report[^]*## Method/);
  expect(rewritten).not.toContain('the old report');
  expect(withReport(rewritten, 'the growth', 'growth')).toMatch(/the new report[^]*## Growth[^]*the growth/);
  expect(() => withReport('# Performance', '')).toThrow('has lost its lines');
});

test('a metric is read by its whole name, with its labels', () => {
  const samples = samplesOf('runs{verb="GET",code="200"} 2\nruns_sum 50\nruns 1e+03\n', 'runs');
  expect([samples[0].labels, total(samples)]).toEqual([{ verb: 'GET', code: '200' }, 1002]);
});
