import { LOCAL_CLUSTER, Ownerships, Releases, type Inventory, type Ownership, type OwnershipSpec } from '@belay/api';
import { takeInventory } from '@belay/engine';
import { readHistory, type History } from '@belay/helm';
import { formatKey, type Client, type ObjectRef } from '@belay/k8s';
import {
  asOrphan,
  claimOf,
  fitSpec,
  hasNoRelease,
  hasSameName,
  labelledOwner,
  recordKeyOf,
  recordName,
  toRef,
  withSpec,
  type Claim,
} from '@belay/releases';
import { readObjects } from '@belay/runtime';
import { ifReadable } from '../cluster';
import { counted } from '../terminal/text';
import { changeEach, type DetachStep } from './step';

const BECAUSE = 'belay detach ended the deletion of its owner';

/** A terminating Release goes the moment its finalizer does, so what it leaves is put on record first. */
export const recordOrphans: DetachStep = {
  doing: 'Recording what terminating Releases leave behind',
  async run({ client, tenancy }) {
    const releases = (await client.listIfServed(Releases)) ?? [];
    const terminating = releases.filter((release) => {
      const claim = claimOf(release, tenancy);
      return claim.terminating && claim.hasFinalizer;
    });
    if (terminating.length === 0) return [];
    const records = await client.listIfServed(Ownerships);
    if (!records) {
      return [
        `The Ownership CRD is gone, so what ${counted(terminating.length, 'terminating Release')} left is on no record.`,
      ];
    }
    const orphaned = await changeEach(terminating, (release) => orphan(client, claimOf(release, tenancy), records));
    return orphaned > 0
      ? [`Recorded ${counted(orphaned, 'Helm release')} as orphaned, whose deletion was under way.`]
      : [];
  },
};

async function orphan(client: Client, claim: Claim, records: readonly Ownership[]): Promise<boolean> {
  // The record is found by its owner, because its name depends on a setting which this program may not share with the
  // apps.
  const record = records.find(({ spec }) => isDeletionOpen(spec, claim));
  const history = claim.access.kubeConfig ? undefined : await ifReadable(readHistory(client, claim.storage));
  if (record) {
    const left = await whatIsLeft(client, claim, history, record.spec.inventory);
    const { outcome } = await client.patch(Ownerships, record, (live) =>
      isDeletionOpen(live.spec, claim) ? withSpec(live, asOrphan(live.spec, left, BECAUSE, Date.now())) : undefined,
    );
    return outcome === 'written';
  }

  // Belay rebuilds a lost record from a live Release, and there is about to be none.
  const recordKey = recordKeyOf(claim);
  const isElsewhere = ({ metadata, spec }: Ownership): boolean =>
    (recordKey && metadata.name === recordName(recordKey)) || names(spec, claim);
  if (!recordKey || records.some(isElsewhere) || (history && labelledOwner(history) !== claim.ownerHash)) return false;
  const spec: OwnershipSpec = { ...recordKey, owner: claim.owner, access: claim.access, phase: 'Orphaned' };
  const left = await whatIsLeft(client, claim, history, undefined);
  await client.create(Ownerships, {
    metadata: { name: recordName(recordKey) },
    spec: fitSpec({ ...spec, ...asOrphan(spec, left, BECAUSE, Date.now()) }),
  });
  return true;
}

/** Whether the record names the claim as its owner, or as the previous owner in a hand-over. */
function names({ owner, previousOwner, release }: OwnershipSpec, claim: Claim): boolean {
  const isNamed = [owner, previousOwner].some((ref) => ref && hasSameName(ref, claim.owner));
  return (
    isNamed && formatKey(release) === formatKey(claim.storage) && release.cluster === (claim.cluster ?? release.cluster)
  );
}

/** Whether the claim owns the release, and its deletion has not ended in an uninstall, a hand-over or an orphan. */
function isDeletionOpen(spec: OwnershipSpec, claim: Claim): boolean {
  const isOver = spec.phase === 'Orphaned' || spec.uninstall === 'Done';
  return names(spec, claim) && hasSameName(spec.owner, claim.owner) && !isOver;
}

/** Where Helm's storage cannot be read, as in another cluster, the record's inventory is the best list there is. */
async function whatIsLeft(
  client: Client,
  claim: Claim,
  history: History | undefined,
  known: Inventory | undefined,
): Promise<{ objects: ObjectRef[]; inventory: Inventory | undefined }> {
  if (!history) return { objects: known?.objects.map(toRef) ?? [], inventory: known };
  const cluster = { id: LOCAL_CLUSTER, access: {}, client, storage: client };
  const inventory = await takeInventory(cluster, history, known);
  const findings = await readObjects(cluster, claim.storage, inventory.objects);
  return {
    objects: findings.filter(({ state }) => state !== 'gone' && state !== 'taken').map(({ ref }) => ref),
    inventory: hasNoRelease(history) ? undefined : inventory,
  };
}
