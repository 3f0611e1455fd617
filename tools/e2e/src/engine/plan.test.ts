import { describe, expect, test } from 'vitest';
import { AuditedCluster } from './audited-cluster';
import {
  asHook,
  claim,
  configMap,
  job,
  object,
  podSpec,
  volume,
  widget,
  widgets,
  withMetadata,
  workload,
} from './objects';

const cluster = AuditedCluster.use();
const [a, b, c] = [configMap('a'), configMap('b'), configMap('c')];
const kept = (base) => withMetadata(base, { annotations: { 'helm.sh/resource-policy': 'keep' } });
const namesOf = (refs) => refs.map(({ name }) => name).sort();
const COMPLETE = {
  startTime: '2030-01-01T00:00:00Z',
  completionTime: '2030-01-01T00:00:01Z',
  conditions: ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' })),
};
/** Nothing makes its Deployment ready, so a revision that waits for it fails once it has been applied. */
const neverReady = workload('Deployment', 'slow');
const FAILS = { wait: true, timeout: 1 };

describe.concurrent('a change to an immutable field', () => {
  const database = (storage: string) =>
    workload('StatefulSet', 'db', { volumeClaimTemplates: [claim('data', { resources: { requests: { storage } } })] });

  test.for([
    {
      field: 'spec.selector',
      from: workload('Deployment', 'db'),
      to: workload('Deployment', 'db', {}, 'other'),
      command: 'deployment.apps db',
    },
    { field: 'spec.template', from: job('db'), to: job('db', 'next'), command: 'job.batch db' },
    {
      field: 'spec.volumeClaimTemplates',
      from: database('1Gi'),
      to: database('2Gi'),
      command: 'statefulset.apps db --cascade=orphan',
    },
  ])(
    '$field of a $to.kind is named before anything changes, and deploys with recreate',
    async ({ field, from, to, command }) => {
      const web = await cluster.newRelease();
      await web.deployed([a, from]);
      const uid = await web.uidOf(from);
      const next = [configMap('a', { new: 'x' }), to];

      const [refused, writes] = await web.audited(() => web.deploy(next, { recreate: [{ name: 'another' }] }));
      expect(refused).toEqual({
        ok: false,
        cause: {
          type: 'ImmutableField',
          object: { apiVersion: to.apiVersion, kind: to.kind, namespace: web.namespace, name: 'db' },
        },
        message: `${to.kind} ${web.namespace}/db: ${field} cannot be changed. Add it to spec.recreate, or run: kubectl -n ${web.namespace} delete ${command}`,
      });
      expect(writes).toEqual([]);
      expect(await web.deploy(next, { recreate: [{ kind: to.kind }] })).toMatchObject({ ok: true, revision: 2 });
      expect(await web.uidOf(to)).not.toBe(uid);
    },
  );

  test('behind a migration changes no object, and its retries do not repeat the migration', async () => {
    const web = await cluster.newRelease();
    const migration = asHook(job('migrate'), 'pre-upgrade');
    await web.deployed([a, job('seed')]);
    const upgrade = web.deploy([migration, configMap('a', { new: 'x' }), job('seed', 'next')]);
    const { metadata } = await web.patch(migration, { status: COMPLETE });

    const refused = { ok: false, revision: 2, cause: { type: 'ImmutableField', object: { name: 'seed' } } };
    expect(await upgrade).toMatchObject(refused);
    expect(await web.driver.resume({ wait: false })).toMatchObject(refused);
    expect(await web.get(a)).not.toHaveProperty('data');
    expect(await web.driver.resume({ wait: false, recreate: [{ kind: 'Job' }] })).toMatchObject({
      ok: true,
      revision: 2,
    });
    expect(await web.uidOf(migration)).toBe(metadata.uid);
  });

  test('deploys if a hook deletes the object in the way', async () => {
    const web = await cluster.newRelease();
    const cleanUp = asHook(job('clean-up'), 'pre-upgrade');
    await web.deployed([job('seed')]);
    const upgrade = web.deploy([cleanUp, job('seed', 'next')]);
    await web.patch(cleanUp, {});
    await web.remove(job('seed'));
    await web.patch(cleanUp, { status: COMPLETE });
    expect(await upgrade).toMatchObject({ ok: true, revision: 2 });
  });

  test('leaves the Pods and claims of a StatefulSet that is made again', async () => {
    const web = await cluster.newRelease();
    const owned = [object('v1', 'Pod', 'db-0', { spec: podSpec() }), claim('data-db-0')];
    await web.deployed([database('1Gi')]);
    for (const each of owned) await web.applyOwned(each, database('1Gi'));

    await web.deployed([database('2Gi')], { recreate: [{}] });
    expect(await web.existing(...owned)).toEqual(['db-0', 'data-db-0']);
    // With no owner, the garbage collector will not come for them later.
    for (const each of owned) expect((await web.get(each))?.metadata.ownerReferences).toBeUndefined();
  });

  test.for([
    {
      what: 'a claim',
      of: (_: string) => [claim('data'), claim('data', { accessModes: ['ReadWriteMany'] })],
      field: 'spec.accessModes',
    },
    {
      what: 'a volume',
      of: (name: string) => [volume(name), volume(name, '/other')],
      field: 'spec.persistentvolumesource',
    },
    { what: 'a CRD', of: (name: string) => [widgets(name), widgets(name, undefined, 'Cluster')], field: 'spec.scope' },
    { what: 'the owner of a claim', of: (_: string) => [job('db'), job('db', 'next')], field: 'spec.template' },
  ])('never deletes $what, or advises to', async ({ of, field }) => {
    const web = await cluster.newRelease();
    const [from, to] = of(web.group);
    await web.deployed([from!], { wait: from!.kind === 'CustomResourceDefinition' });
    if (from!.kind === 'Job') await web.applyOwned(claim('owned'), from!);

    const [refused, writes] = await web.audited(() => web.deploy([to!], { recreate: [{}] }));
    expect(refused).toMatchObject({
      cause: { type: 'ImmutableField' },
      message: expect.stringContaining(`: ${field} cannot be changed. Deleting it would delete data, so undo`),
    });
    expect(writes).toEqual([]);
  });

  test('is finished by the same revision after a crash between deleting the object and making it again', async () => {
    const web = await cluster.newRelease();
    await web.deployed([job('seed')]);
    cluster.proxy.crashAfter({ verb: 'delete', resource: 'jobs', namespace: web.namespace }, () =>
      web.driver.interrupt(),
    );
    await expect(web.deploy([job('seed', 'next')], { recreate: [{}] })).rejects.toThrow('interrupted');
    expect(await web.existing(job('seed'))).toEqual([]);

    expect(await web.driver.resume({ wait: false, recreate: [{}] })).toMatchObject({ ok: true, revision: 2 });
    expect(await web.get(job('seed'))).toHaveProperty('spec.template.spec.containers.0.image', 'next');
  });
});

