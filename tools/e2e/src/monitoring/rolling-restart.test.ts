import { APP_NAMES } from '@belay/api';
import { beforeAll, expect, test } from 'vitest';
import { eventually, useWorld } from '../harness';
import { reconciledAgain } from '../releases/scene';
import { useDeployments } from './scene';

const world = useWorld({ settings: { BELAY_STUCK_AFTER: '1s', BELAY_RECHECK: '2s' } });
const { apps, tenant, replaceValues, eventsOf } = useDeployments(world);
beforeAll(() => apps.start(APP_NAMES));

test('a rolling restart of every app in the middle of upgrades loses nothing and repeats nothing', async () => {
  const { namespace, create } = await tenant(['pre-upgrade', 'pre-delete']);
  const [twice, once, leaver] = await Promise.all(
    [...apps.namesApart(namespace), 'leaver'].map((name) => create(name)),
  );
  for (const release of [twice, once, leaver]) await release.deployed(1);

  const hooks = [`${twice.name}-pre-upgrade`, `${once.name}-pre-upgrade`, 'leaver-pre-delete'].map((name) =>
    world.workloads.hold({ namespace, name }),
  );
  for (const release of [twice, once]) await replaceValues(release, { n: 1 });
  await leaver.delete();
  await Promise.all(hooks.map(({ arrived }) => arrived));

  const roll = () => Promise.all(APP_NAMES.map((name) => apps.replaceOldest(name)));
  const old = await roll();
  const newcomer = await create('newcomer');
  old.push(...(await roll()));

  // The old replicas wait for no hook.
  expect(new Set(await Promise.all(old.map(({ exited }) => exited)))).toEqual(new Set(['exited with status 0']));
  await newcomer.deployed(1);
  for (const hook of hooks) hook.release();
  await twice.deployed(2);
  await replaceValues(twice, { n: 2 });
  await Promise.all([twice.deployed(3), once.deployed(2), leaver.gone()]);
  await Promise.all([twice, once, newcomer].map((release) => reconciledAgain(release)));
  expect((await twice.workload()).values).toEqual({ n: 2 });
  // With all of them stopped, no run and no event is still on its way.
  await eventually(async () => (await leaver.record())?.spec.owner.name !== leaver.name);
  await Promise.all(apps.current.map((replica) => replica.stop()));

  const summaryOf = async (release) => ({
    history: await release.history(),
    operations: world.operations(release.storage),
    events: (await eventsOf(release))
      .map(({ type, revision }) => (type === 'release.deployed' ? `${type} ${revision}` : type))
      .sort(),
  });
  expect(await Promise.all([twice, once, newcomer, leaver].map(summaryOf))).toEqual([
    {
      history: ['1 superseded', '2 superseded', '3 deployed'],
      operations: ['install', 'upgrade', 'upgrade'],
      events: [
        'metadata.restored',
        'metadata.restored',
        'ownership.granted',
        ...[1, 2, 3].map((n) => `release.deployed ${n}`),
      ],
    },
    {
      history: ['1 superseded', '2 deployed'],
      operations: ['install', 'upgrade'],
      events: ['metadata.restored', 'ownership.granted', 'release.deployed 1', 'release.deployed 2'],
    },
    { history: ['1 deployed'], operations: ['install'], events: ['ownership.granted', 'release.deployed 1'] },
    {
      history: [],
      operations: ['install', 'uninstall'],
      events: ['ownership.granted', 'ownership.released', 'release.deployed 1', 'release.uninstalled'],
    },
  ]);
});
