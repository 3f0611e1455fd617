import { STORAGE_LABEL } from '@belay/api';
import { requeueAfter, resyncAfter } from '@belay/controller';
import { optionalValuesLabels } from '@belay/inputs';
import { claimOf } from '@belay/releases';
import { expect, test } from 'vitest';
import { decide, lockFor } from './decide';
import {
  attempts,
  BEHIND,
  chart,
  decided,
  down,
  factsOf,
  FAILED,
  failure,
  historyOf,
  inputs,
  lock,
  me,
  NOW,
  outcome,
  releaseOf,
  rival,
  ROLLBACK,
  SYNCED,
  tenancy,
  TESTED,
} from './facts.fixture';
import { isDriftCheckDue } from './drifts';
import { observePermissions } from './permissions';
import { isNextInLine } from './rules/claimant';
import { attemptKey, unrecordedRollback } from './rules/remediation';

const UNDONE = [
  ['superseded', 'old'],
  ['failed', 'new'],
  ['deployed', 'old'],
];
const undone = { to: 1, revision: 3, phase: 'Failed' };
const later = new Date(NOW + 1).toISOString();
const tested = (revision, passed) => ({ tests: [{ revision, passed }] });
const flux = { kind: 'HelmRelease', namespace: 'shop', name: 'web' };
const fluxOrphan = { spec: { phase: 'Orphaned', owner: flux } };
const ORPHAN = { spec: { adopt: true }, revisions: [['deployed', 'new', { ownerHash: 'gone' }]] };
const drifting = (mode, dueIn?, ...states) => ({
  spec: { driftDetection: { mode } },
  revisions: SYNCED,
  drift: dueIn === undefined ? undefined : { nextAt: NOW + dueIn, deviations: states.map((state) => ({ state })) },
});
const undigested = historyOf(SYNCED).map((each) => ({
  ...each,
  labels: { ...each.labels, [STORAGE_LABEL.digest]: undefined },
}));
const outdated = historyOf(SYNCED).map((each) => ({
  ...each,
  labels: { ...each.labels, [STORAGE_LABEL.outdated]: '1' },
}));
/** The newest revision was written `age` ago. Its time is rounded down, so Belay allows a second more. */
const inConfigMaps = (status, age = 0) => ({
  spec: { adopt: true },
  inConfigMaps: historyOf([['superseded'], ['superseded'], [status]]).map((each) => ({ ...each, release: me.storage })),
  now: NOW + age,
});
const unmet = { unmet: ['Release shop/db is not ready'] };

