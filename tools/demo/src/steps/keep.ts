import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PersistentVolumeClaims } from '@belay/k8s';
import { CHART, NAMESPACE, type Demo, type DemoStep } from '../demo';
import { check, say } from '../narrator';
import { assertReason, findRelease } from '../shop';

const DATA = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace: NAMESPACE, name: 'data' };

const TEMPLATE = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: data }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
`;

export const keep: DemoStep = {
  title: 'An upgrade that loses no data',
  async run(demo) {
    const template = join(demo.home, 'web/templates/claim.yaml');
    const findClaim = async (): Promise<{ uid: string; deletionTimestamp?: string } | undefined> =>
      (await demo.sandbox.client.get(PersistentVolumeClaims, DATA))?.metadata;

    say('The chart gets a volume claim.');
    writeFileSync(template, TEMPLATE);
    await storeChart(demo);
    await check('the claim is deployed', async () => {
      assert(await findClaim());
      await assertReason(demo, 'web', 'Deployed');
    });
    const uid = (await findClaim())?.uid;

    say('The next chart drops it. Plain Helm would delete the claim, and the data with it.');
    rmSync(template);
    await storeChart(demo);
    await check('the upgrade is done, the claim is kept, and the status lists it', async () => {
      await assertReason(demo, 'web', 'Deployed');
      assert.deepEqual((await findRelease(demo, 'web'))?.status.kept, [DATA]);
      const claim = await findClaim();
      assert.deepEqual([claim?.uid, claim?.deletionTimestamp], [uid, undefined]);
    });
    await demo.run('belay why web');
  },
};

async function storeChart(demo: Demo): Promise<void> {
  await demo.quietly('helm package web');
  const create = `kubectl create configmap web-chart --from-file=chart.tgz=${CHART} --dry-run=client --output=json`;
  await demo.quietly('kubectl replace -f -', JSON.parse(await demo.quietly(create)) as object);
}
