import { UNINSTALL_FINALIZER, WAITED_AS_ANNOTATION } from '@belay/api';
import { expect, test } from 'vitest';
import { claimOf, hasSameName, isGone, releaseIdOf, wasRestoredWhileWaiting } from './claim';

const identity = { namespace: 'shop', name: 'web', uid: 'uid-1' };
const existing = { revision: 1, sameInputs: true };
const REMOTE = { kubeConfig: { secretRef: { name: 'edge', key: 'value' } } };
const TERMINATING = { deletionTimestamp: '2030-01-01T00:00:00Z' };
const FINALIZER = { finalizers: [UNINSTALL_FINALIZER] };

const claim = ({ metadata = {}, spec = {} } = {}) =>
  claimOf(
    {
      metadata: { ...identity, generation: 2, ...metadata },
      spec: { chart: { name: 'alias' }, deletion: { policy: 'Orphan', skipHooks: true }, timeout: '5m', ...spec },
      status: { observedGeneration: 2, chartName: 'app', cluster: 'edge', existing },
    },
    { namespace: 'belay', trustedNamespaces: [] },
  );

// prettier-ignore
test.each([
  ['is named after the Release', {}, { owner: { kind: 'Release', ...identity }, storage: { namespace: 'shop', name: 'web' } }],
  ['follows releaseName and targetNamespace', { spec: { releaseName: 'a', targetNamespace: 'b' } }, { storage: { namespace: 'b', name: 'a' } }],
  ['is local without a kubeconfig', {}, { cluster: 'local' }],
  ['takes a remote cluster from the status', { spec: REMOTE }, { cluster: 'edge' }],
  ['has what a current status says', {}, { observed: true, chart: { declared: 'alias', actual: 'app' }, existing }],
  ['ignores the status of an earlier spec', { metadata: { generation: 3 } }, { observed: false, chart: { actual: undefined }, existing: undefined }],
  ['has what a deletion needs', {}, { deletion: { policy: 'Orphan', skipHooks: true, timeout: '5m' } }],
])('a claim %s', (_, change, expected) => {
  expect(claim(change)).toMatchObject(expected);
});

test('a claim identifies a release only once its cluster is known', () => {
  expect(releaseIdOf(claim())).toEqual({ cluster: 'local', namespace: 'shop', name: 'web' });
  expect(releaseIdOf({ ...claim(), cluster: undefined })).toBeUndefined();
});

test.each([
  [{}, false],
  [TERMINATING, true],
  [{ ...TERMINATING, ...FINALIZER }, false],
])('a Release with %j is gone: %s', (metadata, expected) => {
  expect(isGone(claim({ metadata }))).toBe(expected);
});

test.each([
  [undefined, false],
  ['uid-1', false],
  ['uid-before', true],
])('a Release that waited as %s was restored: %s', (uid, expected) => {
  expect(wasRestoredWhileWaiting(claim({ metadata: { annotations: { [WAITED_AS_ANNOTATION]: uid } } }))).toBe(expected);
});

test.each(['kind', 'namespace', 'name', 'uid'])('only the UID may differ in the same name: %s', (field) => {
  expect(hasSameName(claim().owner, { ...claim().owner, [field]: 'other' })).toBe(field === 'uid');
});
