import type { ReleaseId } from '@belay/api';
import type { RepairProgress } from '@belay/flux';
import type { Revision } from '@belay/helm';
import type { FluxClaim } from '@belay/releases';
import type { Cluster } from '@belay/runtime';
import { isReadable, type Readable } from '../facts';
import type { Observation } from '../observe';

/** An observation in which Helm's storage could be read, as every step that touches it needs. */
export interface Scene {
  facts: Readable;
  claim: FluxClaim;
  cluster: Cluster;
  id: ReleaseId;
}

export function sceneOf({ facts, claim, cluster }: Observation): Scene {
  if (!isReadable(facts) || !claim || !cluster) throw new Error("a step was decided on without Helm's storage");
  return { facts, claim, cluster, id: { cluster: cluster.id, ...claim.storage } };
}

export function noteOn(
  { cluster }: Scene,
  step: RepairProgress['step'],
  { number, resourceVersion }: Revision,
): RepairProgress {
  return { step, revision: number, version: resourceVersion, cluster: cluster.id };
}
