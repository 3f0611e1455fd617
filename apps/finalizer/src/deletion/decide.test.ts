import { Releases } from '@belay/api';
import { failedState } from '@belay/helm';
import { ApiError, Unreachable } from '@belay/k8s';
import { describe, expect, test } from 'vitest';
import { claimBy, EPOCH, INTENT, ownerNamed, recordOf, revision } from '../fixtures';
import { decideDeletion } from './decide';
import { deletionOfVanished, type Deletion, type Facts } from './facts';

const MINUTE = 60_000;
const claim = claimBy('web');
const DELETION: Deletion = {
  owner: claim.owner,
  ownerHash: claim.ownerHash,
  location: claim,
  policy: 'Uninstall',
  skipHooks: false,
  timeout: 5 * MINUTE,
  since: EPOCH,
  orphanAt: Infinity,
  attemptKey: 'first',
  hasVanished: false,
};

// Each gives the part of the facts that differs from a plain deletion.
const terms = (change) => ({ deletion: { ...DELETION, ...change } });
const record = (change = {}) => ({ record: recordOf('web', { phase: 'Releasing', ...change }) });
const stored = (...history) => ({ storage: { ok: true, history } });
const after = (minutes) => ({ now: EPOCH + minutes * MINUTE });
const lock = (operation) => ({ lock: { replica: 'r', operation, since: '' } });
const successor = (wants, change = {}) => ({ succession: { wants, successor: claimBy('successor', change) } });
const vanished = (change = {}) => ({ ...record(change), deletion: deletionOfVanished(record(change).record) });
const ref = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'held' };
const purged = (...objects) => ({
  ...record({ uninstall: 'Purging', inventory: { revision: 1, everDeployed: true, objects: [ref] } }),
  ...stored(),
  objects: objects.map((object) => ({ ref, ...object })),
});
const heldBy = (...finalizers) => purged({ state: 'terminating', finalizers });

const DOWN = { storage: { ok: false, failure: { cause: { type: 'ClusterUnreachable' }, message: 'It is down.' } } };
const NAMESPACE_GOING = { isNamespaceTerminating: true };
const HANDING_OVER = { record: recordOf('x', { previousOwner: ownerNamed('web') }) };
const ORPHAN = terms({ policy: 'Orphan' });
const ORPHAN_AFTER = terms({ orphanAt: EPOCH + 10 * MINUTE });
const nextAt = new Date(EPOCH + MINUTE).toISOString();
const FAILED = record({ attempts: { of: 'first', failures: 1, message: 'It failed.', nextAt } });
const NEVER_DEPLOYED = stored(revision(1, 'failed'));
const BY_A_PERSON = stored(revision(1, 'deployed'), revision(2, 'pending-upgrade', { labelledAs: 1 }));
const flux = { ...ownerNamed('web'), kind: 'HelmRelease', uid: 'flux' };
const unplaced = (change = {}) => ({
  ...terms({ location: { ...claim, cluster: undefined }, ...change }),
  record: undefined,
});
const COVERED = vanished({ intent: INTENT });

const PLAIN = {
  deletion: DELETION,
  ...record(),
  ...stored(revision(1, 'deployed')),
  lock: undefined,
  crdUid: 'crd-uid',
  isBelayNamespaceTerminating: false,
  isNamespaceTerminating: false,
  succession: {},
  objects: [],
  permissionGranted: false,
  stuckAfter: 15 * MINUTE,
  now: EPOCH,
};

const containing = (text) => expect.stringContaining(text);
const uninstall = (hooks, because?) => ({ action: 'uninstall', hooks, lastAttemptBecause: because });
const removeFinalizer = (reason) => ({ action: 'remove finalizer', reason: containing(reason) });
const orphan = (reason) => ({ action: 'orphan', reason: containing(reason) });
const wait = (message) => ({ action: 'wait', message: containing(message) });
const blocked = (message, more = {}) => ({ action: 'blocked', message: containing(message), ...more });

