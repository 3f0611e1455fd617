import {
  COZYSTACK,
  hasHandledRequest,
  isObserved,
  repairProgressOf,
  processedRevision,
  removeStaleMarker,
  REPAIR_FINALIZER,
  SUSPENDED_MARKER,
  suspensionOf,
  objectsToPruneOf,
  type HelmRelease,
} from '@belay/flux';
import { hasFinalizer, isTerminating } from '@belay/k8s';
import { decideEnding, needsHelp } from './ending';
import { isReadable, readiness, rest } from './facts';
import type { Decision, Facts, Marks, Readable } from './facts';
import { awaitHolding, decideHolding } from './holding';
import { decideRepair, isDeletable, notedRevision, stepOf } from './repair';

const resume = (reason: string): Decision => ({ action: 'resume', reason });
const letGo = (reason: string): Decision => ({ action: 'let go', reason });

/**
 * The next step for one HelmRelease. Each step leaves on the object, or in Helm's storage, what the one after it
 * is derived from, so any replica can take the next:
 *
 *     in place:     announce -> amend -> wake -> forget note
 *     by deletion:  suspend -> record -> delete -> resume -> (sweep) -> forget note
 *     if deleted:   (resume) -> (restore revision) -> (restore history) -> finish or orphan
 *
 * Apart from these, `hold` and `let go` keep our finalizer on for as long as Flux could not uninstall.
 */
export function decide(facts: Facts): Decision {
  const { release } = facts;
  const early = decideByMarks(facts);
  if (early) return early;
  if (suspensionOf(release) === 'ours') return decideSuspended(facts);
  if (isTerminating(release)) return decideEnding(facts);
  if (facts.mode !== 'enforce') return decideRepair(facts);
  // Once a revision is deleted, only we know of what it alone listed, until Flux has deployed again.
  if (isSweepOwed(release) && isReadable(facts) && hasRecovered(facts) && !facts.isBelays) return { action: 'sweep' };
  const decision = decideHolding(facts) ?? decideRepair(facts);
  return decision.action === 'rest' ? (awaitHolding(facts) ?? decision) : decision;
}

/**
 * What needs no look at Helm's storage, and so cannot be held up by it. What is ours is cleared away in any mode:
 * a mode that is lowered in mid-repair stops the repair, and strands nothing.
 */
export function decideByMarks(marks: Marks): Decision | undefined {
  const { release, mode, notBefore, now } = marks;
  const isHeld = hasFinalizer(release, REPAIR_FINALIZER);
  // Not even our suspension is lifted, or Flux would uninstall.
  if (marks.isFluxGoing) return isHeld ? letGo("Flux's CRD is being deleted") : rest;
  const suspension = suspensionOf(release);
  if (suspension === 'ours') {
    if (isTerminating(release)) return resume('Flux uninstalls nothing that is suspended');
    if (mode !== 'enforce') return resume(`its mode is now ${mode}`);
    return now < notBefore ? resume('a step of its repair failed') : undefined;
  }
  if (removeStaleMarker(release, SUSPENDED_MARKER)) return { action: 'reap', marker: SUSPENDED_MARKER };
  // Short of enforce, Cozystack's plunger may still be the one in charge.
  if (mode === 'enforce') {
    if (suspension === 'inherited') return resume("Cozystack's flux-plunger left it suspended");
    if (removeStaleMarker(release, COZYSTACK.suspended)) return { action: 'reap', marker: COZYSTACK.suspended };
  }

  if (isTerminating(release)) return isHeld || needsHelp(marks) ? undefined : rest;
  if (mode === 'enforce' && suspension === 'none') return undefined;
  if (isHeld) return letGo(suspension === 'none' ? `its mode is now ${mode}` : 'someone else has suspended it');
  if (repairProgressOf(release) && !isSweepOwed(release))
    return { action: 'forget note', reason: 'its repair was called off' };
  return mode === 'observe' && suspension === 'none' ? undefined : rest;
}

function decideSuspended(facts: Facts): Decision {
  const { release } = facts;
  if (!isReadable(facts)) return resume("Helm's storage cannot be read");
  if (facts.isBelays) return resume('a Release has its storage');
  const revision = notedRevision(facts);
  if (!revision) return resume('its revision is deleted, or someone is at work on it');
  if (!isDeletable(facts, revision)) return resume('its revision need not be deleted');

  // Record first: a crash after the delete must not authorise deleting the revision below.
  const isRecorded = stepOf(release) === 'recorded' && processedRevision(release) === revision.number;
  return { action: isRecorded ? 'delete' : 'record', revision };
}

function isSweepOwed(release: HelmRelease): boolean {
  return repairProgressOf(release) !== undefined && objectsToPruneOf(release).length > 0;
}

/** Flux has looked since it was woken, and what it calls ready is what Helm has stored. */
function hasRecovered({ release, storage }: Readable): boolean {
  const newest = storage.history.at(-1);
  const isReady = readiness(release) === 'True' && isObserved(release) && hasHandledRequest(release);
  return isReady && newest?.status === 'deployed' && newest.number === release.status.history?.[0]?.version;
}
