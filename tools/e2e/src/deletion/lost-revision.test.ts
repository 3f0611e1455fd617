import { beforeAll, beforeEach, expect, test } from 'vitest';
import { useWorld, type Replica, type TestRelease } from '../harness';
import { claim, damageRevision, giveClaim, uidOf } from '../releases/scene';
import { configMap, deploy, SETTINGS } from './scene';

const world = useWorld({ settings: SETTINGS });
let deployer: Replica;
// No plunger runs, since it would delete a damaged revision at a time of its own choosing.
beforeAll(() => Promise.all(['ownership', 'finalizer'].map((app) => world.startApp(app))));
beforeEach(async () => void (deployer = await world.startApp('deployer')));

const current = claim('current');
const [data, owner, plain] = [claim('data'), configMap('owner'), configMap('plain')];
const objects = [data, owner, plain, current];

const loseStorage = ({ namespace }: TestRelease) =>
  world.kubectl('delete', 'secrets', '-n', namespace, '-l', 'owner=helm');
const loseUpgrade = ({ namespace }: TestRelease) =>
  world.kubectl('delete', 'secret', 'sh.helm.release.v1.web.v2', '-n', namespace);
const damageUpgrade = ({ storage }: TestRelease) => damageRevision(world, storage, 2);

async function deployWithData() {
  const web = await deploy(world, { objects, hooks: ['pre-upgrade'] });
  await giveClaim(world, owner, web.namespace);
  return web;
}

/** No deployer runs meanwhile, since it would store a new revision. Returns which objects are left. */
async function deleteAfter(damage: (release: TestRelease) => Promise<unknown>, web: TestRelease) {
  await deployer.stop();
  await damage(web);
  await web.delete();
  await web.gone();
  const uids = await Promise.all(objects.map((each) => uidOf(world, each, web.namespace)));
  return objects.filter((_, index) => uids[index]);
}

test.for([
  ["Helm's storage is lost", loseStorage],
  ['its revision is deleted', loseUpgrade],
  ['its revision cannot be decoded', damageUpgrade],
])('an uninstall leaves only the data that an unfinished upgrade dropped, though %s', async ([, damage]) => {
  const web = await deployWithData();
  const hook = world.workloads.hold({ namespace: web.namespace, hook: 'pre-upgrade' });
  await web.edit({ values: { objects: [current] } });
  await hook.arrived;
  expect(await deleteAfter(damage, web)).toEqual([data, owner]);
});

test("the record of a finished revision says what to uninstall, data too, though Helm's storage is lost", async () => {
  expect(await deleteAfter(loseStorage, await deployWithData())).toEqual([]);
});