// prettier-ignore
test.each([
  ['no retries are left', failure({}, FAILED, { failedRevisions: 4, nextAt: later }), 'stalled UpgradeFailed'],
  ['one retry is left', failure({}, FAILED, { failedRevisions: 3, nextAt: later }), 'retrying UpgradeFailed'],
  ['no retries are left and a slow one is due', failure({}, FAILED, { failedRevisions: 4 }), 'upgrade 3'],
  ['many failures stored nothing', failure(ROLLBACK, BEHIND, { failures: 99, revision: undefined, nextAt: later }), 'retrying UpgradeFailed'],
  ['no retries are left, and the last failure stored nothing', failure({}, FAILED, { failedRevisions: 4, revision: undefined, nextAt: later }), 'retrying UpgradeFailed'],
  ["our attempt stored nothing, and the failed revision is a person's", failure(ROLLBACK, [...BEHIND, ['failed']], { revision: undefined }), 'upgrade 3'],
  ['a revision failed with the inputs of the one that works', failure(ROLLBACK, [...SYNCED, ['failed', 'new']]), 'roll back to 1'],
  ['every revision has failed, with rollback', failure(ROLLBACK, [['failed', 'old'], ['failed', 'new']]), 'install 3'],
  ['the failed revision is marked superseded', failure(ROLLBACK, [['superseded', 'old'], ['superseded', 'new']]), 'roll back to 1'],
  ['a revision failed, with rollback', failure(ROLLBACK, FAILED), 'roll back to 1'],
  ['a revision failed, with rollback, and the inputs have changed since', failure(ROLLBACK, FAILED, { of: 'older inputs' }), 'roll back to 1'],
  ['a first install failed, with rollback', failure(ROLLBACK, [['failed', 'new']], { revision: 1 }), 'install 2'],
  ['the rollback was interrupted', failure(ROLLBACK, [...FAILED, ['failed']], { rollback: { to: 1, revision: 3, phase: 'Running' } }), 'roll back to 1'],
  ['the rollback failed unseen', failure(ROLLBACK, [['superseded', 'old'], ['superseded', 'new'], ['failed']], { rollback: { to: 1, revision: 3, phase: 'Running' } }), 'roll back to 1'],
  ['the rollback failed', failure(ROLLBACK, [...FAILED, ['failed']], { rollback: undone, failedRevisions: 2 }), 'stalled UpgradeFailed'],
  ['the rollback ended unseen', failure(ROLLBACK, UNDONE, { rollback: { to: 1, revision: 3, phase: 'Running' } }), 'record rollback'],
  ['it was rolled back and a retry is left', failure(ROLLBACK, UNDONE, { rollback: undone }), 'upgrade 4'],
  ['it was rolled back and none is left', failure(ROLLBACK, UNDONE, { rollback: undone, failedRevisions: 2 }), 'stalled UpgradeFailed'],
  ['a person fixed it before the rollback', failure(ROLLBACK, [['superseded', 'old'], ['failed', 'new'], ['deployed']], { failedRevisions: 2 }), 'stalled UpgradeFailed'],

  ['the tests have not run', { spec: TESTED, revisions: SYNCED }, 'test'],
  ['the tests passed', { spec: TESTED, revisions: SYNCED, record: tested(1, true) }, 'ready Deployed'],
  ['the tests failed', failure(TESTED, [['superseded', 'old'], ...SYNCED], {}, tested(2, false)), 'roll back to 1'],
  ['the tests failed, and the revision before has the same inputs', failure(TESTED, [['superseded', 'new'], ...SYNCED], {}, tested(2, false)), 'upgrade 3'],
  ['the revision before failed its tests', failure(TESTED, [['superseded', 'a'], ['deployed', 'b'], ['failed', 'new']], { revision: 3 }, tested(2, false)), 'roll back to 1'],
  ['an orphan that failed its tests is adopted', { ...ORPHAN, spec: { ...TESTED, adopt: true }, record: tested(1, false) }, 'upgrade 2'],
  ['the record was lost, and the results of the tests with it', { spec: TESTED, revisions: SYNCED, record: null }, 'working Progressing'],
  ['failed tests were turned off', { revisions: SYNCED, record: tested(1, false) }, 'ready Deployed'],

  ['drift has not been looked for', drifting('enabled'), 'ready Deployed'],
  ['one object has drifted', drifting('enabled', 1, 'unknown', 'drifted'), 'correct drift'],
  ['drift is only warned of', drifting('warn', 1, 'drifted'), 'ready Deployed'],
  ['an object cannot be compared', drifting('enabled', 1, 'unknown'), 'ready Deployed'],

  ['a dependency is not ready', { dependencies: unmet }, 'retrying DependencyNotReady'],
  ['the dependencies form a cycle', { dependencies: { ...unmet, cycle: ['a', 'b', 'a'] } }, 'stalled DependencyNotReady'],
  ['a dependency fails later', { revisions: SYNCED, dependencies: unmet }, 'ready Deployed'],

  ['nothing is stored', {}, 'install 1'],
  ['the first install failed', { revisions: [['failed', 'new']] }, 'install 2'],
  ['a person uninstalled it and kept the history', { revisions: [['superseded', 'old'], ['uninstalled', 'new']] }, 'install 3'],
  ['the inputs changed', { revisions: BEHIND }, 'upgrade 2'],
  ['nothing changed', { revisions: SYNCED }, 'ready Deployed'],
  ["a person's revision carries today's digest", { revisions: [['superseded', 'new'], ['deployed']] }, 'upgrade 3'],
  ['the newest revision is marked as outdated', { history: outdated, revisions: SYNCED }, 'upgrade 2'],
  ['the inputs went back after a failure', { revisions: [...SYNCED, ['failed', 'other']] }, 'upgrade 3'],

  ['helm runs', { revisions: [...BEHIND, ['pending-upgrade', 'new']], lock }, 'working Progressing'],
  ['helm is about to run for inputs since withdrawn', { revisions: SYNCED, lock }, 'working Progressing'],
  ['the lock is only for the record', { revisions: SYNCED, lock: { operation: 'settle' } }, 'ready Deployed'],
  ['the lock is for the record, and an upgrade is to come', { revisions: BEHIND, lock: { operation: 'settle' } }, 'working Progressing'],
  ['the lock is for an adoption', { ...ORPHAN, lock: { operation: 'settle' } }, 'working Progressing'],
  ['a revision is pending with no lock', { revisions: [...BEHIND, ['pending-upgrade']] }, 'working OperationInProgress'],
  ['an uninstall is unfinished', { revisions: [['uninstalling', 'new']] }, 'working OperationInProgress'],
  ['two revisions are deployed', { revisions: [...BEHIND, ...SYNCED] }, 'working OperationInProgress'],

  ['a failure is recent', { revisions: FAILED, record: attempts(1) }, 'retrying UpgradeFailed'],
  ['the back-off is over', { revisions: FAILED, record: attempts(0) }, 'upgrade 3'],
  ['the failure was of other inputs', { revisions: FAILED, record: attempts(1, 'other') }, 'upgrade 3'],
  ['the missing permission was granted', { revisions: FAILED, record: attempts(1), permissionGranted: true }, 'upgrade 3'],

  ['it is suspended and behind', { spec: { suspend: true }, revisions: BEHIND }, 'paused Suspended'],
  ['it is suspended and in sync', { spec: { suspend: true }, revisions: SYNCED, record: { inventory: undefined } }, 'ready Deployed'],
  ['the source is down and nothing changed', { revisions: SYNCED, desired: { ...down, digest: 'new' } }, 'ready Deployed'],
  ['the source is down and the values changed', { revisions: BEHIND, desired: { ...down, digest: 'new' } }, 'retrying ChartUnavailable'],
  ['no digest is known, and the revision has lost its own', { history: undigested, revisions: SYNCED, desired: down }, 'retrying ChartUnavailable'],
  ['the chart is bad for good', { desired: { problem: { ...down.problem, permanent: true } } }, 'stalled ChartUnavailable'],

  ['a dead replica has the lock', { revisions: SYNCED, record: { lock } }, 'sync: a replica died with the lock'],
  ['the inventory is behind', { revisions: FAILED, record: { inventory: { revision: 1 } } }, 'sync: the inventory does not cover the newest revision'],
  ['the inventory is pending', { revisions: SYNCED, record: { inventory: { revision: 1, pending: true } } }, 'sync: the inventory does not cover the newest revision'],
  ['there is no inventory', { revisions: SYNCED, record: { inventory: undefined } }, 'sync: the inventory does not cover the newest revision'],
  ['no chart is on record', { revisions: SYNCED, record: { chart: undefined } }, 'sync: the chart is not on record'],
  ['an earlier chart is', { revisions: SYNCED, record: { chart: { source: 'source', digest: 'old' } } }, 'sync: the chart is not on record'],
  ['a new chart has not been deployed yet', { revisions: BEHIND, record: { chart: { source: 'source', digest: 'old' } } }, 'upgrade 2'],
  ['it is in sync after failures', { revisions: SYNCED, record: attempts(1) }, 'sync: the failed attempts no longer matter'],
  ['the same chart comes from a new source', { revisions: SYNCED, record: { chart: { ...chart, source: 'old' } } }, 'sync: the chart is not on record'],

  ['there is no record yet', { record: null }, 'working Progressing'],
  ['the record was lost', { revisions: SYNCED, record: null }, 'ready Deployed'],
  ['the record was lost and the inputs changed', { revisions: BEHIND, record: null }, 'working Progressing'],
  ['the record was lost, and the chart to compare is unavailable', { revisions: SYNCED, record: null, desired: down }, 'retrying ChartUnavailable'],
  ['the same, but it asks to adopt', { spec: { adopt: true }, revisions: SYNCED, record: null, desired: { ...down, digest: 'new' } }, 'ready Deployed'],
  ['an orphan may be adopted, and the source is down', { ...ORPHAN, record: null, desired: down }, 'working Progressing'],
  ['the record names an earlier UID', { record: { owner: { ...me.owner, uid: 'earlier' } } }, 'working Progressing'],
  ['its own record is still released', { record: { phase: 'Releasing' } }, 'working Progressing'],
  ['an orphan may be adopted, and is not granted yet', { ...ORPHAN, record: { owner: rival.owner, phase: 'Orphaned' } }, 'working Progressing'],
  ['a living Release has labelled it, and has no record', { spec: { adopt: true }, revisions: [['deployed', 'new', rival]], record: null }, 'stalled OwnershipConflict'],
  ['a HelmRelease drives it', { revisions: SYNCED, fluxOwner: flux }, 'stalled OwnershipConflict'],
  ['Flux left its objects here and its history elsewhere', { fluxOrphan }, 'stalled NotAdopted'],
  ['the same, and it may be adopted', { spec: { adopt: true }, fluxOrphan }, 'copy history'],
  ['Flux left its history here and its objects elsewhere', { ...ORPHAN, record: { ...fluxOrphan.spec, targetNamespace: 'bank' } }, 'stalled NotAdopted'],
  ['the same, and the history has gone', { record: { ...fluxOrphan.spec, targetNamespace: 'bank' } }, 'working Progressing'],
  ['another owns it', { record: { owner: rival.owner } }, 'stalled OwnershipConflict'],
  ['its owner is leaving', { record: { owner: rival.owner, phase: 'Releasing' } }, 'retrying OwnershipConflict'],
  ['a living Release has labelled it', { spec: { adopt: true }, revisions: [['deployed', 'new', rival]] }, 'stalled OwnershipConflict'],
  ['it is inherited, with equal inputs', { revisions: [['deployed', 'new', rival]], record: { inheritedStamp: rival.ownerHash } }, 'ready Deployed'],
  ['a person made it', { revisions: [['deployed']], record: null }, 'stalled NotAdopted'],
  ['a person made it after the grant', { revisions: [['deployed']] }, 'stalled NotAdopted'],
  ['a person made it, and it may be adopted', { spec: { adopt: true }, revisions: [['deployed']] }, 'upgrade 2'],
  ['an orphan with equal inputs may be adopted', ORPHAN, 'sync: it adopts a release that needs no change'],

  ['its history is in ConfigMaps', { ...inConfigMaps('deployed'), spec: {} }, 'stalled NotAdopted'],
  ['that is so, and it may be adopted', inConfigMaps('deployed'), 'move history'],
  ['a helm upgrades it in ConfigMaps', inConfigMaps('pending-upgrade', 60_999), 'working OperationInProgress'],
  ['a helm uninstalls it there', inConfigMaps('uninstalling'), 'working OperationInProgress'],
  ['that helm has been silent for too long', inConfigMaps('pending-upgrade', 61_000), 'move history'],

  ['a permission is missing', { missingPermission: { verb: 'create', group: '', resource: 'secrets' } }, 'stalled AccessDenied'],
  ['its cluster is away', { accessError: { reason: 'ClusterUnreachable', cause: { type: 'ClusterUnreachable' }, message: 'away' } }, 'retrying ClusterUnreachable'],
])('when %s', (_, scene, expected) => {
  expect(outcome(scene)).toBe(expected);
});

