import assert from 'node:assert/strict';
import { check, say } from '../narrator';
import { assertReason, deployment, findRelease, manifest, revisions } from '../shop';
import type { Scene } from './scene';

export const upgrade: Scene = {
  title: 'One change, one upgrade',
  async play(stage) {
    say('We ask for 2 replicas, hold the rollout back, and edit labels while it waits.');
    const rollout = stage.workloads.hold({ kind: 'Deployment' });
    await stage.run('kubectl apply -f -', manifest('web', 2));
    await check('the status shows revision 2 while helm still waits', async () => {
      assert.equal((await findRelease(stage, 'web'))?.status.revision, 2);
      assert.deepEqual(await revisions(stage), ['deployed', 'pending-upgrade']);
    });
    await stage.run('kubectl label release web team=checkout');
    rollout.release();
    await check('that made exactly one revision', async () => {
      await assertReason(stage, 'web', 'Deployed');
      assert.deepEqual(await revisions(stage), ['superseded', 'deployed']);
    });

    say('Someone rolls back by hand. Belay notices, and puts it right once.');
    await stage.run('helm rollback web 1');
    await check('revision 4 has the 2 replicas back', async () => {
      assert.deepEqual(await revisions(stage), ['superseded', 'superseded', 'superseded', 'deployed']);
      assert.equal((await deployment(stage))?.replicas, 2);
    });
  },
};
