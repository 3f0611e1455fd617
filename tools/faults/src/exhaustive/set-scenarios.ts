import { readFileSync } from 'node:fs';
import { createNamespace } from '@belay/sandbox';
import { addCluster, CANARY, CANARY_STAGE, PROD, testChart, TestSet } from '../harness';
import type { Scenario, ScenarioContext } from './scenario';

/** A ReleaseSet that has been rolled out to the local cluster, which is its canary, and then to the remote one. */
async function rolledOut({ world, observer, remote, namespace, foreign }: ScenarioContext): Promise<TestSet> {
  if (!remote) throw new Error('The remote cluster has not been started.');
  observer.remoteRuns.add(namespace);
  await createNamespace(remote.cluster.client, namespace);
  await addCluster(world, namespace, CANARY_STAGE.name, CANARY, world.kubeconfigText);
  await addCluster(world, namespace, 'edge', PROD, readFileSync(remote.proxy.kubeconfig, 'utf8'));
  const chart = await world.publish(await testChart());
  // The checker tells Helm releases apart by namespace and name alone.
  const template = { chart, releaseName: 'web-${cluster.name}', values: { v: 1 } };
  // With room for both clusters, only its stage holds the second one back.
  const rollout = { stages: [CANARY_STAGE], maxUnavailable: 2 };
  const set = await TestSet.create(world, namespace, template, { rollout });
  await set.reaches('RolledOut');
  const { labels, annotations } = foreign;
  await set.member('edge').patch({ metadata: { labels, annotations } });
  return set;
}

export const setChange: Scenario = async (context) => {
  const set = await rolledOut(context);
  return () => set.editTemplate({ values: { v: 2 } });
};

export const setDeletion: Scenario = async (context) => {
  const set = await rolledOut(context);
  return () => set.delete();
};