const TABLES: Record<string, [string, object[], object][]> = {
  'an owner': [
    ['is uninstalled, with hooks', [], uninstall('run')],
    ['may skip the hooks', [terms({ skipHooks: true })], uninstall('skip')],
    ['may be orphaned', [ORPHAN], orphan('policy is Orphan')],
    ['may be orphaned with its cluster down', [ORPHAN, DOWN], orphan('policy is Orphan')],
    ['waits to be released', [record({ phase: 'Owned' })], wait('ownership manager')],
    ['waits for a running upgrade', [lock('upgrade')], wait('the upgrade of Helm release shop/web')],
    [
      'names a running hook',
      [lock('uninstall'), { runningHook: { description: 'hook Job j' } }],
      wait('hook Job j is running'),
    ],
    ['says that it is being uninstalled', [lock('uninstall')], wait('Uninstalling Helm release shop/web.')],
    ['uninstalls nothing that Flux contests', [{ fluxOwner: flux }], orphan('HelmRelease shop/web contests it')],
    ['goes once uninstalled', [record({ uninstall: 'Done' })], removeFinalizer('uninstalled')],
    ['goes once orphaned', [record({ phase: 'Orphaned' })], removeFinalizer('orphaned')],
    [
      "leaves another's release alone",
      [stored(revision(1, 'deployed', { by: 'x' }))],
      removeFinalizer('installed the release again'),
    ],
    ["waits for a person's helm", [BY_A_PERSON], blocked('pending-upgrade', { until: EPOCH + 15 * MINUTE + 1000 })],
    ['presumes that helm dead in the end', [BY_A_PERSON, { now: EPOCH + 15 * MINUTE + 1000 }], uninstall('run')],
    [
      "waits for a person's install too",
      [stored(revision(1, 'pending-install', { labelledAs: 0 }))],
      blocked('Revision 1'),
    ],
    ["does not wait for a dead one of Belay's", [stored(revision(1, 'pending-install'))], uninstall('try')],
  ],
  'a Release that is not the owner on record': [
    [
      'goes',
      [{ record: recordOf('x') }, stored(revision(1, 'deployed', { by: 'x' }))],
      removeFinalizer('owns nothing'),
    ],
    ["goes though the owner's cluster is down", [{ record: recordOf('x') }, DOWN], removeFinalizer('owns nothing')],
    ['waits for its successor', [HANDING_OVER], wait('Handing')],
    ['waits for a slow one too', [HANDING_OVER, after(60)], wait('Handing')],
    ['but not past orphanAfter', [HANDING_OVER, ORPHAN_AFTER, after(10)], removeFinalizer('its successor owns')],
    [
      'nor long in a namespace that is going',
      [HANDING_OVER, NAMESPACE_GOING, after(1)],
      removeFinalizer('its successor owns'),
    ],
    ['though orphanAfter cuts no healthy hand-over short', [HANDING_OVER, terms({ orphanAt: EPOCH })], wait('Handing')],
    ['goes if Flux drives the release', [{ record: recordOf('web', { owner: flux }) }], removeFinalizer('Flux drives')],
    [
      'goes if the release is an orphan',
      [{ record: recordOf('x', { phase: 'Orphaned' }) }],
      removeFinalizer('orphaned'),
    ],
    [
      'goes if its labels were handed on',
      [{ record: recordOf('x', { inheritedStamp: claim.ownerHash }) }],
      removeFinalizer('nothing'),
    ],
    [
      'waits for a record in its name to be rebound',
      [{ record: recordOf('web', { owner: { ...claim.owner, uid: 'old' } }) }, DOWN],
      wait('rebuild'),
    ],
    ['waits for its lost record while its cluster is down', [{ record: undefined }, DOWN], wait('rebuild')],
    ['is blocked if that cluster never answered', [unplaced(), DOWN], blocked('It is down.')],
    ['unless it may be orphaned', [unplaced({ policy: 'Orphan' }), DOWN], orphan('policy is Orphan')],
    ['waits for its lost record', [{ record: undefined }], wait('rebuild the record')],
    [
      'does not wait for it if Belay is going',
      [{ record: undefined, crdUid: undefined }],
      removeFinalizer('being removed'),
    ],
  ],
  "Belay's removal": [
    ['orphans when the CRD goes', [{ crdUid: undefined }], orphan('CRD')],
    ['orphans when its namespace goes', [{ isBelayNamespaceTerminating: true }, NAMESPACE_GOING], orphan("Belay's")],
    ['waits for no other app', [{ crdUid: undefined }, record({ phase: 'Owned' }), lock('upgrade')], orphan('CRD')],
  ],
  'a successor': [
    ['of the same chart inherits', [successor('same chart')], wait('over to Release shop/successor')],
    [
      'is waited for under policy Orphan until its inputs are compared',
      [successor('not yet compared'), ORPHAN],
      wait('whether'),
    ],
    ['but not for ever', [successor('not yet compared'), ORPHAN, after(1)], orphan('policy is Orphan')],
    ['inherits under policy Orphan too', [successor('same chart'), ORPHAN], wait('over to')],
    [
      'of an unknown chart holds the uninstall back',
      [successor('not yet known')],
      blocked('Release shop/successor may want'),
    ],
    ['of an unknown chart does not stop an orphaning', [successor('not yet known'), ORPHAN], orphan('policy')],
    ['that is brand new delays one', [successor('not yet known', { observed: false }), ORPHAN], wait('Waiting to see')],
    [
      'that is brand new raises no alarm, and outlasts orphanAfter',
      [successor('not yet known', { observed: false }), terms({ orphanAt: EPOCH })],
      wait('Waiting to see'),
    ],
    ['but not for long', [successor('not yet known', { observed: false }), ORPHAN, after(1)], orphan('policy')],
  ],
  'a failed uninstall': [
    ['backs off, and names the way out', [FAILED], blocked('policy to Orphan', { nextAttemptAt: EPOCH + MINUTE })],
    ['is retried for ever', [FAILED, after(1e6)], uninstall('run')],
    ['is retried at once after an edit', [FAILED, terms({ attemptKey: 'second' })], uninstall('run')],
    ['is retried at once when the permission is granted', [FAILED, { permissionGranted: true }], uninstall('run')],
    ['stays blocked during a retry', [FAILED, lock('uninstall')], blocked('It failed.')],
    ['says when it is given up', [FAILED, ORPHAN_AFTER], blocked('At 2026-01-01T00:10:00Z')],
    ['is given up at orphanAfter', [FAILED, ORPHAN_AFTER, after(10)], orphan('It failed.')],
    ['is not given up under a running helm', [FAILED, ORPHAN_AFTER, after(10), lock('uninstall')], blocked('failed')],
    ['must have been tried to be given up', [ORPHAN_AFTER, after(10)], uninstall('run')],
    ['names a dead cluster', [DOWN, after(1e6)], blocked('It is down.')],
    ['in a dead cluster is given up too', [DOWN, ORPHAN_AFTER, after(10)], orphan('It is down.')],
  ],
  'a release that never reached deployed': [
    ['has its hooks tried', [NEVER_DEPLOYED], uninstall('try')],
    ['has them tried although its timeout has passed', [NEVER_DEPLOYED, after(5)], uninstall('try')],
    [
      'goes on with them within its timeout',
      [NEVER_DEPLOYED, record({ journal: { operation: 'delete' } }), after(4)],
      uninstall('try'),
    ],
    [
      'goes on without them after it',
      [NEVER_DEPLOYED, record({ journal: { operation: 'delete' } }), after(5)],
      uninstall('skip'),
    ],
    ['is retried within its timeout', [NEVER_DEPLOYED, FAILED, after(4)], uninstall('try')],
    ['is orphaned at it', [NEVER_DEPLOYED, FAILED, after(5)], orphan('too long')],
    ['is not one whose record is behind', [record({ inventory: { everDeployed: false } })], uninstall('run')],
    ['is not one whose hook failed', [stored(revision(1, 'uninstalling')), FAILED, after(5)], uninstall('run')],
  ],
  'one last attempt': [
    ['is made in a terminating namespace', [NAMESPACE_GOING, FAILED], uninstall('skip', containing('namespace'))],
    ["waits for nobody's helm there", [NAMESPACE_GOING, BY_A_PERSON], uninstall('skip', containing('namespace'))],
    ['waits for no finalizer there', [NAMESPACE_GOING, heldBy('a/b')], uninstall('skip', containing('namespace'))],
    ['is not made in a dead cluster', [NAMESPACE_GOING, DOWN], orphan('It is down.')],
    ['is made when the storage has vanished', [stored(), FAILED], uninstall('skip', containing('vanished'))],
  ],
  "after Helm's purge": [
    ['what is left is pruned', [purged({ state: 'present' })], uninstall('run')],
    ['a finalizer is named', [heldBy('example.com/x')], blocked('shop/held (held by finalizer example.com/x)')],
    ["one of Kubernetes' own is no blocker", [heldBy('kubernetes.io/pvc-protection')], wait('shop/held')],
    [
      'though one beside it is',
      [purged({ state: 'terminating', finalizers: ['orphan'] }, { state: 'terminating', finalizers: ['a/b'] })],
      blocked('a/b'),
    ],
    [
      "Kubernetes' own blocks after the timeout",
      [heldBy('kubernetes.io/pvc-protection'), after(5)],
      blocked('pvc-protection'),
    ],
    [
      'a refusal is named',
      [purged({ state: 'refused', message: 'no', cause: { type: 'ObjectRefused' } })],
      blocked('shop/held cannot be removed. no.'),
    ],
    ['what is kept blocks nothing', [purged({ state: 'kept' })], uninstall('skip')],
    [
      'nothing left means uninstalled, however late',
      [purged(), record({ ...FAILED.record.spec, uninstall: 'Purging' }), ORPHAN_AFTER, after(10)],
      uninstall('skip'),
    ],
  ],
  'an owner that has vanished': [
    ['leaves an orphan', [vanished()], orphan('vanished')],
    ['is uninstalled under a valid intent', [COVERED], uninstall('run')],
    ['but not on a restored record', [vanished({ intent: { ...INTENT, recordUid: 'old' } })], orphan('vanished')],
    ['nor under a new CRD', [COVERED, { crdUid: 'new' }], orphan('vanished')],
    ["nor with a person's revision", [COVERED, BY_A_PERSON], orphan('vanished')],
    [
      "nor with another owner's",
      [COVERED, stored(revision(1, 'superseded', { by: 'x' }), revision(2, 'deployed'))],
      orphan('vanished'),
    ],
    ['nor under policy Orphan', [vanished({ intent: { ...INTENT, policy: 'Orphan' } })], orphan('policy')],
    ['nor with a successor', [COVERED, successor('same chart')], wait('over to')],
    ['is tried for its timeout only', [COVERED, DOWN, after(5)], orphan('too long')],
    [
      'has no successor on a restored record',
      [vanished({ confirmedAs: 'old' }), successor('same chart')],
      orphan('vanished'),
    ],
  ],
};