const older = (name, change = {}) => ({ ...claimOf(releaseOf(name), tenancy), ...change });
const inQueue = (others, change = {}) => ({ record: { owner: rival.owner }, others: [rival, ...others], ...change });
const KEPT = { record: { owner: rival.owner }, others: [older('rival', { deletion: { policy: 'Orphan' } })] };
const sameInputs = { ...me, existing: { revision: 1, sameInputs: true } };

// prettier-ignore
test.each([
  ['it is next behind the owner', inQueue([]), 'next in line and takes over'],
  ['another waits ahead of it', inQueue([older('a')]), 'number 2 in line'],
  ['those ahead of it are leaving, or lack a permission', inQueue([older('a', { terminating: true }), older('b')], { ineligible: new Set(['b']) }), 'next in line'],
  ['it wants another chart than the owner', inQueue([], { desired: { inputs: { chart: { name: 'db' } } } }), 'installs its own chart'],
  ['it waits, and its source is down', inQueue([], { desired: down }), 'takes over'],
  ["the owner's policy is Orphan", KEPT, 'only if spec.adopt is true'],
  ['that is so, and it asks to adopt', { ...KEPT, spec: { adopt: true } }, 'takes over when'],
  ['that is so, and it has the same inputs', { ...KEPT, claim: sameInputs, claims: [sameInputs, ...KEPT.others] }, 'takes over when'],
  ['Flux left its objects here', { fluxOrphan }, 'left behind by HelmRelease shop/web. Set spec.adopt'],
  ['no retries are left', failure({}, FAILED, { failedRevisions: 4, nextAt: later }), 'a growing back-off'],
])('a Release is told where it stands when %s', (_, scene, words) => {
  expect(decided(scene).status.message).toContain(words);
});

