import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { API_VERSION, ReleaseSets } from '@belay/api';
import { readHistory } from '@belay/helm';
import { Client, ConfigMaps, Connection } from '@belay/k8s';
import { CHART, NAMESPACE, type Demo, type DemoStep } from './demo';
import { WorkloadRules } from './harness';
import { check, say } from './narrator';

const KEY = { namespace: NAMESPACE, name: 'web' };
const CLUSTERS = { canary: { env: 'prod', ring: 'canary' }, main: { env: 'prod' } };

function releaseSet(tag: string): object {
  const chart = { configMapRef: { name: 'web-chart' } };
  const spec = {
    clusters: { selector: { matchLabels: { env: 'prod' } } },
    template: { spec: { chart, createNamespace: true, values: { image: { tag } } } },
    rollout: { stages: [{ name: 'first', selector: { matchLabels: { ring: 'canary' } } }] },
  };
  return { apiVersion: API_VERSION, kind: ReleaseSets.kind, metadata: KEY, spec };
}

async function assertSet({ sandbox }: Demo, reason: string): Promise<void> {
  const set = await sandbox.client.get(ReleaseSets, KEY);
  assert(set);
  assert.equal(set.status.observedGeneration, set.metadata.generation);
  assert.equal(set.status.conditions.find(({ type }) => type === 'Ready')?.reason, reason);
}

/** The status of each revision in a cluster, oldest first. */
async function revisionsIn(kubeconfig: string): Promise<string[]> {
  const connection = Connection.load({ kubeconfig });
  try {
    return (await readHistory(new Client(connection, { fieldManager: 'demo' }), KEY)).map(({ status }) => status);
  } finally {
    connection.close();
  }
}

export const fleet: DemoStep = {
  title: 'A bad change stops at the canary',
  async run(demo) {
    const { sandbox } = demo;
    say(
      'Two more clusters start. A ReleaseSet selects their kubeconfig Secrets, and names the canary as its first stage.',
    );
    const kubeconfigs: string[] = [];
    for (const [name, labels] of Object.entries(CLUSTERS)) {
      const { plane, workloads } = await sandbox.addCluster({ namespace: NAMESPACE, name, labels });
      // In either cluster, a Deployment with this image would never get ready.
      new WorkloadRules(workloads).fail({
        where: ({ object }) => JSON.stringify(object.spec).includes('nginx:broken'),
      });
      kubeconfigs.push(plane.kubeconfig);
    }
    const revisions = (): Promise<string[][]> => Promise.all(kubeconfigs.map(revisionsIn));
    const binaryData = { 'chart.tgz': await readFile(join(demo.home, CHART), 'base64') };
    await sandbox.client.create(ConfigMaps, { metadata: { namespace: NAMESPACE, name: 'web-chart' }, binaryData });
    await demo.run('kubectl apply -f -', releaseSet('1.0'));
    await check('both clusters have the release', async () => {
      await assertSet(demo, 'RolledOut');
      assert.deepEqual(await revisions(), [['deployed'], ['deployed']]);
    });

    say('The next change names an image that does not start.');
    await demo.run('kubectl apply -f -', releaseSet('broken'));
    await check('the canary has failed, the rollout is halted, and the other cluster is untouched', async () => {
      await assertSet(demo, 'Halted');
      assert.deepEqual(await revisions(), [['deployed', 'failed'], ['deployed']]);
    });
    await demo.run('belay status releaseset/web');
    await demo.run('belay why releaseset/web');

    say('A fix starts the rollout again from the canary.');
    await demo.run('kubectl apply -f -', releaseSet('1.1'));
    await check('both have the fix, and the other cluster never had the bad change', async () => {
      await assertSet(demo, 'RolledOut');
      const [canary, main] = await revisions();
      assert.deepEqual([canary?.at(-1), main], ['deployed', ['superseded', 'deployed']]);
    });
  },
};
