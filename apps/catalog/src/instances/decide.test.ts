import { CATALOG_FINALIZER, CATALOG_PREFIX, CatalogEntries, INSTANCE_LABEL, instancesOf, Releases } from '@belay/api';
import { statusFor } from '@belay/releases';
import { instanceRelease, underPrefix } from '@belay/rollout';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { crdFor } from '../crd';
import { decide } from './decide';
import type { Facts } from './facts';
import { statusOf } from './messages';

const stored = (uid: string) => ({
  uid,
  resourceVersion: '1',
  generation: 1,
  creationTimestamp: '2030-01-01T00:00:00Z',
});
const edit = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
const DELETED_AT = '2030-01-02T00:00:00Z';
const deleted = (object) => edit(object, { deletionTimestamp: DELETED_AT });

const entry = CatalogEntries.schema.parse({
  metadata: { name: 'db', ...stored('entry') },
  spec: {
    group: 'example.com',
    kind: 'Db',
    releasePrefix: 'db-',
    chart: { configMapRef: { name: 'db' } },
    labels: { tier: 'data' },
  },
  status: { observedGeneration: 1 },
});
const crd = edit(crdFor(entry, {}), stored('crd'));
const fresh = instancesOf(crd).schema.parse({
  metadata: { namespace: 'shop', name: 'a', ...stored('instance') },
  spec: { size: 1 },
});
const created = Releases.schema.parse(edit(instanceRelease(entry, fresh), stored('release')));
const bound = Releases.schema.parse(
  edit(instanceRelease(entry, fresh, {}, { crd, release: created }), stored('release')),
);
const release = {
  ...bound,
  status: statusFor(bound, { state: 'ready', reason: 'Deployed', message: 'Yes.', revision: 1 }, 0),
};
const address = { group: 'example.com', kind: 'Db', namespace: 'shop', name: 'a' };
const base: Facts = { address, crd, entry, crdState: 'present', instance: fresh, release, now: 0 };
const instance = { ...edit(fresh, { finalizers: [CATALOG_FINALIZER] }), status: statusOf(base, fresh) };
const foreign = edit(release, { annotations: {} });
const labelled = (labels) => edit(release, { labels: { ...release.metadata.labels, ...labels } });