const told = (type) => ({ release: { ...releaseOf('web'), status: { cause: { type } } } });
const QUEUED = told('OwnedByAnother');

test.each([
  ['it is first behind the owner', inQueue([], QUEUED), true],
  ['another waits ahead of it', inQueue([older('a')], QUEUED), false],
  ['its status says something else', inQueue([], told('PermissionMissing')), false],
  ['it yields to Flux', inQueue([], { ...QUEUED, fluxOwner: flux }), false],
  ['there is no record', { ...QUEUED, record: null }, false],
])('whether a Release has been promised the next turn when %s', (_, scene, expected) => {
  expect(isNextInLine(factsOf(scene))).toBe(expected);
});

test.each([
  [
    'from the caches at its interval, when it is in sync',
    { spec: { interval: '1h' }, revisions: SYNCED },
    resyncAfter(3_600_000),
  ],
  ['in time for the next comparison', drifting('warn', 7), resyncAfter(7)],
  ['live, while its record is being rebuilt', { revisions: SYNCED, record: null }, requeueAfter(7000)],
])('a ready Release is reconciled again %s', (_, scene, result) => {
  expect(decided(scene).status).toMatchObject({ state: 'ready', result });
});

test.each([
  ['it has not been looked for', drifting('warn'), true],
  ['its time has come, whatever was found', drifting('enabled', 0, 'drifted'), true],
  ['its time has not come', drifting('enabled', 1), false],
  ['it is disabled', drifting('disabled'), false],
  [
    'the Release is suspended',
    { ...drifting('warn'), spec: { driftDetection: { mode: 'warn' }, suspend: true } },
    false,
  ],
  ['an upgrade is due', { ...drifting('warn'), revisions: BEHIND }, false],
  ['the lock is held', { ...drifting('warn'), lock }, false],
  ['another is the owner', { ...drifting('warn'), record: { owner: rival.owner } }, false],
  ['Flux drives the release', { ...drifting('warn'), fluxOwner: flux }, false],
])('whether a check for drift is due when %s', (_, scene, isDue) => {
  expect(isDriftCheckDue(factsOf(scene))).toBe(isDue);
});

