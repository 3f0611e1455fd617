import assert from 'node:assert/strict';
import { eventually } from '../harness';
import { check, say } from '../narrator';
import { assertReason, deployment, manifest, revisions } from '../shop';
import type { Scene } from './scene';

export const crash: Scene = {
  title: 'A crash in mid-upgrade',
  async play(stage) {
    const before = await deployment(stage);
    say('We ask for 3 replicas, and kill the deployer and its helm while the rollout waits.');
    const rollout = stage.workloads.hold({ kind: 'Deployment' });
    await stage.run('kubectl apply -f -', manifest('web', 3));
    await eventually(async () => (await deployment(stage))?.replicas === 3);
    await stage.sandbox.crash('deployer');
    await check('the revision is left pending-upgrade, where plain Helm would be stuck', async () => {
      assert.equal((await revisions(stage)).at(-1), 'pending-upgrade');
    });

    say(
      "Once the dead replica's Lease has expired, the plunger marks that revision failed, and the upgrade runs again.",
    );
    rollout.release();
    await check('it is deployed, and the Deployment is the same object', async () => {
      await assertReason(stage, 'web', 'Deployed');
      assert.deepEqual((await revisions(stage)).slice(-2), ['failed', 'deployed']);
      assert.deepEqual(await deployment(stage), { uid: before?.uid, replicas: 3 });
    });
  },
};
