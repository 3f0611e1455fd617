import { expect, test } from 'vitest';
import { nameOfRandomRun, readPlan } from './plan';
import { describeFailure, toTrace } from './report';
import { nameOf, type Fault } from './exhaustive/fault';
import { select } from './exhaustive/select';

/** Parses the replay command at the end of a report. */
function replayed(replay: string) {
  const [, args = ''] = describeFailure({ problems: [], trace: [], replay }).split('To replay it: npm run faults -- ');
  return readPlan(args.split(' '));
}

test('a report says what led up to a failure, what is wrong, and how to replay it', () => {
  expect(describeFailure({ trace: ['First.', 'Then.'], problems: ['Wrong.'], replay: 'install' }).split('\n')).toEqual([
    'FAILED install',
    '  | First.',
    '  | Then.',
    '  Wrong.',
    '  To replay it: npm run faults -- install',
  ]);
});

test.each<Fault>([
  {
    scenario: 'delete',
    kind: 'late-write',
    app: 'finalizer',
    signature: 'finalizer/patch/secrets',
    occurrence: 2,
  },
  { scenario: 'flux-amend', kind: 'freeze', app: 'plunger', watch: 'secrets.helm' },
])('the command in a report runs that $kind, and nothing else', (fault) => {
  const plan = replayed(nameOf(fault));
  expect(plan.random).toBeUndefined();
  expect(select([], plan)).toEqual([fault]);
});

test('the command in the report of a random fault run replays that run, and nothing else', () => {
  expect(replayed(nameOfRandomRun({ seed: 0, size: 20 }))).toEqual({ names: [], random: { seed: 0, size: 20 } });
});

const at = (second: number) => new Date(second * 1000).toISOString();
const wrote = (second: number, namespace: string): any => {
  const request = { user: 'belay-deployer', verb: 'patch', resource: 'releases', subresource: '', name: 'web' };
  return { ...request, namespace, status: 200, time: at(second) };
};
const logged = (second: number, msg: string, fields = {}) => ({
  time: at(second),
  level: 'info',
  replica: 'a',
  msg,
  ...fields,
});

test("a trace has the run's writes and log lines in order, and a repeated line once", () => {
  const logs = [2, 3, 4].map((second) => logged(second, 'waiting', { release: 'test-1/web', reason: 'locked' }));
  const writes = [wrote(1, 'test-1'), wrote(5, 'test-1'), wrote(6, 'test-12')];
  expect(toTrace({ writes, logs: [...logs, logged(3, 'other', { release: 'test-12/web' })] }, 'test-1', '')).toEqual([
    '00:00:01.000 deployer patch releases web 200',
    '00:00:02.000 a says: waiting: locked',
    '00:00:05.000 deployer patch releases web 200',
  ]);
});

test('a trace shows a Lease that was lost during the run', () => {
  const logs = [1, 3, 9].map((second) => logged(second, `lost Lease ${second}`, { level: 'warn' }));
  const trace = toTrace({ writes: [wrote(2, 'test-1'), wrote(4, 'test-1')], logs }, 'test-1', '');
  expect(trace.filter((line) => line.includes('says'))).toEqual(['00:00:03.000 a says: lost Lease 3']);
});

test.each([
  ['Once, shop/web: at 00:01:40.000 it happened.', '00:00:50.000', '00:01:49.000'],
  ['Once, shop/web: in the end it is so.', '00:02:20.000', '00:03:19.000'],
])('of a long trace, the report of "%s" shows %s to %s', (problem, first, last) => {
  const trace = Array.from({ length: 200 }, (_, second) => at(second).slice(11, 23));
  const shown = describeFailure({ trace, problems: [problem], replay: 'storm' }).match(/(?<=\| ).*/g);
  expect([shown?.[0], shown?.at(-1)]).toEqual([first, last]);
});