describe.each(Object.keys(TABLES))('%s', (subject) => {
  test.each(TABLES[subject])('%s', (_, changes, expected) => {
    const decision = decideDeletion(Object.assign({}, PLAIN, ...changes) as Facts);
    expect({ lastAttemptBecause: undefined, ...decision }).toMatchObject(expected);
  });
});

const releaseRef = (name) => ({ apiVersion: Releases.apiVersion, kind: 'Release', namespace: 'shop', name });
const MAY_NOT = { type: 'PermissionMissing', permission: { verb: 'get', group: '', resource: 'configmaps' } };
const KUBERNETES_HOLDS = { ref: { ...ref, name: 'volume' }, state: 'terminating', finalizers: ['orphan'] };

// prettier-ignore
test.each([
  ['an unhindered uninstall', [lock('uninstall')], undefined],
  ['a running hook', [lock('uninstall'), { runningHook: { description: 'hook', object: ref } }], { type: 'HookRunning', object: ref, summary: expect.stringMatching(/running\.$/) }],
  ["a person's helm, which the plunger looks out for", [BY_A_PERSON], { type: 'RepairPending', summary: expect.stringMatching(/running\.$/) }],
  ['a dead cluster', [DOWN], { type: 'ClusterUnreachable', summary: 'It is down.' }],
  ['a failure that was stored without a cause', [FAILED], { type: 'HelmFailed', summary: 'It failed.' }],
  ['an unknown successor', [successor('not yet known')], { type: 'SuccessorUnknown', object: releaseRef('successor'), summary: expect.stringMatching(/yet\.$/) }],
  ['a dependent', [{ dependents: [claimBy('app', { terminating: true })] }], { type: 'DependentRemains', object: releaseRef('app'), summary: expect.stringMatching(/first\.$/) }],
  ['a finalizer', [purged(KUBERNETES_HOLDS, { state: 'terminating', finalizers: ['a/b'] })], { type: 'ObjectTerminating', object: ref, summary: expect.stringMatching(/a\/b\)\.$/) }],
  ['a missing permission', [purged({ state: 'forbidden', message: 'no', cause: MAY_NOT })], MAY_NOT],
  ['a refusal', [purged(failedState(ref, new ApiError(422, 'Invalid', 'no')))], { type: 'ObjectRefused', object: ref, summary: containing('removed. no.') }],
  ['a request with no answer', [purged(failedState(ref, new Unreachable('no')))], { type: 'RequestFailed', object: ref, summary: containing('removed. no.') }],
])('the status has the cause for %s', (_, changes, cause) => {
  expect(decideDeletion(Object.assign({}, PLAIN, ...changes)).cause).toEqual(cause);
});

