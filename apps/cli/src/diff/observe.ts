import { Approvals, type Ownership, type Release } from '@belay/api';
import { readHistory, type History } from '@belay/helm';
import { isForbidden, type Key } from '@belay/k8s';
import { claimOf, isOwner, ownsStorage, withoutStaleOwnerLabels, type Claim } from '@belay/releases';
import type { Cluster } from '@belay/runtime';
import { ifReadable } from '../cluster';
import { inClusterOf, readRecord, type UserAccess } from '../read/stored';

/** What is stored of a Release's Helm release, as far as the user may read it. */
export interface Stored {
  cluster: Cluster;
  claim: Claim;
  record: Ownership | undefined;
  history: History;
  /** Where that is, if Flux keeps it apart from the objects. */
  storedAt?: Required<Key>;
  /** Whether what Helm has stored is the Release's to upgrade. */
  isOwn: boolean;
  approvedPlan: string | undefined;
  warnings: string[];
}

/** Runs `work` with the Release's cluster, and what is stored in its target namespace. */
export async function withStored<T>(
  access: UserAccess,
  release: Release,
  work: (stored: Stored) => Promise<T>,
): Promise<T> {
  const stored = await observe(access, release);
  try {
    return await work(stored);
  } finally {
    if (stored.claim.access.kubeConfig) stored.cluster.client.connection.close();
  }
}

async function observe(access: UserAccess, release: Release): Promise<Stored> {
  const { client, tenancy } = access;
  const declared = claimOf(release, tenancy);
  const found = await inClusterOf(access, declared, async (cluster) => ({
    cluster,
    history: await readHistory(cluster.storage, declared.storage),
  }));
  if (!found.ok) throw new Error(found.failure.message);

  const { cluster } = found;
  const claim = { ...declared, cluster: cluster.id };
  const warnings: string[] = [];
  const record = await readRecord(client, claim).catch((error: unknown) => {
    if (!isForbidden(error)) throw error;
    warnings.push(
      "You may not read Ownership records, so this goes by Helm's storage alone. It may miss objects that are still to be pruned, and another Release that owns this one.",
    );
    return undefined;
  });
  const history = withoutStaleOwnerLabels(found.history, record);
  const approval =
    release.spec.approval === 'Automatic' ? undefined : await ifReadable(client.get(Approvals, release.metadata));
  const isOwn = isOwner(record, claim) || ownsStorage(claim.ownerHash, history, record);
  return { cluster, claim, record, history, isOwn, approvedPlan: approval?.spec.plan, warnings };
}
