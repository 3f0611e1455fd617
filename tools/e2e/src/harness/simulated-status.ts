import { Releases, type Release } from '@belay/api';
import type { Client } from '@belay/k8s';
import { statusFor, type StatusUpdate } from '@belay/releases';

export type SimulatedState = 'healthy' | 'scaling' | 'failed' | 'unreachable';

/** Writes the status that the deployer would, for a Release whose cluster does not exist. Each generation is a revision. */
export async function simulateStatus(client: Client, release: Release, state: SimulatedState): Promise<void> {
  const revision = release.metadata.generation ?? 0;
  const health = { revision, revisionUid: `revision-${revision}` };
  const deployed = { state: 'ready', reason: 'Deployed', message: 'It is deployed.', revision, health } as const;
  const updates: Record<SimulatedState, StatusUpdate> = {
    healthy: { ...deployed, healthy: { status: 'True', reason: 'Healthy', message: 'It is healthy.' } },
    scaling: { ...deployed, healthy: { status: 'Unknown', reason: 'Progressing', message: 'It is scaling up.' } },
    failed: { state: 'retrying', reason: 'UpgradeFailed', message: 'It broke.', cause: { type: 'WorkloadFailed' } },
    unreachable: {
      state: 'retrying',
      reason: 'ClusterUnreachable',
      message: 'It does not answer.',
      cause: { type: 'ClusterUnreachable' },
    },
  };
  await client.patchStatus(Releases, release, (live) =>
    live.metadata.generation === revision
      ? { ...live, status: statusFor(live, updates[state], Date.now()) }
      : undefined,
  );
}
