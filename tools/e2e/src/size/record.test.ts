import { randomUUID } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { Ownerships, Releases } from '@belay/api';
import { Secrets } from '@belay/k8s';
import { RECORD_LIMITS, statusFor, storedBytes, withSpec } from '@belay/releases';
import { expect, test } from 'vitest';
import { eventually, packageChart, TestRelease, useWorld } from '../harness';

const world = useWorld();

/** Go stores each of these characters in six bytes, and the name of a Role may hold them. */
const longName = (prefix, index, length = 200) => `${prefix}-${index}-`.padEnd(length, '<');
const role = (prefix) => (index) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'Role',
  namespace: 'shop',
  name: longName(prefix, index),
});

/** As many items as fit in so many bytes. */
function filling(bytes, item) {
  const items = [];
  for (let left = bytes - 1; (left -= storedBytes(item(items.length)) + 1) >= 0;) items.push(item(items.length));
  return items;
}

const TEXT = '<'.repeat(100_000);
const permission = { verb: TEXT, group: TEXT, resource: TEXT, namespace: TEXT };
const cause = {
  type: 'PermissionMissing',
  object: { ...role('cause')(0), name: TEXT },
  summary: TEXT,
  permission,
  permissions: Array(5000).fill({ verb: 'create', group: 'example.com', resource: 'databases' }),
};
const at = '2026-01-01T00:00:00Z';

async function emptyRecord(name) {
  const owner = { kind: 'Release', namespace: 'shop', name, uid: randomUUID() };
  const spec = { release: { cluster: 'local', namespace: 'shop', name }, owner, phase: 'Owned' };
  return world.client.create(Ownerships, { metadata: { name }, spec });
}

async function stored(record, change) {
  const { object } = await world.client.patch(Ownerships, record, (live) => withSpec(live, change));
  return object;
}

test('etcd stores the record of the largest release that is allowed, with all that a step relies on', async () => {
  const crds = filling(RECORD_LIMITS.crds, (index) => `${index}.example.com`.padStart(253, 'a'));
  const inventory = { revision: 9, everDeployed: true, objects: filling(RECORD_LIMITS.inventory, role('own')), crds };
  const hook = (index) => ({
    event: 'post-rollback',
    index,
    object: role('hook')(index),
    phase: 'Succeeded',
    startedAt: Date.now(),
    completedAt: Date.now(),
    uid: randomUUID(),
  });
  const needed = {
    hooks: filling(RECORD_LIMITS.hooks, hook),
    takenOver: filling(RECORD_LIMITS.objects, role('own')).map(
      ({ name }) => `rbac.authorization.k8s.io/Role/shop/${name}`,
    ),
    earlierHooks: filling(RECORD_LIMITS.hooks * 0.7, role('earlier')),
    crdNames: crds,
  };
  const informing = filling(200_000, role('other'));
  const failure = { cause, message: TEXT };
  const leftovers = filling(RECORD_LIMITS.inventory, role('left'));

  const record = await stored(await emptyRecord('largest'), {
    inventory,
    journal: {
      operation: 'upgrade',
      revision: 9,
      step: 'wait',
      ...needed,
      pruned: informing,
      hooksLeft: informing,
      failure,
    },
    attempts: { of: 'inputs', failures: 1, reason: 'UpgradeFailed', nextAt: at, denied: permission, ...failure },
    crds: { policy: 'Upgrade', differing: crds, ...failure },
    tests: Array.from({ length: 50_000 }, (_, revision) => ({ revision, passed: false })),
    orphaned: { at, because: TEXT },
    leftovers,
    lock: { replica: 'deployer', operation: 'upgrade', since: at },
  });
  expect(record.spec.inventory).toEqual(inventory);
  expect(record.spec.journal).toMatchObject(needed);
  expect(record.spec.leftovers.length + record.spec.unlistedLeftovers).toBe(leftovers.length);

  const orphan = await stored(await emptyRecord('orphan'), {
    phase: 'Orphaned',
    inventory,
    leftovers: inventory.objects,
  });
  expect([orphan.spec.inventory, orphan.spec.leftovers]).toEqual([inventory, inventory.objects]);
});

