import assert from 'node:assert/strict';
import type { DemoStep } from '../demo';
import { check, say } from '../narrator';
import { assertReason, deployment, findRelease, manifest, record, revisions } from '../shop';

export const rename: DemoStep = {
  title: 'A rename, with no uninstall',
  async run(demo) {
    const before = { deployment: await deployment(demo), revisions: await revisions(demo) };
    say('A second Release, "storefront", names the same Helm release. The two do not fight.');
    await demo.run('kubectl apply -f -', manifest('storefront', before.deployment?.replicas ?? 1));
    await check('it waits in the queue', () => assertReason(demo, 'storefront', 'OwnershipConflict'));
    await demo.run('belay why storefront');

    await demo.run('kubectl delete release web');
    await check('storefront has taken over', async () => {
      assert.equal(await findRelease(demo, 'web'), undefined);
      assert.equal((await record(demo))?.spec.owner.name, 'storefront');
      await assertReason(demo, 'storefront', 'Deployed');
    });
    await check('the Deployment is the same object, and there is no new revision', async () => {
      assert.deepEqual({ deployment: await deployment(demo), revisions: await revisions(demo) }, before);
    });
  },
};
