import { Ownerships } from '@belay/api';
import { BELAY_NAMESPACE } from '@belay/sandbox';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { configMap, deploy, uninstalled } from '../deletion/scene';
import {
  eventually,
  REFUSED_MIDWAY,
  refuseMidway,
  suspendReleases,
  testChart,
  TestRelease,
  useWorld,
} from '../harness';
import { claim, crd, createWeb, damageRevision, uidOf } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '1s' } });
beforeAll(() => Promise.all([world.startApps(), refuseMidway(world)]));
afterEach(() => suspendReleases(world));

const KEEP = { 'helm.sh/resource-policy': 'keep' };
const refOf = ({ apiVersion, kind, metadata: { name } }, namespace?) => ({
  apiVersion,
  kind,
  name,
  ...(namespace && { namespace }),
});
const ownedBy = async (owner, namespace) => ({
  namespace,
  ownerReferences: [{ ...refOf(owner), uid: await uidOf(world, owner, namespace) }],
});

const setObjects = (release, objects) => release.edit({ values: { objects } });
const messageOf = ({ namespace, name }, reason, revision?) =>
  eventually(
    async () => (await world.events({ namespace, name, reason, ...(revision && { revision }) }))[0]?.message ?? false,
  );
const keptBy = async (release) => (await release.get()).status.kept;

describe('a dropped claim', () => {
  test('an upgrade keeps a dropped claim and its owner, names what it did, and a later one takes them back', async () => {
    const [data, owner, plain] = [claim('data'), configMap('owner'), configMap('plain')];
    const web = await deploy(world, { objects: [data, owner, plain, configMap('deleted-by-hand')] });
    const { namespace } = web;
    const made = claim('made-by-an-operator', await ownedBy(owner, namespace));
    await world.apply(made);
    await world.kubectl('delete', 'configmap', 'deleted-by-hand', '-n', namespace);
    const uids = () => Promise.all([data, owner, made].map((each) => uidOf(world, each, namespace)));
    const before = await uids();

    await setObjects(web, []);
    const { status } = await web.deployed(2);
    expect(status.kept).toEqual([refOf(data, namespace), refOf(owner, namespace)]);
    expect(await uids()).toEqual(before);
    expect(await uidOf(world, plain, namespace)).toBeUndefined();
    const event = await messageOf(web, 'Upgraded');
    expect(event).toContain(
      `Deleted: ConfigMap ${namespace}/plain. Kept on purpose: PersistentVolumeClaim ${namespace}/data, `,
    );
    expect(event).toContain(`kubectl -n ${namespace} delete persistentvolumeclaim data`);

    await setObjects(web, [data, owner]);
    expect((await web.deployed(3)).status.kept).toBeUndefined();
    expect(await uids()).toEqual(before);
    const { annotations } = (await world.get(refOf(data, namespace))).metadata;
    expect(Object.keys(annotations).filter((key) => !key.startsWith('meta.helm.sh/'))).toEqual([]);
    await web.delete();
    await uninstalled(web);
    await eventually(async () => expect(await uids()).toEqual([undefined, undefined, undefined]));
  });

  test('stays kept if the revision that dropped it is deleted before the one that had it', async () => {
    const data = claim('data');
    const web = await deploy(world, { objects: [data] });
    await setObjects(web, []);
    await web.deployed(2);
    await web.edit({ suspend: true });
    await world.kubectl('delete', 'secret', 'sh.helm.release.v1.web.v2', '-n', web.namespace);
    await web.reaches('Suspended');

    await web.delete();
    expect(await messageOf(web, 'Uninstalled')).toContain(
      `Kept on purpose: PersistentVolumeClaim ${web.namespace}/data`,
    );
    expect((await world.get(refOf(data, web.namespace))).metadata.deletionTimestamp).toBeUndefined();
  });

  test('stays kept too if the record follows the history back to a failed revision that had it', async () => {
    const web = await deploy(world, { spec: { remediation: { retries: 0 } } });
    const { namespace } = web;
    await setObjects(web, [claim('data'), REFUSED_MIDWAY]);
    await web.reaches('UpgradeFailed');
    await setObjects(web, []);
    await web.deployed(3);
    // Without its chart, no upgrade drops the claim again.
    await world.kubectl('delete', 'configmap', 'app-chart', '-n', namespace);
    await world.kubectl('delete', 'secret', 'sh.helm.release.v1.web.v3', '-n', namespace);
    await eventually(async () => (await web.record()).spec.inventory.revision === 2);

    await web.delete();
    expect(await messageOf(web, 'Uninstalled')).toContain(`Kept on purpose: PersistentVolumeClaim ${namespace}/data`);
  });

  test('a rollback keeps the claim that only the failed revision had, and takes back the one that it dropped', async () => {
    const [old, added] = [claim('old'), claim('added')];
    const web = await deploy(world, { objects: [old], spec: { remediation: { rollback: true, retries: 0 } } });
    const { namespace } = web;
    const uid = await uidOf(world, old, namespace);

    await setObjects(web, [added, REFUSED_MIDWAY]);
    const { status } = await web.reaches('UpgradeFailed', 'rolled back to revision 1');
    expect(status.kept).toEqual([refOf(added, namespace)]);
    expect(await messageOf(web, 'RolledBack')).toContain(`Kept on purpose: PersistentVolumeClaim ${namespace}/added.`);
    expect(await uidOf(world, added, namespace)).toBeDefined();
    expect(await uidOf(world, old, namespace)).toBe(uid);
  });
});