const dependent = (change) => ({ dependents: [claimBy('app', { terminating: true, ...change })] });

// prettier-ignore
test.each([
  ['that is being deleted goes first, however long it takes', { ...dependent({}), ...after(600) }, 'wait'],
  ['that may be deleted by the same command gets a moment', dependent({ terminating: false }), 'wait'],
  ['that stays holds nothing up', { ...dependent({ terminating: false }), ...after(1) }, 'uninstall'],
  ['is not waited for past orphanAfter', { ...dependent({}), ...ORPHAN_AFTER, ...after(10) }, 'uninstall'],
  ['is not waited for in a terminating namespace', { ...dependent({}), ...NAMESPACE_GOING }, 'uninstall'],
])('a dependent %s', (_, change, action) => {
  const plain = { deletion: DELETION, crdUid: 'crd-uid', succession: {}, objects: [], now: EPOCH };
  expect(decideDeletion({ ...plain, ...record(), ...stored(revision(1, 'deployed')), ...change }).action).toBe(action);
});

test.each([
  ['is being deleted', true, /Release shop\/app, which depends on this one, to go first.*spec\.dependsOn/],
  ['may be deleted too', false, /a moment to see whether Release shop\/app/],
])('the wait for a dependent that %s names it', (_, terminating, words) => {
  expect(decideDeletion({ ...PLAIN, ...dependent({ terminating }) }).message).toMatch(words);
});
