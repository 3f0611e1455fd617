import {
  Ownerships,
  Releases,
  UNINSTALL_FINALIZER,
  WAITED_AS_ANNOTATION,
  type Ownership,
  type Release,
} from '@belay/api';
import { addFinalizer, isTerminating, removeFinalizer, withMetadata } from '@belay/k8s';
import {
  describeOwner,
  describeRelease,
  ownsStorage,
  isOutstanding,
  locationOfRecord,
  withSpec,
  type Claim,
} from '@belay/releases';
import { labelOwner, type Cluster } from '@belay/runtime';
import type { Context } from '../context';
import { findObjects } from '../leftovers';

/** Whether it has put the finalizer on. */
export async function protect({ app }: Context, release: Release): Promise<boolean> {
  const { outcome } = await app.client.patch(Releases, release, (live) =>
    isTerminating(live) ? undefined : addFinalizer(live, UNINSTALL_FINALIZER),
  );
  return outcome === 'written';
}

/** A Release that has begun to terminate meanwhile is left to the rules of deletion. */
export async function unprotect({ app }: Context, release: Release): Promise<void> {
  await app.client.patch(Releases, release, (live) =>
    isTerminating(live) ? undefined : removeFinalizer(live, UNINSTALL_FINALIZER),
  );
}

export async function setWaitingMark({ app }: Context, release: Release, isMarked: boolean): Promise<void> {
  await app.client.patch(Releases, release, (live) => {
    const { [WAITED_AS_ANNOTATION]: _, ...others } = live.metadata.annotations ?? {};
    return withMetadata(live, {
      annotations: { ...others, ...(isMarked && { [WAITED_AS_ANNOTATION]: live.metadata.uid }) },
    });
  });
}

export async function letGo({ app, log }: Context, release: Release, reason: string): Promise<void> {
  await app.client.patch(Releases, release, (live) => removeFinalizer(live, UNINSTALL_FINALIZER));
  log.info({ reason }, 'let the Release go');
}

export async function clearIntent({ app }: Pick<Context, 'app'>, record: Ownership): Promise<void> {
  await app.client.patch(Ownerships, record, (live) =>
    live.spec.owner.uid === record.spec.owner.uid ? withSpec(live, { intent: undefined }) : undefined,
  );
}

/** Ours to do rather than the deployer's, so that a suspended heir, or one with a broken chart, takes over too. */
export function stampHeir({ caches, operations, log, nudge }: Context, claim: Claim, record: Ownership): void {
  operations.start({
    record,
    lock: { operation: 'stamp' },
    log,
    work: async () => {
      const visit = await caches.history('live', claim);
      if (!visit.ok) throw new Error(visit.failure.message);
      if (!ownsStorage(claim.ownerHash, visit.history, record)) return undefined;
      await labelOwner(visit.cluster, visit.history, claim);
      const message = `${describeRelease(claim.storage)} now bears the stamp of ${describeOwner(claim.owner)}.`;
      const about = { object: claim.owner, release: record.spec.release };
      return { events: [{ type: 'ownership.granted', ...about, reason: 'Stamped', message }] };
    },
    onEnd: nudge,
  });
}

export async function hasObjectsLeft(cluster: Cluster, record: Ownership): Promise<boolean> {
  const findings = await findObjects(cluster, locationOfRecord(record).storage, record.spec.inventory?.objects ?? []);
  return findings.some(isOutstanding);
}
