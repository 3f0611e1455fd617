import { describe, expect, test } from 'vitest';
import { dependsOnRace, faultsAt, nameOf, parseFault, toWrites, type Fault } from './fault';
import { select } from './select';

const audited = (app: string, resource: string, subresource = '', status?: object) =>
  ({
    user: `system:serviceaccount:belay-system:belay-${app}`,
    userAgent: '',
    verb: 'patch',
    resource,
    subresource,
    body: { status },
  }) as any;

const reports = (reason: string) =>
  audited('deployer', 'releases', 'status', { conditions: [{ type: 'Ready', reason }] });
const writes = toWrites([reports('Progressing'), audited('deployer', 'secrets'), reports('Deployed')]);
const all: Fault[] = [
  ...writes.flatMap((write) => faultsAt('upgrade', write)),
  { scenario: 'upgrade', kind: 'freeze', app: 'plunger', watch: 'secrets.helm' },
];

test('a write is named by its app, verb, resource and occurrence', () => {
  expect(all.filter(({ kind }) => kind === 'crash-after').map(nameOf)).toEqual([
    'upgrade/crash-after/deployer/patch/releases.status.Progressing/1',
    'upgrade/crash-after/deployer/patch/secrets/1',
    'upgrade/crash-after/deployer/patch/releases.status.Deployed/1',
  ]);
});

test("a slow machine's rewordings of a status get no faults, and change the name of no other write", () => {
  const details = audited('deployer', 'releases', 'status', { revision: 2 });
  const slow = [reports('Progressing'), reports('Progressing'), audited('deployer', 'secrets'), details];
  expect(toWrites([...slow, reports('Deployed')])).toEqual(writes);
});

test('each place in a rollout, and each step of each delivery, gets faults', () => {
  const places = ['a', 'b'].map((name) => ({ rollout: { updating: [{ name }] } }));
  const delivery = [{ sender: 'one' }, { sender: null, lastDelivery: {}, tracking: { problems: [{}] } }];
  const [found, ended] = [{}, { end: {} }].map((problem) => ({ tracking: { problems: [problem] } }));
  const statuses = [...places, found, found, ...delivery, ended, ...delivery];
  const named = toWrites(statuses.map((status) => audited('app', 'things', 'status', status)));
  expect(named.map(({ signature, occurrence }) => `${signature.split('.')[2]}/${occurrence}`).join(' ')).toBe(
    'Updating-a/1 Updating-b/1 ProblemFound/1 Sending/1 Sent/1 ProblemEnded/1 Sending/2 Sent/2',
  );
});

test('only a write to a Secret is made late', () => {
  expect(all.filter(({ kind }) => kind === 'late-write').map(nameOf)).toEqual([
    'upgrade/late-write/deployer/patch/secrets/1',
  ]);
});

test('the name that a failure prints gives its fault back', () => {
  expect(all.map(nameOf).map(parseFault)).toEqual(all);
});

describe('a selection', () => {
  test('goes by whole parts of a name', () => {
    expect(select(all, { names: ['upgrade/lose-reply/deployer'] })).toHaveLength(3);
    expect(() => select(all, { names: ['upgrade/lose'] })).toThrow('begins with upgrade/lose');
  });

  test('takes a whole name that the clean run has no write for', () => {
    const name = 'upgrade/lose-reply/deployer/patch/secrets/3';
    expect(select(all, { names: [name, name] }).map(nameOf)).toEqual([name]);
  });

  test('draws one fault of each kind, the same in whatever order the writes came', () => {
    const selection = { names: ['upgrade'], sample: 7 };
    expect(select(all, selection)).toHaveLength(5);
    expect(select(all.toReversed(), selection)).toEqual(select(all, selection));
  });
});

test.each([
  ['hand-over', 'finalizer/patch/secrets', true],
  ['hand-over', 'finalizer/patch/releases', false],
  ['hand-over', 'deployer/patch/secrets', false],
  ['rename', 'finalizer/patch/secrets', false],
])('whether, in %s, a race decides on %s', (scenario, signature, expected) => {
  expect(dependsOnRace(scenario, { signature })).toBe(expected);
});