describe('what holds data', () => {
  /** Deploys a Release from Belay's own namespace, which is trusted. */
  const deployTrusted = async (targetNamespace, objects, files?) => {
    const chart = await world.publish(await testChart({ files }));
    const spec = { chart, targetNamespace, values: { objects } };
    const release = await TestRelease.create(world, { namespace: BELAY_NAMESPACE, name: targetNamespace }, spec);
    await release.deployed(1);
    return release;
  };
  /** A Namespace that the release named after it may template, because it has Helm's ownership annotations. */
  const ownNamespace = async () => {
    const name = await world.namespace({ tenant: true });
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
    const annotations = { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': name };
    const labels = { 'app.kubernetes.io/managed-by': 'Helm' };
    await world.apply({ ...namespace, metadata: { name, labels, annotations } });
    return namespace;
  };

  test('a chart that stops templating its own Namespace, a volume and a CRD deletes none of them', async () => {
    const namespace = await ownNamespace();
    const { name } = namespace.metadata;
    const volume = {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name },
      spec: { capacity: { storage: '1Gi' }, accessModes: ['ReadWriteOnce'], hostPath: { path: '/data' } },
    };
    const objects = [volume, crd('dropped.example.com'), namespace];
    const web = await deployTrusted(name, objects);
    const neighbour = await deploy(world, { namespace: name, objects: [claim('data')] });

    await setObjects(web, []);
    expect((await web.deployed(2)).status.kept).toEqual(objects.map((each) => refOf(each)));
    for (const object of objects) expect(await uidOf(world, object)).toBeDefined();
    expect(await uidOf(world, claim('data'), name)).toBeDefined();
    await neighbour.deployed(1);
  });

  test("an uninstall leaves a Namespace with all that is in it, and names it with the CRDs of crds/, a subchart's too", async () => {
    const namespace = await ownNamespace();
    const { name } = namespace.metadata;
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'password', annotations: KEEP } };
    const web = await deployTrusted(name, [namespace, secret, claim('own')], {
      'crds/crd.yaml': JSON.stringify(crd('top.example.com')),
      'charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0\n',
      'charts/sub/crds/crd.yaml': JSON.stringify(crd('sub.example.com')),
    });
    const neighbour = await deploy(world, { namespace: name, objects: [claim('data')] });

    await web.delete();
    await uninstalled(web);
    const event = await messageOf(web, 'Uninstalled');
    for (const object of [namespace, crd('top.example.com'), crd('sub.example.com')]) {
      expect(await uidOf(world, object)).toBeDefined();
      expect(event).toContain(`${object.kind} ${object.metadata.name}`);
    }
    expect(event).toContain(`kubectl delete namespace ${name}`);
    for (const object of [secret, claim('data')]) expect(await uidOf(world, object, name)).toBeDefined();
    expect(await uidOf(world, claim('own'), name)).toBeUndefined();
    await neighbour.deployed(1);
  });

  test('an uninstall leaves a Namespace and a kept claim though Helm cannot read the newest revision', async () => {
    const namespace = await ownNamespace();
    const { name } = namespace.metadata;
    const web = await deployTrusted(name, [namespace, claim('data')]);
    await setObjects(web, [namespace]);
    await web.deployed(2);
    await damageRevision(world, web.storage, 2);

    await web.delete();
    await web.gone();
    expect(await uidOf(world, namespace)).toBeDefined();
    expect(await uidOf(world, claim('data'), name)).toBeDefined();
  });

  test("an upgrade keeps the claim of a person's new install, whose revision has the number of the old one", async () => {
    const web = await deploy(world, { objects: [], spec: { adopt: true } });
    const { namespace, name } = web;
    await web.edit({ suspend: true });
    await world.helm('uninstall', name, '-n', namespace);
    const objects = `--set-json=objects=${JSON.stringify([claim('data')])}`;
    await world.helm('install', name, world.chartFile(await testChart()), '-n', namespace, objects);

    await web.edit({ suspend: null });
    const { status } = await web.deployed(2);
    expect(await uidOf(world, claim('data'), namespace)).toBeDefined();
    expect(status.kept).toEqual([refOf(claim('data'), namespace)]);
  });

  test("an upgrade's event has room for what was kept, however much was deleted", async () => {
    const many = Array.from({ length: 16 }, (_, index) => configMap(`${'long-'.repeat(12)}${index}`));
    const web = await deploy(world, { objects: [...many, claim('data-old')] });
    await setObjects(web, []);
    await web.deployed(2);
    const events = [
      'get',
      'events',
      '-n',
      web.namespace,
      '--field-selector=reason=Upgraded',
      '-o=jsonpath={..message}',
    ];
    await eventually(async () => (await world.kubectl(...events)) !== '');
    expect(await world.kubectl(...events)).toMatch(/Deleted: .* more\. Kept .* delete persistentvolumeclaim data-old$/);
  });

  test('an uninstall names the CRDs of a release that Belay adopted and never deployed from that chart', async () => {
    const namespace = await world.namespace({ tenant: true });
    const files = { 'crds/crd.yaml': JSON.stringify(crd('adopted.example.com')) };
    const chart = await testChart({ files });
    await world.helm('install', 'web', world.chartFile(chart), '-n', namespace);
    const spec = { chart: await world.publish(chart), adopt: true, crds: 'Skip' };
    const web = await TestRelease.create(world, { namespace, name: 'web' }, spec);
    await web.deployed(2);
    await web.delete();
    expect(await messageOf(web, 'Uninstalled')).toContain('CustomResourceDefinition databases.adopted.example.com');
  });

  test('a kept claim outlasts a lost record and later upgrades, and is listed until the command of belay why is run', async () => {
    const [first, second] = [claim('first'), claim('second')];
    const web = await deploy(world, { objects: [first, second] });
    const { namespace } = web;
    await setObjects(web, []);
    await web.deployed(2);
    const lost = await web.record();
    await world.client.delete(Ownerships, lost.metadata);
    await eventually(async () => ![undefined, lost.metadata.uid].includes((await web.record())?.metadata.uid));
    await setObjects(web, [configMap('later')]);
    expect((await web.deployed(3)).status.kept).toEqual([refOf(first, namespace), refOf(second, namespace)]);

    const { actions } = JSON.parse((await world.belay('why', 'web', '-n', namespace, '-o', 'json')).stdout);
    const [command] = actions.flatMap(({ commands }) => commands).filter((each) => each.includes('first'));
    await world.kubectl(...command.split(' ').slice(1));
    await eventually(async () => expect(await keptBy(web)).toEqual([refOf(second, namespace)]));

    await web.delete();
    await uninstalled(web);
    expect(await uidOf(world, second, namespace)).toBeDefined();
    expect(await messageOf(web, 'Uninstalled')).toContain(
      `Kept on purpose: PersistentVolumeClaim ${namespace}/second.`,
    );
  });

  test("the owner of a claim's owner is kept, but not the workload of a Pod with an ephemeral volume", async () => {
    const [top, workload] = [configMap('top'), configMap('workload')];
    const web = await deploy(world, { objects: [top, workload] });
    const { namespace } = web;
    const middle = configMap('middle', await ownedBy(top, namespace));
    const pod = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'pod', ...(await ownedBy(workload, namespace)) },
      spec: { containers: [{ name: 'app', image: 'app' }] },
    };
    for (const owner of [middle, pod]) {
      await eventually(() => world.apply(owner));
      await world.apply(claim(`of-${owner.metadata.name}`, await ownedBy(owner, namespace)));
    }

    await setObjects(web, []);
    expect((await web.deployed(2)).status.kept).toEqual([refOf(top, namespace)]);
    expect(await uidOf(world, top, namespace)).toBeDefined();
    expect(await uidOf(world, workload, namespace)).toBeUndefined();
  });

  test("a custom resource is kept if the release's identity may not read what lies between it and a claim", async () => {
    const namespace = await world.namespace({ tenant: true });
    const [top, middle] = ['top', 'middle'].map((name) => ({
      apiVersion: `${name}.chain.example.com/v1`,
      kind: 'Database',
      metadata: { name },
    }));
    for (const group of ['top.chain.example.com', 'middle.chain.example.com']) {
      await world.apply(crd(group));
      await eventually(() => world.kubectl('get', `databases.${group}`, '-n', namespace));
    }
    const create = ['-n', namespace, 'create'];
    await world.kubectl(...create, 'role', 'top', '--verb=*', '--resource=databases.top.chain.example.com');
    await world.kubectl(...create, 'rolebinding', 'top', '--role=top', `--group=system:serviceaccounts:${namespace}`);
    const web = await deploy(world, { namespace, objects: [top, configMap('plain')] });
    await world.apply({ ...middle, metadata: { name: 'middle', ...(await ownedBy(top, namespace)) } });
    await world.apply(claim('data', await ownedBy(middle, namespace)));

    await setObjects(web, []);
    const { status } = await web.deployed(2);
    expect(await uidOf(world, top, namespace)).toBeDefined();
    expect(status.kept).toEqual([refOf(top, namespace)]);
  });

  test('a claim that only a failed first install made is kept, and an uninstall after a failed upgrade leaves what that dropped', async () => {
    const [early, late] = [claim('early'), claim('late')];
    const web = await createWeb(world, { values: { objects: [early, REFUSED_MIDWAY] } });
    const { namespace } = web;
    await web.reaches('InstallFailed');
    await setObjects(web, [late]);
    expect((await web.deployed()).status.kept).toEqual([refOf(early, namespace)]);

    await setObjects(web, [REFUSED_MIDWAY]);
    await web.reaches('UpgradeFailed');
    await web.delete();
    await uninstalled(web);
    for (const object of [early, late]) expect(await uidOf(world, object, namespace)).toBeDefined();
  });

  test("a person's keep annotation on a claim outlasts an upgrade, and so the claim outlasts the uninstall", async () => {
    const data = claim('data');
    const web = await deploy(world, { objects: [data] });
    const { namespace } = web;
    await world.kubectl('annotate', 'pvc', 'data', '-n', namespace, 'helm.sh/resource-policy=keep');
    await setObjects(web, [data, configMap('more')]);
    await web.deployed(2);
    await web.delete();
    await uninstalled(web);
    expect(await uidOf(world, data, namespace)).toBeDefined();
  });
});