const storing = { revisions: [['pending-install', 'new']], lock: { operation: 'install', revision: 1 } };
const remote = { claim: { ...me, access: { kubeConfig: { name: 'edge' } } } };

test.each([
  ['a wait for a helm slot', {}, 1000],
  ['a wait for a helm slot behind a backlog', { hasBacklog: true }, undefined],
  [
    'work that needs no slot, behind a backlog',
    { revisions: SYNCED, record: { chart: undefined }, hasBacklog: true },
    5000,
  ],
  ['a run that has stored its revision', storing, 1000],
  ['the same behind a backlog', { ...storing, hasBacklog: true }, 5000],
  [
    'the same once the status has the revision',
    { ...storing, ...remote, release: { ...releaseOf('web'), status: { conditions: [], revision: 1 } } },
    1000,
  ],
  ['the same in a remote cluster', { ...storing, ...remote, hasBacklog: true }, undefined],
])('how long the status is debounced for %s', (_, scene, debounce) => {
  expect(decided(scene).status).toMatchObject({ reason: 'Progressing', debounce });
});

test('a Release whose work waits for a slot is not polled, and one whose helm runs is', () => {
  expect(decided({}).status.result.next).toBe('resync');
  expect(decided(storing).status.result).toEqual(requeueAfter(7000));
});

test("a claimant's permissions are checked while the owner's work is under way", async () => {
  const cluster = { access: {}, client: { can: async () => false } };
  const facts = factsOf({ record: { owner: rival.owner }, lock });
  expect((await observePermissions(facts, cluster)).missingPermission).toMatchObject({ resource: 'secrets' });
});

test.each([
  [
    { type: 'install', revision: 1, inputs },
    { operation: 'install', revision: 1, digest: 'new' },
  ],
  [
    { type: 'upgrade', revision: 2, inputs },
    { operation: 'upgrade', revision: 2, digest: 'new' },
  ],
  [
    { type: 'roll back', to: 1, revision: 3 },
    { operation: 'rollback', revision: 3 },
  ],
  [
    { type: 'test', revision: { number: 2 } },
    { operation: 'test', revision: 2 },
  ],
  [{ type: 'correct drift' }, { operation: 'drift correction' }],
  [{ type: 'copy history' }, { operation: 'settle' }],
  [{ type: 'move history' }, { operation: 'settle' }],
  [{ type: 'record rollback' }, { operation: 'settle' }],
  [{ type: 'sync record' }, { operation: 'settle' }],
])('the lock of %j says what the plunger needs after a crash', (action, expected) => {
  expect(lockFor(action)).toEqual(expected);
});

