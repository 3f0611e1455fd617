import assert from 'node:assert/strict';
import { PersistentVolumeClaims } from '@belay/k8s';
import { check, say } from '../narrator';
import { deployment, record, revisions } from '../shop';
import { NAMESPACE } from '../stage';
import type { Scene } from './scene';

export const uninstall: Scene = {
  title: 'Uninstall',
  async play(stage) {
    say('The chart is deleted first. A deletion needs neither chart nor values.');
    await stage.run('kubectl delete configmap web-chart');
    await stage.run('kubectl delete release storefront');
    await check("the workload, Helm's storage and the Ownership record are all gone", async () => {
      assert.equal(await deployment(stage), undefined);
      assert.deepEqual(await revisions(stage), []);
      assert.equal(await record(stage), undefined);
    });
    await check('the claim that was kept is still there', async () => {
      assert(await stage.sandbox.client.get(PersistentVolumeClaims, { namespace: NAMESPACE, name: 'data' }));
    });
  },
};
