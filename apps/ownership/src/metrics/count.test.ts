import { REASONS, Releases } from '@belay/api';
import { FLUX_FINALIZER, sampleHelmRelease } from '@belay/flux';
import { statusFor } from '@belay/releases';
import { expect, test } from 'vitest';
import { recordOf } from '../records/facts.fixture';
import { countReleases } from './count';

const NOW = Date.parse('2030-01-01T12:00:00Z');
const ago = (minutes) => new Date(NOW - minutes * 60_000).toISOString();
const REMOTE = { kubeConfig: { secretRef: { name: 'edge' } } };

const showing = (activity?) => ({ local: () => activity, remote: () => activity });

function counts(facts = {}) {
  const nothing = { releases: [], helmReleases: [], records: [], histories: [], hooks: showing() };
  const seemsAlive = (replica) => replica === 'alive';
  return countReleases({ ...nothing, isOff: () => false, seemsAlive, stuckAfter: 900_000, now: NOW, ...facts });
}

function release(report?, { metadata = {}, spec = {}, since = 0 } = {}) {
  const identity = { namespace: 'shop', name: 'web', uid: '1', resourceVersion: '1', creationTimestamp: ago(600) };
  const bare = Releases.schema.parse({
    metadata: { ...identity, generation: 1 },
    spec: { chart: { configMapRef: { name: 'chart' } }, ...spec },
  });
  const status = report ? statusFor(bare, { message: '', ...report }, Date.parse(ago(since))) : bare.status;
  return { ...bare, metadata: { ...bare.metadata, ...metadata }, status };
}

/** Of shop/web, from entries like `['deployed', 5]`: a status, and an age in minutes. */
const history = (...revisions) =>
  revisions.map(([status, age], at) => ({
    release: { namespace: 'shop', name: 'web' },
    number: at + 1,
    status,
    createdAt: ago(age),
  }));

const lockedBy = (replica, change = {}) =>
  recordOf('web', { lock: { replica, operation: 'upgrade', since: ago(20) }, ...change });
const counted = (all) => Object.fromEntries(Object.entries(all).filter(([, count]) => count !== 0));
const DEPLOYED = { state: 'ready', reason: 'Deployed' };

test.each([
  ['ready', release(DEPLOYED)],
  ['pending', release()],
  ['pending', release(DEPLOYED, { metadata: { generation: 2 } })],
  ['working', release({ state: 'working', reason: 'Progressing' })],
  ['retrying', release({ state: 'retrying', reason: 'UpgradeFailed' })],
  ['stalled', release({ state: 'stalled', reason: 'NotAdopted' })],
  ['paused', release({ state: 'paused', reason: 'Suspended' })],
  ['deleting', release(DEPLOYED, { metadata: { deletionTimestamp: ago(1) } })],
])('a Release is counted once, as %s', (state, one) => {
  expect(counted(counts({ releases: [one] }).states.Release)).toEqual({ [state]: 1 });
});

const says = (conditions, observedGeneration = 1) => ({
  status: { observedGeneration, conditions: Object.entries(conditions).map(([type, status]) => ({ type, status })) },
});

test.each([
  ['ready', says({ Ready: 'True' })],
  ['pending', {}],
  ['pending', says({ Ready: 'True' }, 0)],
  ['working', says({ Ready: 'Unknown' }, 0)],
  ['retrying', says({ Ready: 'False' })],
  ['stalled', says({ Ready: 'False', Stalled: 'True' })],
  ['paused', { ...says({ Ready: 'True' }), spec: { suspend: true } }],
  ['deleting', { metadata: { deletionTimestamp: ago(1) } }],
])('a HelmRelease is counted once, as %s', (state, fields) => {
  expect(counted(counts({ helmReleases: [sampleHelmRelease(fields)] }).states.HelmRelease)).toEqual({ [state]: 1 });
});

