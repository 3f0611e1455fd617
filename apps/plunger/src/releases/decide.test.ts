import { STORAGE_LABEL, type Ownership } from '@belay/api';
import type { DecodedHistory } from '@belay/helm';
import { locked, ownerHashOf, unlocked, withSpec, type Claim } from '@belay/releases';
import { expect, test } from 'vitest';
import { decide, isSuspect, type Facts } from './decide';

const MADE = Date.parse('2026-01-01T00:00:00Z');
const MINUTE = 60_000;
const at = (time: number) => new Date(time).toISOString();
const owner = { kind: 'Release', namespace: 'shop', name: 'web', uid: 'uid' };
const ownerHash = ownerHashOf(owner);

/** A revision is `status`, or `status as label`. With `ours` in front Belay made it, with `theirs` it has no storage labels. */
function facts(entries: string[], { claim = {}, spec = {}, written = MADE, ...rest }: any = {}): Facts {
  const revisions = entries.map((entry, index) => {
    const [status, label = status] = entry.replace(/^(ours|theirs) /, '').split(' as ');
    const labels = {
      [STORAGE_LABEL.owner]: ownerHash,
      [STORAGE_LABEL.revision]: entry.startsWith('ours') ? `${index + 1}` : '0',
      [STORAGE_LABEL.replica]: 'deployer-1',
      'belay.dev/engine': entry.startsWith('ours') ? `${index + 1}` : '0',
    };
    return {
      revision: {
        number: index + 1,
        uid: `v${index}`,
        status: label,
        createdAt: at(MADE),
        writtenAt: written,
        labels: entry.startsWith('theirs') ? {} : labels,
      },
      reading:
        status === 'damaged'
          ? { state: 'undecodable', cause: 'it is not JSON' }
          : { state: 'read', status, apis: [], deletedAt: written },
    };
  });
  return {
    claim: { owner, ownerHash, terminating: false, adopt: false, ...claim } as Claim,
    record: { metadata: { uid: 'record' }, spec: { owner, phase: 'Owned', ...spec } } as Ownership,
    claims: [],
    decodedHistory: { revisions, removedApis: [] } as unknown as DecodedHistory,
    isSuspended: false,
    isLocked: false,
    alive: new Set(),
    unlockedFor: 0,
    lease: 30_000,
    stuckAfter: 15 * MINUTE,
    now: MADE + MINUTE + 1000,
    ...rest,
  };
}

function outcome(given: Facts): string {
  const decision = decide(given);
  if (decision.action === 'repair') return decision.isOwnRun ? 'repair own run' : 'repair';
  expect(decision.reason).toMatch(/\w/);
  return decision.action === 'wait' ? `wait ${decision.for / 1000}s` : decision.action;
}

const OURS = ['ours deployed', 'ours pending-upgrade'];
const ROLLBACK = ['ours deployed', 'pending-rollback'];
const JOURNALED = { spec: { journal: { operation: 'upgrade', revision: 2 } } };
const LATE = { now: MADE + 16 * MINUTE };
const alive = new Set(['deployer-1']);
const lock = (operation: string, revision?: number) => ({
  replica: 'deployer-1',
  since: at(MADE),
  operation,
  revision,
});
const lastRun = (operation: string, until: number, revision?: number) => ({
  spec: { lastRun: { operation, revision, until: at(until) } },
});