const REQUIRED = { kind: 'Secret', name: 'needed' };
const OPTIONAL = { valuesFrom: [REQUIRED, { kind: 'Secret', name: 'extra', optional: true }] };
const SEVEN = [...'abcdefg'];
const RELABEL = 'sync: its values have come from other sources since it was deployed';

test.each([
  ['a source has come into use', OPTIONAL, SYNCED, [], ['a'], RELABEL],
  ['an eighth has', OPTIONAL, SYNCED, SEVEN, [...SEVEN, 'h'], RELABEL],
  ['the entry of one in use is gone', {}, SYNCED, ['a'], [], RELABEL],
  ['it has no such label, and an optional entry', OPTIONAL, SYNCED, undefined, [], RELABEL],
  ['it has no such label, and no optional entry', { valuesFrom: [REQUIRED] }, SYNCED, undefined, [], 'ready Deployed'],
  ['it has no such label, and no entry', {}, SYNCED, undefined, [], 'ready Deployed'],
  ['they are right', OPTIONAL, SYNCED, ['a'], ['a'], 'ready Deployed'],
  ['the sources are not known', OPTIONAL, SYNCED, ['a'], undefined, 'ready Deployed'],
  ['an upgrade is due', OPTIONAL, BEHIND, [], ['a'], 'upgrade 2'],
])(
  "whether a revision's labels of optional sources are rewritten when %s",
  (_, spec, revisions, labelled, optionalSources, expected) => {
    const labels = labelled && optionalValuesLabels(labelled);
    const history = historyOf(revisions).map((each) => ({ ...each, labels: { ...each.labels, ...labels } }));
    const desired = { inputs, digest: 'new', optionalSources };
    expect(outcome({ spec, revisions, history, desired })).toBe(expected);
  },
);

test('a rollback expects the next revision', () => {
  expect(decided(failure(ROLLBACK, FAILED)).action).toEqual({ type: 'roll back', to: 1, revision: 3 });
});

test('a rollback whose storage has gone is not taken for done', () => {
  expect(
    unrecordedRollback({ spec: { attempts: { rollback: { to: 1, revision: 3, phase: 'Running' } } } }, []),
  ).toBeUndefined();
});

test.each([
  ['test.enable', { test: { enable: true } }, {}, true],
  ['timeout', { timeout: '1h' }, {}, true],
  ['wait', { wait: false }, {}, true],
  ['serviceAccountName', { serviceAccountName: 'other' }, {}, true],
  ['createNamespace', { createNamespace: true }, {}, true],
  ['the retry annotation', {}, { annotations: { 'belay.dev/retry': '1' } }, true],
  ['takeOver', { takeOver: true }, {}, true],
  ['recreate', { recreate: [{ kind: 'Job' }] }, {}, true],
  ['health', { health: { ignore: [{ kind: 'Job' }] } }, {}, true],
  ['crds', { crds: 'Skip' }, {}, true],
  ['interval', { interval: '1h' }, {}, false],
  ['another annotation', {}, { annotations: { note: '1' } }, false],
])('whether a change of %s starts the attempts afresh', (_, spec, metadata, isAfresh) => {
  expect(attemptKey(releaseOf('web', spec, metadata), 'new') !== attemptKey(releaseOf('web'), 'new')).toBe(isAfresh);
});

test("an attempt's key is stored, so a new Belay must not change it and retry what had stopped", () => {
  expect(attemptKey(releaseOf('web', { crds: 'Create' }), 'new')).toBe('755e697acbd3647c1f0e5b3ba553de256e947466');
});

test('an outdated revision with the inputs that failed their tests is rolled back to, since it cannot look in sync', () => {
  const facts = factsOf(failure(TESTED, [['superseded', 'new'], ...SYNCED], {}, tested(2, false)));
  facts.history[0].labels[STORAGE_LABEL.outdated] = '1';
  expect(decide(facts).action).toEqual({ type: 'roll back', to: 1, revision: 3 });
});
