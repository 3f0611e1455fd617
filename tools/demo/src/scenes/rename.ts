import assert from 'node:assert/strict';
import { check, say } from '../narrator';
import { assertReason, deployment, findRelease, manifest, record, revisions } from '../shop';
import type { Scene } from './scene';

export const rename: Scene = {
  title: 'A rename, with no uninstall',
  async play(stage) {
    const before = { deployment: await deployment(stage), revisions: await revisions(stage) };
    say('A second Release, "storefront", names the same Helm release. The two do not fight.');
    await stage.run('kubectl apply -f -', manifest('storefront', before.deployment?.replicas ?? 1));
    await check('it waits in line', () => assertReason(stage, 'storefront', 'OwnershipConflict'));
    await stage.run('belay why storefront');

    await stage.run('kubectl delete release web');
    await check('storefront has taken over', async () => {
      assert.equal(await findRelease(stage, 'web'), undefined);
      assert.equal((await record(stage))?.spec.owner.name, 'storefront');
      await assertReason(stage, 'storefront', 'Deployed');
    });
    await check('the Deployment is the same object, and there is no new revision', async () => {
      assert.deepEqual({ deployment: await deployment(stage), revisions: await revisions(stage) }, before);
    });
  },
};