test.each([
  ['healthy', ['ours deployed'], {}, 'leave'],
  ['ours, with its replica dead', OURS, {}, 'repair own run'],
  ['ours, which the deployer can resume', OURS, JOURNALED, 'leave'],
  [
    'ours, with a journal, behind a label that was changed',
    ['ours deployed', 'ours pending-upgrade as failed'],
    JOURNALED,
    'repair',
  ],
  ['ours, under a live lock for long', OURS, { isLocked: true, ...LATE }, 'leave'],
  ['ours, with its replica alive and no lock', OURS, { alive, unlockedFor: 10_000, ...LATE }, 'wait 20s'],
  ['ours, with its replica alive and no lock for a lease', OURS, { alive, unlockedFor: 30_000 }, 'repair own run'],
  ['ours, behind a label that was changed', ['ours pending-install as failed'], {}, 'repair'],
  ["a person's, with the labels that Helm copied", ['ours deployed', 'pending-upgrade'], {}, 'wait 840s'],
  [
    "a person's, under the dead lock of our upgrade",
    ['ours deployed', 'pending-upgrade'],
    { spec: { lock: lock('upgrade', 2) } },
    'wait 840s',
  ],
  ["a person's, unchanged for long", ['ours deployed', 'pending-upgrade'], LATE, 'repair'],
  [
    "a person's, old but just written",
    ['ours deployed', 'pending-upgrade'],
    { ...LATE, written: LATE.now - 1000 },
    'wait 900s',
  ],
  ["a person's, with damage further down", ['ours damaged as deployed', 'pending-upgrade'], {}, 'wait 840s'],
  ["a person's, pending and damaged", ['ours deployed', 'damaged as pending-upgrade'], {}, 'wait 840s'],
  ["a person's, behind a label that was changed", ['ours deployed', 'pending-upgrade as failed'], {}, 'wait 840s'],
  ["a person's, damaged, above a dead one of ours", [...OURS, 'damaged as pending-upgrade'], {}, 'wait 840s'],
  ['ours, behind a label that says uninstalling', ['ours pending-install as uninstalling'], {}, 'repair'],
  ['ours, above two deployed revisions', ['ours deployed', ...OURS], {}, 'repair'],
  ['uninstalled, behind a label that says deployed', ['theirs uninstalled as deployed'], {}, 'repair'],
  [
    'mislabelled further down, and being deleted',
    ['ours uninstalling as deployed', 'ours failed'],
    { claim: { terminating: true } },
    'repair',
  ],
  ['a rollback under its dead lock', ROLLBACK, { spec: { lock: lock('rollback', 2) } }, 'repair own run'],
  [
    'a rollback under the dead lock of another revision',
    ROLLBACK,
    { spec: { lock: lock('rollback', 3) } },
    'wait 840s',
  ],
  ['a rollback that began before our recorded one ended', ROLLBACK, lastRun('rollback', MADE, 2), 'repair own run'],
  ['a rollback that began after it', ROLLBACK, lastRun('rollback', MADE - 1, 2), 'wait 840s'],
  ["a person's uninstall of a revision of ours", ['ours uninstalling'], {}, 'wait 840s'],
  ['our uninstall, declared again', ['ours uninstalling'], lastRun('uninstall', MADE), 'repair own run'],
  ["a person's uninstall after ours", ['ours uninstalling'], lastRun('uninstall', MADE - 1), 'wait 840s'],
  ['uninstalling, and being deleted', ['ours uninstalling'], { claim: { terminating: true }, ...LATE }, 'leave'],
  [
    'uninstalling, damaged, and being deleted',
    ['ours damaged as uninstalling'],
    { claim: { terminating: true } },
    'repair',
  ],
  ['deployed twice', ['ours deployed', 'ours deployed'], { alive }, 'repair'],
  ['suspended', OURS, { isSuspended: true }, 'leave'],
  ['suspended, and being deleted', OURS, { isSuspended: true, claim: { terminating: true } }, 'repair own run'],
  ["another object's on record", OURS, { spec: { owner: { ...owner, uid: 'other' } } }, 'leave'],
  ['orphaned', OURS, { spec: { phase: 'Orphaned' } }, 'leave'],
  ['closed to its Release', OURS, { claim: { tenancyError: 'no' } }, 'leave'],
  ["not Belay's", ['theirs pending-install'], LATE, 'leave'],
  ["not Belay's, behind a label that says uninstalled", ['theirs deployed as uninstalled'], LATE, 'leave'],
  ["not Belay's, and to be adopted", ['theirs pending-install'], { claim: { adopt: true }, ...LATE }, 'repair'],
  [
    "not Belay's, and its adopter is being deleted",
    ['theirs pending-install'],
    { claim: { adopt: true, terminating: true }, ...LATE },
    'leave',
  ],
])('a release that is %s', (_, entries, change, expected) => {
  expect(outcome(facts(entries, change))).toBe(expected);
});

test('the record of a rollback outlives any number of locks that run no helm, but not the next helm run', () => {
  const given = facts(ROLLBACK, { spec: { lock: lock('rollback', 2) } });
  const through = (record: Ownership, wanted) => {
    const taken = locked(record, record, wanted)!;
    return withSpec(taken, unlocked(taken.spec, given.now));
  };
  const settled = through(through(given.record, lock('settle')), lock('repair'));
  const freed = withSpec(given.record, unlocked(given.record.spec, given.now));
  expect([settled, freed].map((record) => outcome({ ...given, record }))).toEqual(['repair own run', 'repair own run']);
  expect(through(settled, lock('upgrade', 3)).spec.lastRun).toBeUndefined();
});

test.each([
  [['ours superseded', 'ours deployed'], {}, false],
  [['ours deployed', 'failed'], {}, false],
  [[], { spec: { attempts: {} } }, false],
  [['ours uninstalling'], { claim: { terminating: true } }, false],
  [['ours uninstalling'], {}, true],
  [OURS, {}, true],
  [OURS, { claim: { terminating: true } }, true],
  [['deployed', 'deployed'], {}, true],
  [['ours deployed'], { spec: { attempts: {} } }, true],
])('the payloads of %j with %j are read: %s', (entries, change, expected) => {
  const given = facts(entries, change);
  expect(
    isSuspect(
      given,
      given.decodedHistory.revisions.map(({ revision }) => revision),
    ),
  ).toBe(expected);
});

const hook = { event: 'pre-upgrade', kind: 'Job', namespace: 'shop', name: 'migrate' };
const PERSONS = ['ours deployed', 'pending-upgrade'];
const OWN_UNINSTALL = { spec: { lastRun: { operation: 'uninstall', until: at(MADE) } } };

test.each([
  ["someone else's hook runs", PERSONS, { type: 'hook running', hook }, {}, 'wait Infinitys'],
  ["someone else's hook cannot be read", PERSONS, { type: 'hook unreadable', hook }, {}, 'wait Infinitys'],
  ["someone else's hook has just ended", PERSONS, { type: 'last activity', at: LATE.now - MINUTE }, {}, 'wait 840s'],
  ["someone else's hook ended long ago", PERSONS, { type: 'last activity', at: MADE }, {}, 'repair'],
  ["Belay's own hook runs", OURS, { type: 'hook running', hook }, {}, 'wait Infinitys'],
  ["Belay's own hook cannot be read", OURS, { type: 'hook unreadable', hook }, {}, 'repair own run'],
  ["Belay's own hook has just ended", OURS, { type: 'last activity', at: LATE.now }, {}, 'repair own run'],
  [
    "Belay's own delete hook runs",
    ['ours uninstalling'],
    { type: 'hook running', hook },
    OWN_UNINSTALL,
    'repair own run',
  ],
])('when %s, an old revision is judged as listed', (_, entries, signOfLife, given, expected) => {
  expect(outcome(facts(entries, { ...LATE, signOfLife, ...given }))).toBe(expected);
});
