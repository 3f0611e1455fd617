import assert from 'node:assert/strict';
import { UNINSTALL_FINALIZER } from '@belay/api';
import { check, say } from '../narrator';
import { assertReason, deployment, findRelease, manifest, revisions } from '../shop';
import { CHART } from '../stage';
import type { Scene } from './scene';

export const install: Scene = {
  title: 'Install',
  async play(stage) {
    say('The chart that "helm create" makes goes into a ConfigMap, and a Release asks for it.');
    await stage.quietly('helm create web');
    await stage.quietly('helm package web');
    await stage.quietly(`kubectl create configmap web-chart --from-file=chart.tgz=${CHART}`);
    await stage.run('kubectl apply -f -', manifest('web', 1));

    await check('Helm has deployed revision 1, and the Deployment is there', async () => {
      await assertReason(stage, 'web', 'Deployed');
      assert.deepEqual(await revisions(stage), ['deployed']);
      assert.equal((await deployment(stage))?.replicas, 1);
    });
    await check('now that something is stored, the Release has its finalizer', async () => {
      assert.deepEqual((await findRelease(stage, 'web'))?.metadata.finalizers, [UNINSTALL_FINALIZER]);
    });
    await stage.run('kubectl get releases');
  },
};
