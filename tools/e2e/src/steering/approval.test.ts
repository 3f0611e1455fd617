import { Approvals } from '@belay/api';
import { beforeAll, expect, test } from 'vitest';
import { configMap, configMapsOf, deploy } from '../deletion/scene';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { widgetCrd } from '../helm/fixture';
import { deployment, jobWrites, reconciledAgain } from '../releases/scene';
import { belay, failing, FROM_SECRET, printing, setSecret, withRole } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '1s' } });
beforeAll(() => world.startApps());

const planOf = async (web: TestRelease, other?: string) =>
  eventually(async () => {
    const { plan } = (await web.reaches('AwaitingApproval')).status;
    return plan.id !== other && plan;
  });
const changesIn = ({ changes }) => changes.map(({ action, object }) => `${action} ${object.name}`);

test('Manual holds an upgrade with its plan, and an approval covers only the inputs that were seen', async () => {
  const namespace = await world.namespace({ tenant: true });
  await setSecret(world, namespace, 'password: first-Xk29');
  const spec = { approval: 'Manual', ...FROM_SECRET };
  const web = await deploy(world, {
    namespace,
    hooks: ['pre-upgrade'],
    objects: [configMap('old'), configMap('same')],
    spec,
  });
  const app = await deploy(world, {
    namespace,
    name: 'app',
    hooks: ['pre-upgrade'],
    spec: { dependsOn: [{ name: 'web' }] },
  });

  await web.edit({ values: { objects: [configMap('new'), configMap('same')] } });
  const first = await planOf(web);
  expect(changesIn(first)).toEqual(['Delete old', 'Change web', 'Create new']);
  expect(first).toMatchObject({
    summary: 'deletes 1 object, changes 1, creates 1, and runs 1 hook',
    hooks: [{ name: 'web-pre-upgrade' }],
  });
  await reconciledAgain(app);
  await app.edit({ values: { n: 1 } });
  await app.reaches('DependencyNotReady');

  await setSecret(world, namespace, 'password: second-Xk29');
  const second = await planOf(web, first.id);
  expect(await belay(world, web, 'approve', 'web', '--plan', first.id)).toMatchObject(
    failing(`waits is ${second.id}, not ${first.id}`),
  );
  expect(await world.client.get(Approvals, web)).toBeUndefined();
  // An approval of the first plan may have been on its way when the Secret changed.
  await world.client.create(Approvals, { metadata: { namespace, name: 'web' }, spec: { plan: first.id } });
  await reconciledAgain(web, 'AwaitingApproval');
  expect([await web.history(), jobWrites(world, web)]).toEqual([['1 deployed'], []]);
  expect(JSON.stringify([await web.get(), await web.record(), await world.events({ namespace })])).not.toContain(
    'Xk29',
  );

  expect(await belay(world, web, 'why', 'web')).toMatchObject(
    printing(`Plan +${second.id}\nDelete +ConfigMap ${namespace}/old`),
  );
  expect(await belay(world, web, 'approve', 'web', '--wait')).toMatchObject(
    printing(
      `^Plan ${second.id} .*\n +Delete +ConfigMap ${namespace}/old\n[^]*Hooks +Job .*[^]*is approved[^]*deployed at revision 2`,
    ),
  );
  expect((await world.client.get(Approvals, web)).metadata.ownerReferences).toMatchObject([
    { kind: 'Release', uid: (await web.get()).metadata.uid },
  ]);
  expect(await belay(world, web, 'approve', 'web')).toMatchObject(failing('has no upgrade that waits'));
  expect((await web.deployed(2)).status.plan).toBeUndefined();
  await app.deployed(2);
  const held = await world.events({ type: 'release.held', namespace, name: 'web' });
  expect(held.map(({ message }) => message.slice(-12))).toEqual([first.id, second.id]);

  await setSecret(world, namespace, 'password: first-Xk29');
  expect((await planOf(web)).id, 'an old approval never comes back').not.toBe(first.id);
});

test('Deletions holds only an upgrade that deletes or recreates, and taking the change back ends the wait', async () => {
  const spec = { approval: 'Deletions', recreate: [{ kind: 'Deployment' }] };
  const web = await deploy(world, { objects: [deployment('app')], spec });
  const objects = [deployment('app'), configMap('more')];
  await web.edit({ values: { objects } });
  await web.deployed(2);

  await web.edit({ values: { objects: [deployment('app', {}, 'other'), configMap('more')] } });
  expect(changesIn(await planOf(web))).toEqual(['Recreate app', 'Change web']);
  await web.edit({ values: { objects: [deployment('app')] } });
  expect(changesIn(await planOf(web))).toEqual(['Delete more', 'Change web']);
  await web.edit({ values: { objects } });
  await web.deployed(2);
  expect(await configMapsOf(world, web)).toEqual(['more', 'web']);
});

test('no CRD is written before the approval', async () => {
  const chart = await world.publish(await testChart());
  const web = await TestRelease.create(
    world,
    { namespace: 'belay-system', name: 'crds' },
    { chart, approval: 'Manual' },
  );
  await web.deployed(1);
  const files = { 'crds/widgets.yaml': widgetCrd('held.example.com') };
  await web.edit({ chart: await world.publish(await testChart({ version: '2.0.0', files })) });
  const plan = await planOf(web);
  expect(changesIn(plan)).toEqual(['Change crds', 'Create widgets.held.example.com']);
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    name: 'widgets.held.example.com',
  };
  expect(await world.get(crd)).toBeUndefined();

  await belay(world, web, 'approve', 'crds', '--plan', plan.id);
  await web.deployed(2);
  expect(await world.get(crd)).toBeDefined();
});

test('approving and editing are granted apart, and an editor cannot switch the approval off', async () => {
  const web = await deploy(world, { spec: { approval: 'Manual' } });
  const kubectl = (...args: string[]) => world.kubectl(...args, '-n', web.namespace);
  const as = {
    edit: await withRole(world, web.namespace, 'edit'),
    approve: await withRole(world, web.namespace, 'approve'),
  };
  const patch = (role: string, spec: object) =>
    kubectl('patch', 'release/web', '--type=merge', '-p', JSON.stringify({ spec }), ...as[role]);
  const approveAs = (role: string) => belay(world, web, 'approve', 'web', '--wait', ...as[role]);

  await expect(patch('approve', { values: { n: 1 } })).rejects.toThrow('forbidden');
  await patch('edit', { values: { n: 1 } });
  await planOf(web);
  expect(await approveAs('edit')).toMatchObject(failing('may not approve.*belay-releases-approve'));
  for (const approval of ['Deletions', 'Automatic', null])
    await expect(patch('edit', { approval })).rejects.toThrow('Only someone who may approve');
  expect(await approveAs('approve')).toMatchObject(printing('deployed at revision 2'));

  await web.edit({ approval: 'Deletions' });
  await patch('edit', { approval: 'Manual' });
});