describe.concurrent('an object that exists already', () => {
  test.for(['kubectl', 'argocd-controller'])('made by %s is refused, or taken over in place', async (manager) => {
    const web = await cluster.newRelease();
    const { metadata } = await web.apply(configMap('b', { old: 'x', both: 'x' }), manager);
    await web.patch(b, { metadata: { labels: { team: 'shop' } } }, 'kubectl-label');
    const chart = [a, configMap('b', { both: 'y' })];

    const [refused, writes] = await web.audited(() => web.deploy(chart));
    expect(refused).toMatchObject({
      cause: { type: 'ObjectExists', object: { name: 'b' } },
      message: `ConfigMap ${web.namespace}/b exists already, and is managed by ${manager}. Set spec.takeOver to true, or give it another name.`,
    });
    expect(writes).toEqual([]);
    await web.deployed(chart, { takeOver: true });
    const live = await web.get(b);
    expect(live?.metadata).toMatchObject({ uid: metadata.uid, labels: { team: 'shop' } });
    expect(live?.data).toEqual({ both: 'y' });
  });

  test('is not taken from a release that lists it, even in a failed revision', async () => {
    const first = await cluster.newRelease();
    await first.deployed([a]);
    expect(await first.deploy([a, b, neverReady], FAILS)).toMatchObject({ ok: false, revision: 2 });
    for (const each of [a, b]) {
      expect(await first.sibling('second').deploy([each], { takeOver: true })).toMatchObject({
        cause: { type: 'ObjectExists' },
        message: expect.stringMatching(/belongs to .*web.*Remove it from one of the two charts/),
      });
    }
  });

  test("is taken from a release that has dropped it, and then no longer that one's to roll back or delete", async () => {
    const first = await cluster.newRelease();
    const second = first.sibling('second');
    await first.deployed([a, claim('data')]);
    await first.deployed([a]);
    await second.deployed([claim('data')], { takeOver: true });

    expect(await first.driver.rollBack(1, { wait: false })).toMatchObject({ ok: true });
    expect(await first.driver.uninstall()).toMatchObject({ ok: true, deleted: [{ name: 'a' }], kept: [] });
    expect((await first.get(claim('data')))?.metadata.annotations).toMatchObject({
      'meta.helm.sh/release-name': 'second',
    });
  });

  test('that an uninstall has kept moves to a release in another namespace, as a CRD does with its objects', async () => {
    const [old, moved] = [await cluster.newRelease(), await cluster.newRelease()];
    const crd = widgets(old.group);
    await old.deployed([crd]);
    const { metadata } = await old.apply(widget(old.group, 'mine'));
    expect(await old.driver.uninstall()).toMatchObject({ ok: true, kept: [{ name: crd.metadata.name }] });

    expect(await moved.deploy([crd])).toMatchObject({
      cause: { type: 'ObjectExists' },
      message: expect.stringMatching(new RegExp(`belongs to .*${old.namespace}.*Set spec.takeOver to true`)),
    });
    await moved.deployed([crd], { takeOver: true });
    expect((await old.get(crd))?.metadata.annotations).toMatchObject({
      'meta.helm.sh/release-namespace': moved.namespace,
    });
    expect(await old.uidOf(widget(old.group, 'mine'))).toBe(metadata.uid);
  });

  test("is taken over unasked if it was this release's hook, and not if it was another's", async () => {
    const web = await cluster.newRelease();
    await web.deployed([asHook(a, 'pre-install')]);
    const uid = await web.uidOf(a);
    expect(await web.sibling('second').deploy([a])).toMatchObject({ cause: { type: 'ObjectExists' } });

    await web.deployed([a]);
    const { metadata } = (await web.get(a))!;
    expect([metadata.uid, metadata.annotations?.['helm.sh/hook']]).toEqual([uid, undefined]);
  });

  test('stays untouched if it is the namespace that createNamespace names', async () => {
    const owner = await cluster.newRelease();
    const name = `${owner.namespace}-shared`;
    const namespace = withMetadata(object('v1', 'Namespace', name), {
      labels: { 'pod-security.kubernetes.io/enforce': 'baseline' },
    });
    await owner.deployed([namespace]);
    const before = await owner.get(namespace);

    await owner.sibling('guest', name).deployed([a], { createNamespace: true });
    expect(await owner.get(namespace)).toEqual(before);
    await owner.sibling('first', `${name}-new`).deployed([a], { createNamespace: true });
    expect(await owner.existing(withMetadata(a, { namespace: `${name}-new` }))).toEqual(['a']);
  });
});