test('text that a user wrote never becomes a label', () => {
  const forged = recordOf('web', { phase: 'Orphaned', owner: { kind: 'Mine', namespace: 'a', name: 'b', uid: 'c' } });
  const { reasons, orphans } = counts({ releases: [release({ ...DEPLOYED, reason: 'Mine' })], records: [forged] });
  expect(Object.keys(reasons)).toEqual(Object.keys(REASONS));
  expect(orphans).toEqual({ Release: 0, HelmRelease: 0 });
});

const PENDING = history(['deployed', 600], ['pending-upgrade', 20]);
const HELD_UP = { state: 'retrying', reason: 'OperationInProgress', cause: { type: 'RepairPending' } };
const endedAgo = (minutes) => showing({ type: 'last activity', at: Date.parse(ago(minutes)) });
const elsewhere = { release: { cluster: 'edge', namespace: 'shop', name: 'web' } };

test.each([
  ['an old pending revision of the helm CLI', { histories: [PENDING] }, { none: 1 }],
  ["a Release's", { histories: [PENDING], releases: [release()] }, { Release: 1 }],
  [
    'one that Flux drives too',
    { histories: [PENDING], releases: [release()], helmReleases: [sampleHelmRelease()] },
    { HelmRelease: 1 },
  ],
  [
    "one with the name of a remote Release's",
    { histories: [PENDING], releases: [release(DEPLOYED, { spec: REMOTE })] },
    { none: 1 },
  ],
  [
    'one whose HelmRelease is off',
    { histories: [PENDING], helmReleases: [sampleHelmRelease()], isOff: () => true },
    {},
  ],
  ["one under a dead replica's lock", { histories: [PENDING], records: [lockedBy('dead')] }, { none: 1 }],
  ["one under a live replica's lock", { histories: [PENDING], records: [lockedBy('alive')] }, {}],
  [
    'one whose name is locked in another cluster',
    { histories: [PENDING], records: [lockedBy('alive', elsewhere)] },
    { none: 1 },
  ],
  ['one whose hook runs', { histories: [PENDING], hooks: showing({ type: 'hook running' }) }, {}],
  ['one whose hook has just ended', { histories: [PENDING], hooks: endedAgo(14) }, {}],
  ['one whose hook ended long ago', { histories: [PENDING], hooks: endedAgo(16) }, { none: 1 }],
  ['one whose hook cannot be read', { histories: [PENDING], hooks: showing({ type: 'hook unreadable' }) }, { none: 1 }],
  [
    'a remote one whose hook runs',
    { releases: [release(HELD_UP, { spec: REMOTE, since: 20 })], hooks: showing({ type: 'hook running' }) },
    {},
  ],
  ['a young one', { histories: [history(['pending-install', 14])] }, {}],
  ['an unfinished uninstall', { histories: [history(['uninstalling', 20])] }, { none: 1 }],
  ['two deployed revisions', { histories: [history(['deployed', 30], ['deployed', 20])] }, { none: 1 }],
  ['a failed revision', { histories: [history(['deployed', 30], ['failed', 20])] }, {}],
  ['a remote one that is long held up', { releases: [release(HELD_UP, { spec: REMOTE, since: 20 })] }, { Release: 1 }],
  [
    'a remote one whose hook no longer runs',
    { releases: [release({ ...HELD_UP, cause: { type: 'HookRunning' } }, { spec: REMOTE, since: 20 })] },
    { Release: 1 },
  ],
  [
    'a remote one that is being deleted',
    { releases: [release(HELD_UP, { spec: REMOTE, since: 20, metadata: { deletionTimestamp: ago(20) } })] },
    {},
  ],
  ['a remote one that is just held up', { releases: [release(HELD_UP, { spec: REMOTE, since: 5 })] }, {}],
  [
    'a local one that is held up',
    { histories: [PENDING], releases: [release(HELD_UP, { since: 20 })] },
    { Release: 1 },
  ],
])('what counts as stuck: %s', (_, facts, stuck) => {
  expect(counted(counts(facts).stuck)).toEqual(stuck);
});

test.each([
  [[59, 40, 20, 1], 1],
  [[61, 40, 20, 1], 0],
  [[3, 2, 1], 0],
])('revisions that are %j minutes old make %i churning releases', (ages, count) => {
  const histories = [history(...ages.map((age) => ['superseded', age]))];
  expect(counts({ histories }).churning.none).toBe(count);
});

