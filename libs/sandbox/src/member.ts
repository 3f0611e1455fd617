import { readFileSync } from 'node:fs';
import { Secrets, type Client } from '@belay/k8s';
import { startControlPlane, type ControlPlane } from './control-plane/control-plane';
import { startWorkloads, type Workloads } from './workloads/workloads';

/** A further cluster for Belay to deploy to. Nothing of Belay's is installed in it. */
export interface MemberCluster {
  plane: ControlPlane;
  workloads: Workloads;
}

/** The Secret that gets a cluster's kubeconfig, under the key `value`. */
export interface MemberSecret {
  namespace: string;
  name: string;
  labels: Record<string, string>;
}

export async function startMember(
  hub: Client,
  metadata: MemberSecret,
  { dir, signal }: { dir: string; signal?: AbortSignal },
): Promise<MemberCluster & { stop(): Promise<void> }> {
  const plane = await startControlPlane({ dir, signal });
  const workloads = startWorkloads(plane);
  const stop = async (): Promise<void> => {
    await workloads.stop();
    await plane.stop();
  };
  try {
    await hub.create(Secrets, { metadata, data: { value: readFileSync(plane.kubeconfig, 'base64') } }, { signal });
  } catch (error) {
    await stop();
    throw error;
  }
  return { plane, workloads, stop };
}
