import assert from 'node:assert/strict';
import { UNINSTALL_FINALIZER } from '@belay/api';
import { CHART, type DemoStep } from '../demo';
import { check, say } from '../narrator';
import { assertReason, deployment, findRelease, manifest, revisions } from '../shop';

export const install: DemoStep = {
  title: 'Install',
  async run(demo) {
    say('The chart that "helm create" makes goes into a ConfigMap, and a Release asks for it.');
    await demo.quietly('helm create web');
    await demo.quietly('helm package web');
    await demo.quietly(`kubectl create configmap web-chart --from-file=chart.tgz=${CHART}`);
    await demo.run('kubectl apply -f -', manifest('web', 1));

    await check('Helm has deployed revision 1, and the Deployment is there', async () => {
      await assertReason(demo, 'web', 'Deployed');
      assert.deepEqual(await revisions(demo), ['deployed']);
      assert.equal((await deployment(demo))?.replicas, 1);
    });
    await check('now that something is stored, the Release has its finalizer', async () => {
      assert.deepEqual((await findRelease(demo, 'web'))?.metadata.finalizers, [UNINSTALL_FINALIZER]);
    });
    await demo.run('kubectl get releases');
  },
};
