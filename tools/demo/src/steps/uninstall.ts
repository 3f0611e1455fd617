import assert from 'node:assert/strict';
import { PersistentVolumeClaims } from '@belay/k8s';
import { NAMESPACE, type DemoStep } from '../demo';
import { check, say } from '../narrator';
import { deployment, record, revisions } from '../shop';

export const uninstall: DemoStep = {
  title: 'Uninstall',
  async run(demo) {
    say('The chart is deleted first. A deletion needs neither chart nor values.');
    await demo.run('kubectl delete configmap web-chart');
    await demo.run('kubectl delete release storefront');
    await check("the workload, Helm's storage and the Ownership record are all gone", async () => {
      assert.equal(await deployment(demo), undefined);
      assert.deepEqual(await revisions(demo), []);
      assert.equal(await record(demo), undefined);
    });
    await check('the claim that was kept is still there', async () => {
      assert(await demo.sandbox.client.get(PersistentVolumeClaims, { namespace: NAMESPACE, name: 'data' }));
    });
  },
};
