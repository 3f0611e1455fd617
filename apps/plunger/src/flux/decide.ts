import {
  COZYSTACK,
  hasHandledRequest,
  isObserved,
  objectsToPruneOf,
  processedRevision,
  removeStaleMarker,
  REPAIR_FINALIZER,
  repairProgressOf,
  SUSPENDED_MARKER,
  suspensionOf,
  type HelmRelease,
} from '@belay/flux';
import { hasFinalizer, isTerminating } from '@belay/k8s';
import {
  isReadable,
  noAction,
  readiness,
  type Decision,
  type Facts,
  type HelmReleaseFacts,
  type ReadableFacts,
} from './facts';
import { decideDeletion, needsHelp } from './rules/deletion';
import { awaitFirstInstall, decideFinalizer } from './rules/finalizer';
import { decideRepair, isDeletable, revisionUnderRepair, stepOf } from './rules/repair';

const resume = (reason: string): Decision => ({ action: 'resume', reason });
const removeFinalizer = (reason: string): Decision => ({ action: 'remove finalizer', reason });

/**
 * The next step for one HelmRelease. Each step stores, on the object or in Helm's storage, what the next is derived
 * from, so any replica can go on:
 *
 *     amending:     begin amending -> amend -> request reconcile -> clear progress
 *     deleting:     suspend -> record -> delete -> resume -> prune or clear progress
 *     terminating:  (resume) -> (restore revision) -> (restore history) -> finish or orphan
 *
 * Apart from these, our finalizer is kept on for as long as Flux could not uninstall the release.
 */
export function decide(facts: Facts): Decision {
  const { release } = facts;
  const early = decideWithoutStorage(facts);
  if (early) return early;
  if (suspensionOf(release) === 'ours') return decideSuspended(facts);
  if (isTerminating(release)) return decideDeletion(facts);
  if (facts.mode !== 'enforce') return decideRepair(facts);
  // Once a revision is deleted, only we know of what it alone listed, until Flux has deployed again.
  if (isPrunePending(release) && isReadable(facts) && hasRecovered(facts) && !facts.isOwnedByRelease)
    return { action: 'prune' };
  const decision = decideFinalizer(facts) ?? decideRepair(facts);
  return decision.action === 'none' ? (awaitFirstInstall(facts) ?? decision) : decision;
}

/**
 * The steps that need no read of Helm's storage, so an unreachable cluster cannot hold them up. Our suspension,
 * marker and finalizer are removed in any mode: lowering the mode stops a repair, and leaves none of them behind.
 */
export function decideWithoutStorage(facts: HelmReleaseFacts): Decision | undefined {
  const { release, mode, notBefore, now } = facts;
  const hasOurFinalizer = hasFinalizer(release, REPAIR_FINALIZER);
  // While Flux's CRD is being deleted not even our suspension is lifted, because Flux would then uninstall.
  if (facts.isCrdTerminating) return hasOurFinalizer ? removeFinalizer("Flux's CRD is being deleted") : noAction;
  const suspension = suspensionOf(release);
  if (suspension === 'ours') {
    if (isTerminating(release)) return resume('Flux uninstalls nothing that is suspended');
    if (mode !== 'enforce') return resume(`its mode is now ${mode}`);
    return now < notBefore ? resume('a step of its repair failed') : undefined;
  }
  if (removeStaleMarker(release, SUSPENDED_MARKER)) return { action: 'remove marker', marker: SUSPENDED_MARKER };
  // In a lower mode, Cozystack's plunger may still be the one in charge.
  if (mode === 'enforce') {
    if (suspension === 'inherited') return resume("Cozystack's flux-plunger left it suspended");
    if (removeStaleMarker(release, COZYSTACK.suspended))
      return { action: 'remove marker', marker: COZYSTACK.suspended };
  }

  if (isTerminating(release)) return hasOurFinalizer || needsHelp(facts) ? undefined : noAction;
  if (mode === 'enforce' && suspension === 'none') return undefined;
  if (hasOurFinalizer)
    return removeFinalizer(suspension === 'none' ? `its mode is now ${mode}` : 'someone else has suspended it');
  if (repairProgressOf(release) && !isPrunePending(release))
    return { action: 'clear progress', reason: 'its repair was called off' };
  return mode === 'observe' && suspension === 'none' ? undefined : noAction;
}

function decideSuspended(facts: Facts): Decision {
  const { release } = facts;
  if (!isReadable(facts)) return resume("Helm's storage cannot be read");
  if (facts.isOwnedByRelease) return resume('a Release has its storage');
  const revision = revisionUnderRepair(facts);
  if (!revision) return resume('its revision is deleted, or someone has written it since');
  if (!isDeletable(facts, revision)) return resume('its revision need not be deleted');

  // Record first: a crash after the delete must not authorise deleting the revision below.
  const isRecorded = stepOf(release) === 'recorded' && processedRevision(release) === revision.number;
  return { action: isRecorded ? 'delete' : 'record', revision };
}

function isPrunePending(release: HelmRelease): boolean {
  return repairProgressOf(release) !== undefined && objectsToPruneOf(release).length > 0;
}

/** Flux has reconciled since our request, and the revision that it calls ready is the newest that Helm has stored. */
function hasRecovered({ release, storage }: ReadableFacts): boolean {
  const newest = storage.history.at(-1);
  const isReady = readiness(release) === 'True' && isObserved(release) && hasHandledRequest(release);
  return isReady && newest?.status === 'deployed' && newest.number === release.status.history?.[0]?.version;
}