test('etcd stores a status whatever it has to list or to say', async () => {
  const namespace = await world.namespace();
  const chart = { configMapRef: { name: 'chart', key: 'chart.tgz' } };
  const web = await TestRelease.create(
    world,
    { namespace, name: 'web' },
    { chart, values: { text: 'a'.repeat(2 ** 20) } },
  );
  const kept = filling(RECORD_LIMITS.inventory, role('kept'));
  const update = { state: 'stalled', reason: 'UpgradeFailed', message: TEXT, cause, kept, drift: Array(20).fill(TEXT) };
  await world.client.patchStatus(Releases, await web.get(), (live) => ({
    ...live,
    status: statusFor(live, update, 0),
  }));
  expect((await web.get()).status).toMatchObject({
    cause: { type: 'PermissionMissing' },
    kept: expect.arrayContaining(kept.slice(0, 90)),
  });
});

const MANY = `{{- range until (int .Values.count) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ repeat 240 "a" }}-{{ . }}
  annotations: {{ toJson $.Values.annotations }}
{{- end }}
`;

test('a revision with too many objects or hooks is refused with the limit before anything changes', async () => {
  await world.startApps();
  const namespace = await world.namespace({ tenant: true });
  const chart = await world.chartInConfigMap(await packageChart({ files: { 'templates/many.yaml': MANY } }), namespace);
  const web = await TestRelease.create(world, { namespace, name: 'web' }, { chart, values: { count: 5200 } });
  const refused = await web.reaches(
    'InstallFailed',
    /nothing was changed: The list of its 5200 objects .* limit is 400 KiB/,
  );
  expect(refused.status.cause.type).toBe('ReleaseTooLarge');

  await web.edit({ values: { count: 300, annotations: { 'helm.sh/hook': 'pre-install' } } });
  await web.reaches('InstallFailed', /nothing was changed: The journal of its 300 hooks .* limit is 96 KiB/);
  expect([world.objectWrites().filter(({ dryRun }) => !dryRun), await web.history()]).toEqual([[], []]);
  await web.delete();
  await web.gone();
});

/** A Release that has deployed, under which someone's helm has then stored a revision far past the limits. */
async function outgrown(spec) {
  await world.startApps();
  const namespace = await world.namespace({ tenant: true });
  const chart = await world.chartInConfigMap(await packageChart({}), namespace);
  const web = await TestRelease.create(world, { namespace, name: 'web' }, { chart, ...spec });
  await web.deployed(1);
  await web.edit({ suspend: true });

  // Long names fill the record with few objects. Only the last exists, and no list in the record has room for it.
  const names = Array.from({ length: 400 }, (_, index) => longName('role', index, 800));
  const manifest = names.map(
    (name) => `---\napiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: "${name}"}\n`,
  );
  const last = { ...role()(0), namespace, name: names.at(-1) };
  const annotations = { 'meta.helm.sh/release-name': 'web', 'meta.helm.sh/release-namespace': namespace };
  await world.apply({
    apiVersion: last.apiVersion,
    kind: last.kind,
    metadata: { namespace, name: last.name, annotations },
  });
  const secret = await world.client.get(Secrets, { namespace, name: 'sh.helm.release.v1.web.v1' });
  const payload = {
    name: 'web',
    namespace,
    version: 1,
    info: { status: 'deployed' },
    chart: { metadata: { name: 'app', version: '1.0.0' } },
    manifest: manifest.join(''),
  };
  const release = Buffer.from(gzipSync(JSON.stringify(payload)).toString('base64')).toString('base64');
  await world.client.patch(Secrets, secret, (live) => ({ ...live, data: { release } }));
  return { web, last };
}

test('a release that is too large for its record is uninstalled, to its last object', async () => {
  const { web, last } = await outgrown();
  await web.delete();
  await web.gone();
  expect([await world.get(last), await web.history()]).toEqual([undefined, []]);
  await eventually(async () => (await web.record()) === undefined);
});

test('a release that is too large for its record is orphaned, and what is left is on record', async () => {
  const { web, last } = await outgrown({ deletion: { policy: 'Orphan' } });
  await web.delete();
  await web.gone();
  const { phase, leftovers, inventory } = (await web.record()).spec;
  expect([phase, leftovers, inventory.objects.length + inventory.unlisted]).toEqual(['Orphaned', [last], 400]);
});
