import { ACCEPT_ANNOTATION } from '@belay/api';
import { expect, test } from 'vitest';
import { cliFixtures } from '../cli/fixtures';
import { declare, deploy } from '../deletion/scene';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { reconciledAgain } from '../releases/scene';
import { belay, failing, FROM_SECRET, setSecret, withRole } from './scene';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms' } });
const { tenant, output, json, started } = cliFixtures(world);

const namesIn = (table: string) =>
  table
    .split('\n')
    .map((row) => row.split(' ')[0])
    .slice(1);

test('a selector or --all steers many, status shows what deploys into a namespace, and a wrong choice changes nothing', async () => {
  const [shop, blog] = [await tenant(), await tenant()];
  const labels = { team: 'a' };
  const all = [
    await shop.create('api', {}, { labels }),
    await shop.create('db'),
    await blog.create('web', {}, { labels }),
  ];
  const chart = { configMapRef: { name: 'none' } };
  const agent = await TestRelease.create(
    world,
    { namespace: 'belay-system', name: 'agent' },
    { chart, targetNamespace: shop.namespace },
  );
  const suspended = () => Promise.all([...all, agent].map(async (each) => (await each.get()).spec.suspend ?? false));

  for (const args of [['-A'], ['api', '--all'], ['api', '-A'], ['-l', ' '], ['-l', 'team=a', '--all']])
    expect(await belay(world, shop, 'suspend', ...args), args.join()).toMatchObject(failing('^error', 2));
  expect(await belay(world, shop, 'suspend', '-l', 'team=b')).toMatchObject(failing('no Release with team=b'));
  expect(await belay(world, shop, 'suspend', '-l', 'team in')).toMatchObject(failing('unable to parse'));
  expect(await suspended()).toEqual([false, false, false, false]);

  await output('suspend', '-A', '-l', 'team=a');
  expect(await suspended()).toEqual([true, false, true, false]);
  await output('resume', '--all', '-n', shop.namespace);
  expect(await suspended()).toEqual([false, false, true, false]);

  const status = async (...args: string[]) => namesIn(await output('status', '-n', shop.namespace, ...args));
  expect(await status()).toEqual(['belay-system/agent', 'api', 'db']);
  expect(await status('-l', 'team=a')).toEqual(['api']);
  expect(await status(...(await withRole(world, shop.namespace, 'view')))).toEqual(['api', 'db']);
  const watch = started('status', '-n', shop.namespace, '--watch');
  await watch.prints(/agent/);
  await agent.delete();
  await watch.prints(/belay-system\/agent +Gone/);
  await Promise.all(all.map((each) => each.delete()));
});

test('retry says that it upgrades when a new version is in range, and accepts held inputs only by name', async () => {
  await world.startApps();
  const namespace = await world.namespace({ tenant: true });
  await setSecret(world, namespace, 'password: one');
  const chart = { ...(await world.publish(await testChart())), version: '1.x' };
  const web = await deploy(world, { namespace, spec: { chart } });
  const valuesFrom = [{ ...FROM_SECRET.valuesFrom[0], optional: true }];
  const db = await deploy(world, { namespace, name: 'db', spec: { valuesFrom } });
  await world.kubectl('delete', 'secret/values', '-n', namespace);
  await eventually(async () => (await db.get()).status.heldInputs);
  await world.publish(await testChart({ version: '1.1.0' }));

  const run = await belay(world, web, 'retry', '--all', '--wait');
  expect(run.stdout).toMatch(
    /web is in sync.*upgrades if a new version is in the range 1.x[^]*web is deployed at revision 2/,
  );
  expect(run).toMatchObject(failing(`error: Release ${namespace}/db: .*Secret`));
  expect(run.stdout).toContain('Only a retry by name accepts that');
  expect((await db.get()).metadata.annotations).not.toHaveProperty([ACCEPT_ANNOTATION]);
  expect([(await web.workload()).chartVersion, await db.history()]).toEqual(['1.1.0', ['1 deployed']]);
});

test('why follows a chain of five to the Secret that is missing', async () => {
  await world.startApps();
  const { namespace, create } = await tenant();
  const chain = [await create('r1', FROM_SECRET)];
  for (const n of [2, 3, 4, 5]) chain.push(await create(`r${n}`, { dependsOn: [{ name: `r${n - 1}` }] }));
  await Promise.all(chain.map((each, at) => each.reaches(at === 0 ? 'InvalidValues' : 'DependencyNotReady')));

  const { cause, actions } = await json('why', 'r5', '-n', namespace);
  expect(cause).toMatch(new RegExp(`r4 -> .*r3 -> .*r2 -> .*r1 ends at .*Secret ${namespace}/values`));
  expect(actions[0].commands).toEqual([`belay why r1 -n ${namespace}`]);
  expect(await world.belay('retry', 'r1', '-n', namespace, '--wait')).toMatchObject(
    failing(`Secret ${namespace}/values`),
  );
});

test('a claimant that loses its permissions is promised no hand-over, by why at once, and by its status soon', async () => {
  const { deployer } = await world.startApps();
  const { namespace } = await deploy(world);
  const kubectl = (...args: string[]) => world.kubectl('-n', namespace, ...args);
  await kubectl('create', 'rolebinding', 'next', '--clusterrole=admin', `--serviceaccount=${namespace}:next`);
  const next = await declare(world, {
    namespace,
    name: 'next',
    spec: { releaseName: 'web', serviceAccountName: 'next' },
  });
  await next.reaches('OwnershipConflict', 'takes over');
  const why = () => output('why', 'next', '-n', namespace);
  expect(await why()).toMatch(/Take over in place/);

  await deployer.stop();
  await kubectl('delete', 'rolebinding', 'next');
  const permission = { verb: 'create', group: '', resource: 'secrets', namespace };
  await eventually(async () => !(await world.client.allows(`system:serviceaccount:${namespace}:next`, permission)));
  const answer = await why();
  expect(answer).toContain('next: AccessDenied');
  expect(answer).not.toMatch(/takes? over|kubectl delete/i);

  await kubectl('create', 'rolebinding', 'next', '--clusterrole=admin', `--serviceaccount=${namespace}:next`);
  await world.startApp('deployer');
  await reconciledAgain(next, 'OwnershipConflict');
  await kubectl('delete', 'rolebinding', 'next');
  await next.reaches('AccessDenied');
});
