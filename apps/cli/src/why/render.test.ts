import stringWidth from 'fast-string-width';
import { expect, test } from 'vitest';
import { CommandLines } from '../command-lines';
import { mergeSources } from '../read/timeline';
import { explain } from './explain';
import { entry, facts, inSeconds, NOW, release, running } from './facts.fixture';
import { render } from './render';

const message = 'The upgrade of Helm release shop/web failed: the chart wants a value for image.tag, and has none.';
const failed = {
  release: release({
    reason: 'UpgradeFailed',
    cause: { type: 'RenderFailed' },
    message,
    revision: 2,
    nextAttemptAt: inSeconds(40),
  }),
  timeline: [
    entry({
      type: 'ownership.granted',
      reason: 'Granted',
      message: 'Release shop/web owns Helm release shop/web.',
      time: inSeconds(-3600),
    }),
    entry({ message }),
    entry({ message, count: 2 }),
  ],
};

const screenful = (known, columns) =>
  render(explain(facts(known), new CommandLines([])), { columns, colour: false }, NOW, 'belay events web');

test('a failure fits one screen', () => {
  expect(screenful(failed, 80)).toEqual([
    'Release shop/web: UpgradeFailed',
    '',
    'Cause     The upgrade of Helm release shop/web failed: the chart wants a value',
    '          for image.tag, and has none.',
    'Helm      shop/web: revision 2',
    'Next      Belay tries again in 40s.',
    '',
    'You can   Correct the values or the chart; a change is deployed at once:',
    '            kubectl edit releases.belay.dev web -n shop',
    '          Try again now, if the cause was elsewhere:',
    '            belay retry web -n shop',
    '',
    'Timeline  1h ago   Granted        It owns the release.',
    '          30s ago  UpgradeFailed  (3 times) The upgrade of the release failed:…',
  ]);
});

test.each([32, 50, 71, 72, 200])('in %d columns only a command is too long, and it stays whole', (columns) => {
  const lines = screenful(failed, columns);
  expect(lines.filter((line) => stringWidth(line) > columns && !line.includes('kubectl'))).toEqual([]);
  expect(lines.map((line) => line.trim())).toContain('kubectl edit releases.belay.dev web -n shop');
});

test('an outage is said first', () => {
  expect(screenful({ ...failed, liveness: running() }, Infinity)[0]).toMatch(/^Belay is not running.*stale/);
});

test('a long timeline shows its end, and says where the rest is', () => {
  const timeline = [...'abcdefg'].map((reason) => entry({ reason }));
  const lines = screenful({ ...failed, timeline }, 80).slice(-6);
  expect(lines[0]).toBe('Timeline  2 earlier events: belay events web');
  expect(lines.slice(1).map((line) => line.trim().split(/\s+/)[2])).toEqual([...'cdefg']);
});

test('an event that both sources have is told once, and one that only one has is told too', () => {
  const [a, b, c] = [1, 2, 3].map((at) => entry({ id: String(at), time: inSeconds(at) }));
  expect(mergeSources([b, c], [a, { ...c, count: 2 }])).toEqual([a, b, c]);
});
