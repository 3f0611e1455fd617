import { describe, expect, test } from 'vitest';
import { faultsAt, nameOf, parseFault, toWrites, type Fault } from './fault';
import { select } from './select';

const audited = (app: string, resource: string, subresource = '') =>
  ({
    user: `system:serviceaccount:belay-system:belay-${app}`,
    userAgent: '',
    verb: 'patch',
    resource,
    subresource,
  }) as any;

const writes = toWrites([
  audited('deployer', 'releases', 'status'),
  audited('deployer', 'secrets'),
  audited('deployer', 'releases', 'status'),
]);
const all: Fault[] = [
  ...writes.flatMap((write) => faultsAt('upgrade', write)),
  { scenario: 'upgrade', kind: 'freeze', app: 'plunger', watch: 'secrets.helm' },
];
const firstOf = (lists: Fault[][]) => lists.map(([fault]) => nameOf(fault));

test('a write is named by its app, verb, resource and occurrence', () => {
  expect(all.filter(({ kind }) => kind === 'crash-after').map(nameOf)).toEqual([
    'upgrade/crash-after/deployer/patch/releases.status/1',
    'upgrade/crash-after/deployer/patch/secrets/1',
    'upgrade/crash-after/deployer/patch/releases.status/2',
  ]);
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
    const name = 'upgrade/lose-reply/deployer/patch/releases.status/3';
    expect(firstOf(select(all, { names: [name, name] }))).toEqual([name]);
  });

  test('draws one fault of each kind, the same in whatever order the writes came', () => {
    const selection = { names: ['upgrade'], sample: 7 };
    expect(select(all, selection)).toHaveLength(5);
    expect(firstOf(select(all.toReversed(), selection))).toEqual(firstOf(select(all, selection)));
  });
});
