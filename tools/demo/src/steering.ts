import assert from 'node:assert/strict';
import type { Demo, DemoStep } from './demo';
import { check, say } from './narrator';
import { assertReason, deployment, findRelease, newestRevision } from './shop';

function patch(spec: object): string {
  return `kubectl patch release web --type=merge --patch=${JSON.stringify({ spec })}`;
}

async function replicas(demo: Demo): Promise<number> {
  return (await deployment(demo))?.replicas ?? 0;
}

export const review: DemoStep = {
  title: 'A diff, and an approval',
  async run(demo) {
    const [before, { number }] = [await replicas(demo), await newestRevision(demo)];
    say('From now on an upgrade needs an approval. We ask for 5 replicas.');
    await demo.run(patch({ approval: 'Manual', values: { replicaCount: 5 } }));
    await check('the upgrade waits, and nothing has changed', async () => {
      await assertReason(demo, 'web', 'AwaitingApproval');
      assert.deepEqual([await replicas(demo), (await newestRevision(demo)).number], [before, number]);
    });

    const diff = await demo.run('belay diff web');
    await check('the diff shows the field that changes', () =>
      assert(diff.includes(`-replicas: ${before}\n+replicas: 5`)),
    );
    await demo.run(`belay approve web --plan=${(await findRelease(demo, 'web'))?.status.plan?.id} --wait`);
    await check('one revision has brought the 5 replicas', async () => {
      assert.deepEqual([await replicas(demo), (await newestRevision(demo)).number], [5, number + 1]);
    });
  },
};

export const incident: DemoStep = {
  title: 'A rollback that stays',
  async run(demo) {
    say('That change was a mistake. Unlike helm rollback, this one is not undone.');
    await demo.run('belay rollback web --wait');
    await check('the 2 replicas are back, though the Release asks for 5', async () => {
      await assertReason(demo, 'web', 'RolledBack');
      assert.equal(await replicas(demo), 2);
    });
    await demo.run('belay history web');

    const rollback = await newestRevision(demo);
    say('Correcting the Release ends the rollback.');
    await demo.run(patch({ approval: 'Automatic', values: { replicaCount: 2 } }));
    await check('it asks for what is deployed, so there is no further revision', async () => {
      await assertReason(demo, 'web', 'Deployed');
      assert.deepEqual(await newestRevision(demo), rollback);
    });
  },
};
