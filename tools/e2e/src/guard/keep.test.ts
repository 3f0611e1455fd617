import { MetadataPolicies } from '@belay/api';
import { ConfigMaps, Events } from '@belay/k8s';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { eventually, useFlux, useWorld } from '../harness';
import { besideFlux } from './beside-flux';
import { CONFIG_MAP, createSubject, HELM_RELEASE, RELEASE, Subject } from './subject';

// What this file's policies name, so that the guard can tell when a write has been stored.
const extraRules = [
  { apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch'] },
  { apiGroups: ['apps'], resources: ['deployments'], verbs: ['list', 'watch'] },
];
const world = useWorld({ values: { apps: { 'metadata-guard': { extraRules } } } });
const flux = useFlux(world, { start: false, keep: true });

const SKIP = 'belay.dev/skip-guard';
const SHARD = 'sharding.fluxcd.io/key';
const HOLD = 'example.com/hold';

const create = (shape, fields?, namespace?) => createSubject(world, shape, fields, namespace);

async function createOwner(name) {
  const { uid } = (await world.client.create(ConfigMaps, { metadata: { namespace: 'default', name } })).metadata;
  return { apiVersion: 'v1', kind: 'ConfigMap', name, uid };
}

let guard;
beforeAll(async () => {
  // With Fail, a call that goes wrong is an error and not a silent pass. Flux's CRD comes after the guard.
  guard = await world.startApp('metadata-guard', { settings: { BELAY_WEBHOOK_FAILURE_POLICY: 'Fail' }, proxy: true });
  await (await create(RELEASE)).untilGuarded();
  await flux.start();
  await flux.stop();
});

describe.each([RELEASE, HELM_RELEASE])('a $kind, with no set-up', (shape) => {
  test.each([
    ['kubectl replace', (subject, fields) => subject.kubectl('replace', fields)],
    ["a Go client's PUT", (subject, fields) => subject.rebuild(fields)],
  ])("keeps others' metadata and its suspension through %s, which takes effect", async (how, write) => {
    const ownerReferences = [await createOwner(`${shape.plural}-${how.length}`)];
    const theirs = { finalizers: [HOLD], ownerReferences, annotations: { note: 'x' } };
    const subject = await create(shape, {
      metadata: { ...theirs, labels: { team: 'a', tier: 'old' } },
      spec: { suspend: true, values: { old: 1 } },
    });

    await write(subject, { metadata: { labels: { tier: 'new' } }, spec: { values: { new: 1 } } });

    const { metadata, spec } = await subject.get();
    expect(metadata).toMatchObject({ ...theirs, labels: { team: 'a', tier: 'new' } });
    expect(spec.suspend).toBe(true);
    expect(spec.values).toEqual({ new: 1 });
  });

  test('is resumed by a replace that states it', async () => {
    const subject = await create(shape, { spec: { suspend: true } });
    expect((await subject.rebuild({ spec: { suspend: false } })).spec.suspend).toBe(false);
  });

  test('keeps its finalizer while it terminates, until its controller patches it off', async () => {
    const subject = await create(shape, { metadata: { finalizers: [HOLD] } });
    await subject.delete();

    await subject.rebuild({ spec: { values: { a: 1 } } });
    expect((await subject.get()).metadata).toMatchObject({ finalizers: [HOLD], deletionTimestamp: expect.any(String) });

    await subject.patch({ metadata: { finalizers: null } });
    expect(await subject.find()).toBeUndefined();
  });
});

describe('a replace', () => {
  test('draws a warning that names what was kept, with no value, and the way to remove it', async () => {
    const subject = await create(RELEASE, { metadata: { finalizers: [HOLD], annotations: { note: 'hunter2' } } });
    expect((await subject.kubectl('replace')).split('\n')).toEqual([
      `Warning: Belay kept what this replace would have dropped: finalizer ${HOLD}, label team, annotation note.`,
      expect.stringMatching(/^Warning: To remove .* kubectl edit or patch, .* belay.dev\/skip-guard/),
    ]);
  });

  test('that drops nothing draws no warning', async () => {
    const subject = await create(RELEASE);
    expect(await subject.kubectl('replace', { metadata: { labels: { team: 'b' } } })).toBe('');
  });

  test('cannot move a HelmRelease to another shard, but can move a Release', async () => {
    for (const [shape, shard] of [
      [HELM_RELEASE, 'live'],
      [RELEASE, 'stale'],
    ]) {
      const subject = await create(shape, { metadata: { labels: { [SHARD]: 'live' } } });
      const { metadata } = await subject.rebuild({ metadata: { labels: { [SHARD]: 'stale' } } });
      expect(metadata.labels).toEqual({ [SHARD]: shard });
    }
  });

  test('that changes nothing else is not stored at all', async () => {
    const subject = await create(HELM_RELEASE, {
      metadata: { finalizers: [HOLD], labels: { [SHARD]: 'live' } },
      spec: { suspend: true },
    });
    // The first update of any sort stores the default of its status.
    const before = await subject.patch({});
    expect(await subject.rebuild({ metadata: { labels: { [SHARD]: 'stale' } } })).toEqual(before);
  });

  test('keeps every digit of a number in the values', async () => {
    const subject = await create(RELEASE, { spec: { suspend: true } });
    const input = JSON.stringify(subject.manifest({ spec: { values: { id: 7 } } })).replace(':7', ':9007199254740993');
    await world.run('kubectl', ['replace', '-f', '-'], { input });
    expect(await world.kubectl('get', '--raw', subject.path)).toMatch(/"suspend":true.*"id":9007199254740993/);
  });

  test('leaves an applier the owner of what was kept, so that it can still remove it', async () => {
    const subject = new Subject(world, HELM_RELEASE, { namespace: 'default', name: 'applied' });
    const ownerReferences = [await createOwner('of-applied')];
    await subject.apply('gitops', {
      metadata: { finalizers: [HOLD], ownerReferences, labels: { [SHARD]: 'live' }, annotations: { note: 'x' } },
      spec: { suspend: true },
    });
    const entryOf = ({ metadata }) => metadata.managedFields.find(({ manager }) => manager === 'gitops');
    const before = entryOf(await subject.get());

    const rebuilt = await subject.rebuild({ metadata: { labels: { [SHARD]: 'stale' } }, spec: { values: { a: 1 } } });
    expect(entryOf(rebuilt)).toEqual(before);
    expect((await subject.patch({})).metadata.resourceVersion).toBe(rebuilt.metadata.resourceVersion);

    const { metadata, spec } = await subject.apply('gitops');
    const { finalizers, ownerReferences: owners, labels, annotations } = metadata;
    expect([finalizers, owners, labels, annotations, spec.suspend].filter(Boolean)).toEqual([]);
    expect(spec.values).toEqual({ a: 1 });
  });
});

describe('a removal on purpose', () => {
  test.each([
    ['a merge patch', (subject) => subject.patch({ metadata: { finalizers: [], labels: null } })],
    [
      'a JSON patch',
      (subject) =>
        subject.patch(['finalizers', 'labels'].map((field) => ({ op: 'remove', path: `/metadata/${field}` }))),
    ],
    [
      'a PUT of the object that was read',
      async (subject) => {
        const live = await subject.get();
        return subject.put({ ...live, metadata: { ...live.metadata, finalizers: [], labels: {} } });
      },
    ],
  ])('takes effect through %s, and the guard is not even called', async (_how, remove) => {
    const subject = await create(RELEASE, { metadata: { finalizers: [HOLD] } });
    const calls = async () => (await guard.metrics()).match(/^belay_guard_reviews_total.*/gm);
    const before = await calls();

    const { metadata } = await remove(subject);

    expect([metadata.finalizers, metadata.labels]).toEqual([undefined, undefined]);
    expect(await calls()).toEqual(before);
  });
});

describe('belay.dev/skip-guard', () => {
  const skipping = { metadata: { annotations: { [SKIP]: 'true' } } };

  test('lets one replace drop everything, is not stored, and does nothing for the next', async () => {
    const subject = await create(RELEASE, { metadata: { finalizers: [HOLD] }, spec: { suspend: true } });

    expect(await subject.kubectl('replace', skipping)).toBe('');
    expect(JSON.stringify(await subject.get())).not.toMatch(/skip-guard|example.com|team|suspend/);

    await subject.patch({ metadata: { finalizers: [HOLD] } });
    expect((await subject.rebuild()).metadata.finalizers).toEqual([HOLD]);
  });

  test('is not stored by a create or a patch either, and the writer is told', async () => {
    const subject = new Subject(world, RELEASE, { namespace: 'default', name: 'skipping' });
    expect(await subject.kubectl('create', skipping)).toContain(`${SKIP} was not stored`);
    expect((await subject.get()).metadata.annotations).toBeUndefined();
    expect((await subject.patch(skipping)).metadata.annotations).toBeUndefined();
  });

  test.each([
    ['a replace without it', {}],
    ['a replace that copies it', skipping],
  ])('that was stored while the guard was off does nothing for %s', async (_what, fields) => {
    const annotations = { [SKIP]: 'true', 'belay.dev/flux-mode': 'off' };
    const subject = await create(HELM_RELEASE, { metadata: { annotations, finalizers: [HOLD] } });
    const guarded = await subject.patch({ metadata: { annotations: { 'belay.dev/flux-mode': null } } });
    expect(guarded.metadata.annotations).toEqual(skipping.metadata.annotations);

    const { metadata } = await subject.rebuild(fields);

    expect([metadata.finalizers, metadata.annotations]).toEqual([[HOLD], undefined]);
  });
});

describe('metadata.restored', () => {
  const eventsOf = (subject) => world.events({ type: 'metadata.restored', name: subject.key.name });

  /** The guard has seen all that came before once it has told of a later write. */
  async function barrier() {
    const later = await create(RELEASE);
    await later.rebuild({ spec: { values: { a: 1 } } });
    await eventually(async () => expect(await eventsOf(later)).toHaveLength(1));
  }

  test('names the writer and what was kept, in the stream and as a Kubernetes Event', async () => {
    const subject = await create(HELM_RELEASE, { metadata: { finalizers: [HOLD] } });
    const { metadata } = await subject.rebuild({ spec: { values: { password: 'hunter2' } } });

    const message = expect.stringMatching(/^A full replace by \S+ would have dropped finalizer \S+hold, label team\./);
    const expected = { subject: `belay.v1.metadata.restored.helmrelease.default.${metadata.name}`, message };
    await eventually(async () => expect(await eventsOf(subject)).toMatchObject([expected]));
    const selection = { namespace: 'default', fieldSelector: `involvedObject.uid=${metadata.uid}` };
    await eventually(async () =>
      expect(await world.client.list(Events, selection)).toMatchObject([{ reason: 'MetadataRestored', message }]),
    );
    expect(guard.output()).not.toContain('hunter2');
  });

  const change = { spec: { values: { a: 1 } } };
  const stale = { ...change, metadata: { resourceVersion: '1' } };
  test.each([
    ['a dry run', (subject) => subject.rebuild(change, { dryRun: 'All' })],
    ['a stale PUT', (subject) => expect(subject.rebuild(stale)).rejects.toMatchObject({ status: 409 })],
    [
      'a PUT that fails validation',
      (subject) => expect(subject.rebuild({ spec: { timeout: 'soon' } })).rejects.toMatchObject({ status: 422 }),
    ],
    ['a PUT that changes nothing', (subject) => subject.rebuild()],
  ])('is not published for %s, even when another write follows', async (_what, write) => {
    const subject = await create(RELEASE, { metadata: { finalizers: [HOLD] } });
    await write(subject);
    await subject.patch(change);
    await barrier();
    expect(await eventsOf(subject)).toEqual([]);
  });

  test('is published once for a PUT that loses a race after its admission, and is sent again', async () => {
    const subject = await create(HELM_RELEASE);
    const read = guard.proxy.holdReply({ verb: 'get', resource: 'namespaces' });
    const lost = expect(subject.rebuild(change)).rejects.toMatchObject({ status: 409 });
    await read.arrived;
    await subject.patch({ metadata: { labels: { late: 'yes' } } });
    read.release();
    await lost;

    await subject.rebuild(change);
    await barrier();
    expect(await eventsOf(subject)).toMatchObject([{ message: expect.stringContaining('label late') }]);
  });

  test('is published for an object too old to watch from, though its controller has answered by then', async () => {
    const subject = await create(RELEASE);
    guard.proxy.fail({ verb: 'watch', resource: 'releases' }, { status: 410 });
    const list = guard.proxy.hold({ verb: 'list', resource: 'releases' });
    await subject.rebuild(change);
    await list.arrived;
    const answer = ['--subresource=status', '--type=merge', '--patch={"status":{"observedGeneration":2}}'];
    await world.kubectl('patch', `release/${subject.key.name}`, `--namespace=${subject.key.namespace}`, ...answer);
    list.release();
    await eventually(async () => expect(await eventsOf(subject)).toHaveLength(1));
  });

  test('is given up, and the metadata still kept, when the guard may not watch the object', async () => {
    const subject = await create(RELEASE);
    guard.proxy.fail({ verb: 'watch', resource: 'releases' }, { status: 403 });
    expect((await subject.rebuild(change)).metadata.labels).toEqual({ team: 'a' });
    await eventually(() => expect(guard.output()).toContain('let the guard list and watch releases'));
  });
});

describe('a MetadataPolicy', () => {
  let policies = 0;
  async function addPolicy(spec) {
    const { metadata } = await world.client.create(MetadataPolicies, { metadata: { name: `p${++policies}` }, spec });
    onTestFinished(() => world.client.delete(MetadataPolicies, metadata));
    return metadata;
  }
  const configMaps = { resources: [{ group: '', resource: 'configmaps' }] };

  test('guards its resource for as long as it exists, a kind with no generation too', async () => {
    const subject = await create(CONFIG_MAP, { metadata: { finalizers: [HOLD] } });
    expect(await subject.isGuarded()).toBe(false);
    const policy = await addPolicy(configMaps);
    await subject.untilGuarded();

    await subject.kubectl('replace', { data: { a: '1' } });
    expect(await subject.get()).toMatchObject({ metadata: { finalizers: [HOLD] }, data: { a: '1' } });
    const event = { type: 'metadata.restored', kind: 'ConfigMap', name: subject.key.name };
    await eventually(async () => expect(await world.events(event)).toHaveLength(1));

    await world.client.delete(MetadataPolicies, policy);
    await subject.untilGuarded(false);
  });

  describe('on a kind with no generation', () => {
    beforeAll(async () => {
      const metadata = { name: 'config-maps' };
      await world.client.create(MetadataPolicies, { metadata, spec: configMaps });
      await (await create(CONFIG_MAP)).untilGuarded();
      return () => world.client.delete(MetadataPolicies, metadata);
    });

    test('undoes no patch or apply', async () => {
      const subject = new Subject(world, CONFIG_MAP, { namespace: 'default', name: 'generated' });
      // What `kubectl create -o yaml` has long printed.
      const generated = { creationTimestamp: null };

      await subject.kubectl('apply', { metadata: { ...generated, labels: { a: '1' }, finalizers: [HOLD] } });
      await subject.kubectl('apply', { metadata: { ...generated, finalizers: [HOLD] } });
      expect((await subject.get()).metadata.labels).toBeUndefined();

      await subject.apply('gitops', { metadata: { ...generated, labels: { b: '1' } } });
      expect((await subject.apply('gitops', { metadata: generated })).metadata.labels).toBeUndefined();

      await subject.delete();
      await subject.patch({ metadata: { ...generated, finalizers: null } });
      expect(await subject.find()).toBeUndefined();
    });

    test("leaves the control plane's own writes alone", async () => {
      const subject = await create(CONFIG_MAP);
      const asNode = ['--as=system:node:a', '--as-group=system:nodes', '--as-group=system:masters'];
      await subject.kubectl('replace', {}, ...asNode);
      expect((await subject.get()).metadata.labels).toBeUndefined();
    });
  });

  test('guards a Deployment, but not its subresources', async () => {
    await addPolicy({ resources: [{ group: 'apps', resource: 'deployments' }] });
    const labels = { app: 'web' };
    const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'web' }] } };
    const body = { spec: { selector: { matchLabels: labels }, template } };
    const subject = await create({ apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments', body });
    await subject.untilGuarded();
    expect(await subject.kubectl('replace', {}, '--subresource=status')).toBe('');
  });

  test("adds to other policies on its resource, and to HelmRelease's own", async () => {
    const resources = [{ group: 'helm.toolkit.fluxcd.io', resource: 'helmreleases' }];
    await addPolicy({ resources, ownedPrefixes: ['mine/'] });
    await addPolicy({ resources, liveLabels: ['zone'], keepSuspend: false });
    const subject = await create(HELM_RELEASE, {
      metadata: { labels: { team: 'a', 'mine/old': 'x', zone: 'live', [SHARD]: 'live' } },
      spec: { suspend: true },
    });

    await eventually(async () => {
      const labels = { zone: 'stale', [SHARD]: 'stale' };
      const { metadata, spec } = await subject.rebuild({ metadata: { labels } }, { dryRun: 'All' });
      expect(metadata.labels).toEqual({ team: 'a', zone: 'live', [SHARD]: 'live' });
      expect(spec.suspend).toBeUndefined();
    });
  });

  test.each([
    [{ resource: 'secrets' }, 'their contents would be sent to the guard'],
    [{ group: '', resource: 'secrets' }, 'their contents would be sent to the guard'],
    [{ group: 'coordination.k8s.io', resource: 'leases' }, 'leader election'],
    [{ group: 'authentication.k8s.io', resource: 'tokenreviews' }, 'they hold credentials'],
    [{ group: 'belay.dev', resource: 'metadatapolicies' }, 'without the guard'],
    [{ group: '', resource: '*' }, 'resources[0].resource'],
    [{ group: '*', resource: 'secrets' }, 'resources[0].group'],
    [{ group: '', resource: 'pods/status' }, 'resources[0].resource'],
    [{ group: 'apps/v1', resource: 'deployments' }, 'resources[0].group'],
    [{ group: 'apps', resource: 'Deployment' }, 'resources[0].resource'],
  ])('cannot name %j', async (resource, why) => {
    await expect(addPolicy({ resources: [resource] })).rejects.toThrow(why);
  });
});

describe('beside Flux', () => besideFlux(world, flux));

// Last, since the garbage collector takes up to 30 seconds to notice a new CRD.
test('the garbage collector orphans what it was told to orphan, and collects the rest', async () => {
  const [leaving, going] = [await createOwner('leaving'), await createOwner('going')];
  const orphan = await create(RELEASE, { metadata: { ownerReferences: [leaving] } });
  const garbage = await create(RELEASE, { metadata: { ownerReferences: [going] } });
  await garbage.rebuild();
  await world.client.delete(ConfigMaps, { namespace: 'default', name: 'going' });
  await eventually(async () => !(await garbage.find()));

  const owner = { namespace: 'default', name: 'leaving' };
  await world.client.delete(ConfigMaps, owner, { propagation: 'Orphan' });
  await eventually(async () => !(await world.client.get(ConfigMaps, owner)));

  expect((await orphan.get()).metadata.ownerReferences).toBeUndefined();
});
