import assert from 'node:assert/strict';
import type { DemoStep } from '../demo';
import { eventually } from '../harness';
import { check, say } from '../narrator';
import { assertReason, deployment, manifest, revisions } from '../shop';

export const crash: DemoStep = {
  title: 'A crash in mid-upgrade',
  async run(demo) {
    const before = await deployment(demo);
    say('We ask for 3 replicas, and kill the deployer and its helm while the rollout waits.');
    const rollout = demo.workloads.hold({ kind: 'Deployment' });
    await demo.run('kubectl apply -f -', manifest('web', 3));
    await eventually(async () => (await deployment(demo))?.replicas === 3);
    await demo.sandbox.crash('deployer');
    await check('the revision is left pending-upgrade, where plain Helm would be stuck', async () => {
      assert.equal((await revisions(demo)).at(-1), 'pending-upgrade');
    });

    say(
      "Once the dead replica's Lease has expired, the plunger marks that revision failed, and the upgrade runs again.",
    );
    rollout.release();
    await check('it is deployed, and the Deployment is the same object', async () => {
      await assertReason(demo, 'web', 'Deployed');
      assert.deepEqual((await revisions(demo)).slice(-2), ['failed', 'deployed']);
      assert.deepEqual(await deployment(demo), { uid: before?.uid, replicas: 3 });
    });
  },
};
