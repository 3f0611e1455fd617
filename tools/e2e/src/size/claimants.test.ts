import { expect, test } from 'vitest';
import { TestRelease, useWorld } from '../harness';
import { createWeb } from '../releases/scene';

// Periodic reconciles would make the counts depend on the machine's speed.
const world = useWorld({ settings: { BELAY_RECHECK: '1h' } });

async function reconciles(apps) {
  const texts = await Promise.all(Object.values(apps).map((app) => app.metrics()));
  const samples = texts.flatMap((text) => [...text.matchAll(/^belay_reconcile_total\{.*\} (\d+)$/gm)]);
  return samples.reduce((sum, [, count]) => sum + Number(count), 0);
}

test('a claimant that joins or leaves a long queue costs the others nothing, unless it is at the front', async () => {
  const apps = await world.startApps();
  const owner = await createWeb(world);
  const { chart } = (await owner.deployed(1)).spec;
  const { namespace } = owner;
  const join = async (index) => {
    const name = `waiter-${String(index).padStart(2, '0')}`;
    const waiter = await TestRelease.create(world, { namespace, name }, { chart, releaseName: 'web' });
    await waiter.reaches('OwnershipConflict');
    return waiter;
  };
  const queue = [];
  const costOf = async (count) => {
    const before = await reconciles(apps);
    for (let left = count; left > 0; left--) queue.push(await join(queue.length));
    return (await reconciles(apps)) - before;
  };
  const [first, , last] = [await costOf(10), await costOf(20), await costOf(10)];
  expect(last).toBeLessThan(first * 1.5);
  await queue[9].reaches('OwnershipConflict', 'number 10 in line');
  await queue[10].reaches('OwnershipConflict', 'behind at least 10 others in line');

  const statusWrites = () => world.writes({ user: 'belay-deployer', resource: 'releases' }).map(({ name }) => name);
  const before = statusWrites().length;
  await queue[0].delete();
  await queue[1].reaches('OwnershipConflict', 'next in line');
  await queue[10].reaches('OwnershipConflict', 'number 10 in line');
  expect(
    statusWrites()
      .slice(before)
      .filter((name) => name > queue[10].name),
  ).toEqual([]);

  await owner.delete();
  await queue[1].deployed(1);
  await queue[39].reaches('OwnershipConflict', `owned by Release ${namespace}/${queue[1].name}`);
});