describe.concurrent('pruning', () => {
  test('keeps what holds data, through later revisions, a rollback and the uninstall', async () => {
    const web = await cluster.newRelease();
    const [owner, between] = [configMap('owner'), configMap('between')];
    const data = [claim('data'), volume('disk'), object('v1', 'Namespace', 'own'), widgets(web.group), owner];
    const names = data.map(({ metadata }) => metadata.name);
    await web.deployed([a]);
    await web.deployed([a, b, ...data]);
    await web.applyOwned(between, owner);
    await web.applyOwned(claim('owned'), between);

    for (const [step, deleted] of [
      [() => web.driver.rollBack(1, { wait: false }), ['b']],
      [() => web.deploy([c]), ['a']],
      [() => web.driver.uninstall(), ['c']],
    ] as const) {
      const result = await step();
      expect(result.ok && [namesOf(result.deleted), namesOf(result.kept)]).toEqual([deleted, names.toSorted()]);
    }
    expect(await web.existing(a, b, c, ...data)).toEqual(names);
  });

  test('gives a kept claim back to a later revision, whose uninstall deletes it', async () => {
    const web = await cluster.newRelease();
    await web.deployed([a, claim('data')]);
    const uid = await web.uidOf(claim('data'));
    await web.deployed([a]);

    expect(await web.deploy([a, claim('data')])).toMatchObject({ ok: true, kept: [] });
    expect(await web.uidOf(claim('data'))).toBe(uid);
    expect(await web.driver.uninstall()).toMatchObject({ ok: true, kept: [] });
    expect(await web.existing(claim('data'))).toEqual([]);
  });

  test('stops listing a kept claim that someone has deleted', async () => {
    const web = await cluster.newRelease();
    await web.deployed([a, claim('data')]);
    await web.deployed([a]);
    await web.remove(claim('data'));
    expect(await web.deploy([a])).toMatchObject({ ok: true, kept: [] });
    expect(namesOf(web.driver.state.inventory?.objects)).toEqual(['a']);
  });

  test.for(['is kept', 'is lost'])('finds what only a failed revision made, if the record %s', async (record) => {
    const web = await cluster.newRelease();
    await web.deployed([a]);
    expect(await web.deploy([a, b, claim('data'), neverReady], FAILS)).toMatchObject({ ok: false, revision: 2 });
    if (record === 'is lost') web.driver.state = {};

    expect(await web.deploy([a])).toMatchObject({ ok: true, kept: [{ name: 'data' }] });
    expect(await web.existing(a, b, claim('data'), neverReady)).toEqual(['a', 'data']);
  });

  test("spares what the chart or a person marks as kept, what has become a hook, and what is now another's", async () => {
    const web = await cluster.newRelease();
    const [moved, replaced, plain] = [configMap('moved'), configMap('replaced'), configMap('plain')];
    await web.deployed([kept(a), b, c, moved, replaced, plain]);
    await web.patch(b, { metadata: kept(b).metadata });
    await web.patch(moved, { metadata: { annotations: { 'meta.helm.sh/release-name': 'other' } } });
    await web.remove(replaced);
    await web.apply(replaced);

    const result = await web.deploy([asHook(c, 'pre-upgrade')]);
    expect(result.ok && [namesOf(result.deleted), namesOf(result.kept)]).toEqual([['plain'], ['a', 'b']]);
    expect(await web.existing(a, b, c, moved, replaced, plain)).toEqual(['a', 'b', 'c', 'moved', 'replaced']);
  });

  test('spares an object that is marked as kept just before the deletion arrives', async () => {
    const web = await cluster.newRelease();
    await web.deployed([a, b]);
    const deletion = cluster.proxy.hold({ verb: 'delete', namespace: web.namespace, name: 'b' });
    const upgrade = web.deploy([a]);
    await deletion.arrived;
    await web.patch(b, { metadata: kept(b).metadata });
    deletion.release();
    expect(await upgrade).toMatchObject({ ok: true, deleted: [], kept: [{ name: 'b' }] });
  });

  test('fails on a deletion that is refused, after the other deletions, and a retry finishes it', async () => {
    const web = await cluster.newRelease();
    await web.deployed([a, b, c]);
    cluster.proxy.fail({ verb: 'delete', namespace: web.namespace, name: 'b' }, { status: 403 });
    expect(await web.deploy([a])).toMatchObject({
      revision: 2,
      cause: { type: 'ObjectRefused', object: { name: 'b' } },
      message: expect.stringContaining('annotate it with helm.sh/resource-policy=keep'),
    });
    expect(await web.existing(b, c)).toEqual(['b']);
    expect(await web.driver.resume()).toMatchObject({ ok: true, revision: 2, deleted: [{ name: 'c' }, { name: 'b' }] });
    expect(await web.existing(b, c)).toEqual([]);
  });

  test('leaves an object that it may not read for a later revision', async () => {
    const web = await cluster.newRelease();
    await web.deployed([a, b]);
    const forbidden = cluster.proxy.fail(
      { verb: 'get', namespace: web.namespace, name: 'b' },
      { status: 403, times: Infinity },
    );
    expect(await web.deploy([a])).toMatchObject({ ok: true, deleted: [] });
    forbidden.release();
    expect(await web.deploy([a])).toMatchObject({ ok: true, deleted: [{ name: 'b' }] });
  });
});
