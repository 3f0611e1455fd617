import { RETRY_ANNOTATION, STORAGE_LABEL, type Lock, type Ownership, type PinnedChart, type Release } from '@belay/api';
import type { History } from '@belay/helm';
import {
  attemptsOf,
  explainDenial,
  hash,
  holdsStorage,
  isDeployedTwice,
  hasSameName,
  isMadeByBelay,
  isOwner,
  hasNoRelease,
  isWaiting,
  queueFor,
  mayRebind,
  newestNumber,
  policyOfOwner,
  reachedDeployed,
  storageOwnership,
  unfinishedByLabel,
} from '@belay/releases';
import type { Facts, Inputs, Observed } from './facts';
import { optionalValuesLabels, optionalValuesOf } from './inputs/labels';
import { mustHoldOff, rollbackFor, syncOf, unrecordedRollback, type RollBack } from './remediation';
import * as say from './sayings';
import type { Saying } from './sayings';

export interface Deploy {
  action: 'deploy';
  mode: 'install' | 'upgrade';
  revision: number;
  inputs: Inputs;
}

export interface RunTests {
  action: 'test';
  revision: number;
  digest: string;
}

export type Decision =
  | Deploy
  | RollBack
  | RunTests
  /** Compares the live objects with the newest revision. It writes nothing, and needs no lock. */
  | { action: 'inspect' }
  | { action: 'correct' }
  /** Brings the record, or the owner stamp, up to date with what Helm has stored. Runs no helm. */
  | { action: 'settle'; reason: string }
  | { action: 'report'; saying: Saying };

const report = (saying: Saying): Decision => ({ action: 'report', saying });

export function decide(facts: Facts): Decision {
  if (facts.barrier) return report(say.barred(facts.barrier, facts.claim));
  const { release, claim, record, history, lock, wanted, missingPermission } = facts;
  const sync = syncOf(facts);
  const isSynced = sync === 'in sync';

  if (missingPermission) return report(say.denied(explainDenial(claim.access.user, missingPermission, facts.release)));
  if (facts.fluxOwner) return report(say.yields(claim, facts.fluxOwner));
  if (facts.fluxOrphan && !claim.adopt) return report(say.notAdopted(claim, facts.fluxOrphan));
  if (!record || !isOwner(record, claim) || record.spec.phase !== 'Owned') return report(asClaimant(facts, isSynced));

  const holds = holdsStorage(claim.ownerHash, history, record);
  if (lock) return report(isSynced && holds && isBookkeeping(lock) ? say.deployed(facts) : say.running(facts, lock));

  const standing = holds ? undefined : storageOwnership(claim, history, facts.claims);
  if (standing === 'closed' || standing === 'taken') return report(say.notOurs(claim, standing));
  if (release.spec.suspend) return report(isSynced && holds ? say.deployed(facts) : say.suspended());

  if (facts.fluxOrphan)
    return { action: 'settle', reason: 'it adopts a release whose history is in another namespace' };
  if (sync !== 'behind' && !holds) return { action: 'settle', reason: 'it adopts a release that needs no change' };
  const lag = holds ? recordLag(facts, record, isSynced) : undefined;
  if (lag) return { action: 'settle', reason: lag };
  if (isSynced) return whileInSync(facts);

  const newest = history.at(-1);
  const unfinished = unfinishedByLabel(history);
  if (unfinished) return report(say.unfinished(facts, record, unfinished));
  // An upgrade now would leave the older one deployed, and its repair would ask for a second.
  if (isDeployedTwice(history)) return report(say.deployedTwice(claim));

  // Whatever the inputs are by now: newer ones may never get as far as replacing the failed revision.
  const rollback = record.spec.attempts && rollbackFor(facts, record.spec.attempts);
  if (rollback) return rollback;
  const { digest } = wanted;
  const attempts = digest && attemptsOf(record.spec.attempts, attemptKey(release, digest));
  if (attempts && mustHoldOff(facts, attempts)) return report(say.failed(facts, attempts));
  if (sync === 'untested' && newest && digest) return { action: 'test', revision: newest.number, digest };

  // Before the inputs, which a dependency may be about to provide.
  if (facts.dependencies?.unmet.length) return report(say.awaitingDependencies(facts.dependencies));
  if (!wanted.inputs) return report(say.noInputs(wanted));
  return { action: 'deploy', mode: modeFor(history), revision: newestNumber(history) + 1, inputs: wanted.inputs };
}

