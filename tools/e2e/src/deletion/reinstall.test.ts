import { beforeAll, expect, test } from 'vitest';
import { eventually, useWorld, type Replica } from '../harness';
import { claim, giveClaim, uidOf } from '../releases/scene';
import { configMap, declare, deploy, SETTINGS, uninstalled } from './scene';

const world = useWorld({ settings: SETTINGS });
let deployer: Replica;
beforeAll(async () => void ({ deployer } = await world.startApps({ proxy: true })));

const objects = [claim('data'), configMap('owner')];

/** An uninstall has left a claim and the owner of another. A new Release wants both, and cannot store its revision. */
async function interruptedReinstall() {
  const first = await deploy(world, { objects });
  const { namespace } = first;
  await giveClaim(world, objects[1], namespace);
  await first.edit({ values: { objects: [] } });
  await first.deployed(2);
  await first.delete();
  await uninstalled(first);
  const uids = () => Promise.all(objects.map((each) => uidOf(world, each, namespace)));
  const before = await uids();
  expect(before).not.toContain(undefined);

  const outage = deployer.proxy.drop({ verb: 'create', resource: 'secrets' }, { times: Infinity });
  const web = await declare(world, { namespace, objects });
  await outage.arrived;
  return { web, outage, uids, before };
}

test('a Release that is deleted before it has stored a revision leaves the data that an earlier one kept', async () => {
  const { web, outage, uids, before } = await interruptedReinstall();
  await web.delete();
  await uninstalled(web);
  outage.release();
  expect(await uids()).toEqual(before);
});

test('once its revision is stored, it has taken that data back, and its uninstall deletes it', async () => {
  const { web, outage, uids, before } = await interruptedReinstall();
  outage.release();
  expect((await web.deployed(1)).status.kept).toBeUndefined();
  expect(await uids()).toEqual(before);
  await web.delete();
  await uninstalled(web);
  await eventually(async () => expect(await uids()).toEqual([undefined, undefined]));
});