test.for<[string, Partial<Facts>, string[]]>([
  ['at rest', {}, []],
  ['new', { instance: fresh, release: undefined }, ['create', 'report']],
  ['new, with no entry', { instance: fresh, release: undefined, entry: undefined }, ['report']],
  [
    'new, before its entry has reported on a change',
    { instance: fresh, release: undefined, entry: edit(entry, { generation: 2 }) },
    ['report'],
  ],
  ['just created', { instance: fresh, release: created }, ['bind', 'report']],
  ['deployed', { instance: fresh }, ['add finalizer', 'report']],
  ['no longer deployed', { release: bound }, ['remove finalizer', 'report']],
  ['changed', { instance: { ...instance, spec: {} } }, ['update', 'report']],
  ['changed, with no entry', { instance: { ...instance, spec: {} }, entry: undefined }, ['report']],
  ['made again', { instance: edit(instance, { uid: 'other' }) }, ['bind']],
  ['its Release edited', { release: { ...release, spec: { ...release.spec, valuesYaml: 'a: 1' } } }, ['update']],
  [
    'its Release suspended and labelled',
    { release: { ...labelled({ a: 'b' }), spec: { ...release.spec, suspend: true } } },
    [],
  ],
  [
    'its Release set to orphan',
    { release: { ...release, spec: { ...release.spec, deletion: { policy: 'Orphan', skipHooks: false } } } },
    [],
  ],
  [
    'its Release rolled back, and set to await approvals',
    {
      release: edit(
        { ...release, spec: { ...release.spec, approval: 'Manual' } },
        { annotations: { ...release.metadata.annotations, 'belay.dev/rollback': '{}' } },
      ),
    },
    [],
  ],
  ['its Release being deleted', { instance: { ...instance, spec: {} }, release: deleted(release) }, []],
  ['the name taken', { instance: fresh, release: foreign }, ['report']],
  ['its CRD going', { instance: fresh, release: undefined, crdState: 'deleted' }, []],
  ['deleted', { instance: deleted(instance) }, ['delete']],
  ['deleted, with no entry', { instance: deleted(instance), entry: undefined }, ['delete']],
  ['deleted, and uninstalling', { instance: deleted(instance), release: deleted(release) }, []],
  ['deleted, and uninstalled', { instance: deleted(instance), release: undefined }, ['remove finalizer']],
  ['deleted, and without its finalizer already', { instance: deleted(fresh), release: undefined }, []],
  ['deleted, with the name taken', { instance: deleted(instance), release: foreign }, ['remove finalizer']],
  ['deleted with its CRD', { instance: deleted(instance), crdState: 'deleted' }, ['remove finalizer']],
  [
    'deleted with a CRD that has been made again',
    { instance: deleted(instance), crd: edit(crd, { uid: 'new', creationTimestamp: DELETED_AT }) },
    ['remove finalizer'],
  ],
  [
    'deleted in the second in which its CRD was made',
    { instance: deleted(instance), crd: edit(crd, { creationTimestamp: DELETED_AT }) },
    ['delete'],
  ],
  ['deleted after a restore', { instance: deleted(instance), crd: edit(crd, { uid: 'new' }) }, ['delete']],
  ['gone', { instance: undefined }, ['delete']],
  ['gone with its CRD', { instance: undefined, crdState: 'deleted' }, ['mark missing']],
  ['gone, its CRD made again', { instance: undefined, crd: edit(crd, { uid: 'new' }) }, ['mark missing']],
  ['gone, its Release restored', { instance: undefined, release: edit(release, { uid: 'new' }) }, ['mark missing']],
  [
    'gone and marked',
    { instance: undefined, crd: undefined, release: labelled({ [INSTANCE_LABEL.missing]: 'true' }) },
    [],
  ],
  ['gone, its labels copied to another Release', { instance: undefined, release: foreign }, []],
  ['not to be read', { instance: undefined, crdState: 'unknown' }, []],
])('an instance: %s', ([, facts, actions]) => {
  expect(decide({ ...base, instance, ...facts }).map(({ action }) => action)).toEqual(actions);
});

test.for(['ready', 'working', 'retrying', 'stalled', 'paused'] as const)(
  'it shows the conditions of a Release that is %s',
  (state) => {
    const status = statusFor(release, { state, reason: 'Progressing', message: 'So.' }, 0);
    expect(statusOf({ ...base, release: { ...release, status } }, fresh).conditions).toEqual(status.conditions);
  },
);

test('it is not Ready by the status of an earlier generation of its Release', () => {
  const { conditions } = statusOf({ ...base, release: edit(release, { generation: 2 }) }, instance);
  expect(conditions[0]).toMatchObject({ status: 'Unknown', reason: 'Progressing' });
});

test('overrides win whatever the instance has there, and no instance changes the entry', () => {
  fc.assert(
    fc.property(fc.jsonValue({ maxDepth: 2 }), fc.jsonValue({ maxDepth: 1 }), (own, forced) => {
      const shared = { ...entry, spec: { ...entry.spec, overrideValues: { a: { b: [forced], c: null } } } };
      const before = JSON.stringify(shared);
      const { spec } = instanceRelease(shared, { ...edit(fresh, { labels: { tier: 'mine' } }), spec: { a: own } });
      expect(spec.values?.a).toMatchObject({ b: [forced], c: null });
      expect(JSON.stringify(shared)).toBe(before);
    }),
  );
});

test('every key of an instance becomes a valid key under the prefix', () => {
  const key = fc.stringMatching(/^([a-z]{1,70}\.dev\/)?[a-z]([-_.a-z]{0,61}[a-z])?$/, { size: 'max' });
  fc.assert(
    fc.property(key, (name) => {
      expect(Object.keys(underPrefix({ [name]: '' }))[0]).toMatch(
        /^catalog\.belay\.dev\/[a-z]([-_.a-z0-9]{0,61}[a-z0-9])?$/,
      );
    }),
  );
  const own = { [`${CATALOG_PREFIX}team`]: 'b', team: 'a', 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
  expect(underPrefix(own)).toEqual({ [`${CATALOG_PREFIX}team`]: 'b' });
});
