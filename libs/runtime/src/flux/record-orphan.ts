import { Ownerships, type Inventory, type OwnershipSpec } from '@belay/api';
import type { App } from '@belay/controller';
import { takeInventory } from '@belay/engine';
import { distinctObjects, type History } from '@belay/helm';
import type { Log, ObjectRef } from '@belay/k8s';
import {
  describeOrphan,
  fitSpec,
  hasNoRelease,
  hasSameName,
  recordName,
  releaseIdOf,
  toRef,
  toTimestamp,
  withSpec,
  type FluxClaim,
  type InventoryItem,
  type RecordKey,
} from '@belay/releases';
import type { Cluster } from '../clusters';
import { readObjects } from '../inventory';

export interface Orphan {
  /** One that was admitted. Without a cluster there is nothing to put a record under, and only the event tells. */
  claim: FluxClaim;
  /** Absent if the cluster cannot be used. Then everything that is `known` counts as left. */
  stored?: { cluster: Cluster; history: History };
  /** Objects that Helm's storage may not list, such as those in Flux's inventory. */
  known: readonly InventoryItem[];
  because: string;
  /** `belay migrate` is moving the release, so no event tells of it. */
  isMoving?: boolean;
}

/**
 * Records what a HelmRelease leaves behind, publishes `release.orphaned`, and touches none of it. It can be
 * repeated, and run by two replicas at once. It throws if the record changed under it: try again.
 */
export async function recordOrphan(
  app: App,
  orphan: Orphan,
  log: Log,
): Promise<'recorded' | 'nothing left' | 'owned by another'> {
  const { claim, stored, because } = orphan;
  const { leftovers, inventory } = await whatIsLeft(orphan);
  if (stored && hasNoRelease(stored.history) && leftovers.length === 0) return 'nothing left';

  const release = releaseIdOf({ ...claim, cluster: stored?.cluster.id ?? claim.cluster });
  if (release) {
    const recordKey = { release, ...(claim.scope && { scope: claim.scope }) };
    const orphaned = { at: toTimestamp(app.clock.now()), because };
    const outcome = await write(app, recordKey, {
      owner: claim.owner,
      access: claim.access,
      targetNamespace: claim.target.namespace === claim.storage.namespace ? undefined : claim.target.namespace,
      orphaned,
      leftovers,
      inventory,
    });
    if (outcome !== 'written') return outcome;
  }
  if (orphan.isMoving) return 'recorded';
  const message = describeOrphan(claim.storage, because, leftovers);
  app.events.publish({ type: 'release.orphaned', object: claim.owner, release, reason: 'Orphaned', message }, log);
  return 'recorded';
}

async function whatIsLeft({
  claim,
  stored,
  known,
}: Orphan): Promise<{ leftovers: ObjectRef[]; inventory?: Inventory }> {
  const before = { everDeployed: true, objects: [...known] };
  // The inventory tells an adopter that there may be a history to copy, so it stays unless storage is seen empty.
  if (!stored) return { leftovers: distinctObjects(known.map(toRef)), inventory: before };
  const { cluster, history } = stored;
  const inventory = await takeInventory(cluster, history, before, claim.target.namespace);
  const states = await readObjects(cluster, claim.target, inventory.objects);
  const leftovers = states.filter(({ state }) => state !== 'gone' && state !== 'taken').map(({ ref }) => ref);
  return { leftovers, inventory: hasNoRelease(history) ? undefined : inventory };
}

type Ending = Pick<OwnershipSpec, 'owner' | 'access' | 'targetNamespace' | 'orphaned' | 'inventory'> & {
  leftovers: ObjectRef[];
};

async function write(
  { client }: App,
  recordKey: RecordKey,
  ending: Ending,
): Promise<'written' | 'recorded' | 'owned by another'> {
  const name = recordName(recordKey);
  const record = await client.get(Ownerships, { name });
  if (!record) {
    await client.create(Ownerships, {
      metadata: { name },
      spec: fitSpec({ ...recordKey, ...ending, phase: 'Orphaned' }),
    });
    return 'written';
  }
  const isRecorded = ({ phase, owner }: OwnershipSpec): boolean =>
    phase === 'Orphaned' && owner.uid === ending.owner.uid;
  const isOpen = ({ phase, owner, lock }: OwnershipSpec): boolean =>
    phase === 'Orphaned' || (hasSameName(owner, ending.owner) && !lock);
  const written = await client.patch(Ownerships, record, (live) => {
    if (isRecorded(live.spec) || !isOpen(live.spec)) return undefined;
    const leftovers = distinctObjects([...(live.spec.leftovers ?? []), ...ending.leftovers]);
    return withSpec(live, { ...ending, phase: 'Orphaned', leftovers });
  });
  if (written.outcome === 'gone') throw new Error(`Ownership ${name} was deleted while an orphan was being recorded`);
  if (written.outcome === 'written') return 'written';
  return isRecorded(written.object.spec) ? 'recorded' : 'owned by another';
}