/** A correction leaves nothing marked as drifted, so there is at most one in each interval. */
function whileInSync(facts: Observed): Decision {
  const { release, drift, now } = facts;
  const { mode } = release.spec.driftDetection;
  if (mode === 'disabled') return report(say.deployed(facts));
  if (!drift || now >= drift.nextAt) return { action: 'inspect' };
  if (mode === 'enabled' && drift.deviations.some(({ state }) => state === 'drifted')) return { action: 'correct' };
  return report({ ...say.deployed(facts), restsUntil: drift.nextAt });
}

/** Not the owner on record. Nothing here is final: every one of these is looked at again. */
function asClaimant(facts: Observed, isSynced: boolean): Saying {
  const { claim, record, history, claims, ineligible } = facts;
  if (record && record.spec.phase !== 'Orphaned' && !hasSameName(record.spec.owner, claim.owner)) {
    const line = queueFor(record.spec, claims).filter(
      (other) => isWaiting(other) && !hasSameName(other.owner, record.spec.owner) && !ineligible.has(other.owner.uid),
    );
    // While the source is down, the status remembers the name.
    const chart = facts.wanted.inputs?.chart.name ?? claim.chart.actual;
    const mustAdopt = policyOfOwner(record, claims) === 'Orphan' && !claim.adopt && !claim.existing?.sameInputs;
    return say.conflict(record, line.indexOf(claim) + 1, chart, mustAdopt);
  }
  if (record?.spec.targetNamespace && !hasNoRelease(history)) return say.keptApart(claim, record.spec.targetNamespace);
  const standing = storageOwnership(claim, history, claims);
  if (standing === 'closed' || standing === 'taken') return say.notOurs(claim, standing, record);
  const isChartAwaited = !mayRebind(claim, record, history);
  if (isChartAwaited && facts.wanted.problem) return say.noInputs(facts.wanted);
  // A lost or restored record is about to be put right, and nothing is wrong with the workload.
  return standing === 'incumbent' && isSynced ? { ...say.deployed(facts), until: 'recheck' } : say.awaitingGrant(claim);
}

/** What the record does not know yet, after a crash, a person's helm run, or a change that needed none. */
function recordLag(facts: Observed, record: Ownership, isSynced: boolean): string | undefined {
  const { history, wanted } = facts;
  const { spec } = record;
  if (spec.lock) return 'a replica died with the lock';
  if (unrecordedRollback(record, history)) return 'the rollback is not on record';
  if (spec.inventory?.revision !== newestNumber(history)) return 'the inventory does not cover the newest revision';
  if (isSynced && spec.attempts) return 'the failed attempts are moot';
  if (isSynced && outdatedLabels(facts)) return 'its values have come from other sources since it was deployed';
  const pin = pinFor(history, wanted.inputs);
  if (pin && (pin.source !== spec.chart?.source || pin.digest !== spec.chart.digest))
    return 'the chart is not on record';
  return undefined;
}

/** The labels that a revision in sync must get: values can move to or from an optional source with no upgrade. */
export function outdatedLabels({ release, history, wanted }: Observed): Record<string, string> | undefined {
  const newest = history.at(-1);
  if (!newest || !wanted.optionalSources) return undefined;
  const isOfUse = optionalValuesOf(newest) !== undefined || release.spec.valuesFrom?.some(({ optional }) => optional);
  const labels = optionalValuesLabels(wanted.optionalSources);
  return isOfUse && Object.entries(labels).some(([key, value]) => newest.labels[key] !== value) ? labels : undefined;
}

/** The chart of the newest revision, if these inputs made it. */
export function pinFor(history: History, inputs: Inputs | undefined): PinnedChart | undefined {
  const newest = history.at(-1);
  if (!inputs || !newest || !isMadeByBelay(newest) || newest.labels[STORAGE_LABEL.digest] !== inputs.digest)
    return undefined;
  const { name, version, digest } = inputs.chart;
  return { source: inputs.source, name, version, digest };
}

/** Back-off is for repeating the same thing. A change that could make it work starts afresh. */
export function attemptKey({ metadata, spec }: Release, digest: string): string {
  const { timeout, wait, serviceAccountName, createNamespace, crds } = spec;
  return hash({
    digest,
    timeout,
    wait,
    serviceAccountName,
    createNamespace,
    crds,
    test: spec.test.enable || undefined,
    retry: metadata.annotations?.[RETRY_ANNOTATION],
  });
}

/** An upgrade over an install that never finished would skip the install hooks, and report success. */
function modeFor(history: History): Deploy['mode'] {
  return hasNoRelease(history) || !reachedDeployed(history) ? 'install' : 'upgrade';
}

function isBookkeeping(lock: Lock): boolean {
  return lock.revision === undefined;
}
