import assert from 'node:assert/strict';
import type { DemoStep } from '../demo';
import { check, say } from '../narrator';
import { assertReason, deployment, findRelease, manifest, revisions } from '../shop';

export const upgrade: DemoStep = {
  title: 'One change, one upgrade',
  async run(demo) {
    say('We ask for 2 replicas, hold the rollout back, and edit labels while it waits.');
    const rollout = demo.workloads.hold({ kind: 'Deployment' });
    await demo.run('kubectl apply -f -', manifest('web', 2));
    await check('the status shows revision 2 while helm still waits', async () => {
      assert.equal((await findRelease(demo, 'web'))?.status.revision, 2);
      assert.deepEqual(await revisions(demo), ['deployed', 'pending-upgrade']);
    });
    await demo.run('kubectl label release web team=checkout');
    rollout.release();
    await check('that made exactly one revision', async () => {
      await assertReason(demo, 'web', 'Deployed');
      assert.deepEqual(await revisions(demo), ['superseded', 'deployed']);
    });

    say('Someone rolls back by hand. Belay notices, and puts it right once.');
    await demo.run('helm rollback web 1');
    await check('revision 4 has the 2 replicas back', async () => {
      assert.deepEqual(await revisions(demo), ['superseded', 'superseded', 'superseded', 'deployed']);
      assert.equal((await deployment(demo))?.replicas, 2);
    });
  },
};