test('each HelmRelease that shares a Helm release is a conflict, unless it is leaving or off', () => {
  const named = (name, releaseName, metadata = {}) =>
    sampleHelmRelease({ metadata: { name, ...metadata }, spec: { releaseName } });
  const helmReleases = [
    ...[named('a', 'shared'), named('b', 'shared'), named('alone', 'alone')],
    ...[named('successor', 'handed'), named('leaver', 'handed', { deletionTimestamp: ago(1) })],
    ...[named('on', 'half'), named('off', 'half')],
  ];
  const releases = [
    release({ state: 'stalled', reason: 'OwnershipConflict', cause: { type: 'OwnedByAnother' } }),
    release(DEPLOYED),
  ];
  const isOff = ({ metadata }) => metadata.name === 'off';
  expect(counts({ releases, helmReleases, isOff }).conflicts).toEqual({ Release: 1, HelmRelease: 2 });
});

test('ages are those of the oldest deletion and of the oldest live lock', () => {
  const releases = [2, 30, 5].map((age) => release(DEPLOYED, { metadata: { deletionTimestamp: ago(age) } }));
  expect(counts({ releases }).oldestDeletionSeconds).toEqual({ Release: 1800, HelmRelease: 0 });
  expect(counts({ records: [lockedBy('alive')] }).oldestOperationSeconds).toBe(1200);
  expect(counts({ records: [lockedBy('dead')] }).oldestOperationSeconds).toBe(0);
});

test('lost finalizers and drift are counted', () => {
  const handled = (finalizers) => sampleHelmRelease({ ...says({ Ready: 'True' }), metadata: { finalizers } });
  const releases = [release({ ...DEPLOYED, drift: [{ kind: 'ConfigMap', name: 'web' }] }), release(DEPLOYED)];
  const helmReleases = [handled([]), handled([FLUX_FINALIZER])];
  expect(counts({ releases, helmReleases })).toMatchObject({ unprotected: 1, drifted: 1 });
});

const SHOP = { namespace: 'shop', name: 'web' };
const CHURN = history(...[4, 3, 2, 1].map((age) => ['superseded', age]));
const renamed = release(DEPLOYED, { metadata: { name: 'front' }, spec: { releaseName: 'web' } });
const deletedAgo = (minutes) => ({ releases: [release(DEPLOYED, { metadata: { deletionTimestamp: ago(minutes) } })] });

test.each([
  ['a healthy Release', { releases: [release(DEPLOYED)] }, []],
  [
    'a stuck one',
    { histories: [PENDING], releases: [renamed] },
    [{ problem: 'stuck', kind: 'Release', name: 'front' }],
  ],
  ['churn of the helm CLI', { histories: [CHURN] }, [{ problem: 'churning', kind: 'none' }]],
  ['an orphan', { records: [recordOf('web', { phase: 'Orphaned' })] }, [{ problem: 'orphaned', kind: 'Release' }]],
  ['a deletion that has just begun', deletedAgo(0.5), []],
  ['one that lasts', deletedAgo(2), [{ problem: 'deleting', kind: 'Release' }]],
  ['a long operation', { records: [lockedBy('alive')] }, [{ problem: 'locked', kind: 'Release' }]],
  ['a short one', { records: [lockedBy('alive', { lock: { replica: 'alive', since: ago(0.5) } })] }, []],
  [
    'a lost finalizer',
    { helmReleases: [sampleHelmRelease({ ...says({ Ready: 'True' }), metadata: { finalizers: [] } })] },
    [{ problem: 'unprotected', kind: 'HelmRelease' }],
  ],
  [
    'a failure',
    { releases: [release({ state: 'retrying', reason: 'UpgradeFailed' })] },
    [{ problem: 'failing', kind: 'Release', reason: 'UpgradeFailed' }],
  ],
])('what is named of %s', (_, facts, problems) => {
  expect(counts(facts).problems).toEqual(problems.map((problem) => ({ ...SHOP, ...problem })));
});
