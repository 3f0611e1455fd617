import { STORAGE_LABEL, type Release } from '@belay/api';
import { ApiCheck, diagnose, Examiner, Liveness, type Examination } from '@belay/helm';
import { parseKey, type ReadFrom } from '@belay/k8s';
import { isMadeByBelay, readyCondition, recordNameOf, withSpec } from '@belay/releases';
import { fluxOwnerOf, liveLock, type Cluster } from '@belay/runtime';
import type { Plunger } from '../context';
import { isSuspect, whyHandsOff, type Facts, type Standing } from './decide';

export type Observation =
  | { state: 'not suspect' }
  /** Its cluster cannot be asked, or its storage is being written. */
  | { state: 'unclear' }
  | { state: 'examined'; facts: Facts; cluster: Cluster };

/** What is remembered of a release for as long as it is suspect. */
interface Case {
  examiner: Examiner;
  liveness: Liveness;
  unlocked?: { revision: string | undefined; since: number };
}

const NOT_SUSPECT: Observation = { state: 'not suspect' };

/** Reads, and nothing else. A healthy release costs it no request and no memory. */
export class Observer {
  private readonly cases = new Map<string, Case>();

  constructor(private readonly plunger: Plunger) {}

  /** From caches alone. */
  async mayNeedRepair(key: string): Promise<boolean> {
    const found = await this.findStanding('cached', key);
    if (!found) return false;
    const { release, standing } = found;
    if (standing.claim.access.kubeConfig) return showsTrouble(release, standing) || this.close(key);
    const visit = await this.plunger.caches.history('cached', standing.claim);
    return (visit.ok && isSuspect(standing, visit.history)) || this.close(key);
  }

  /** With `holdingLock`, the facts are as they would be without this replica's lock. */
  async observe(key: string, signal: AbortSignal, { holdingLock = false } = {}): Promise<Observation> {
    const { app, caches } = this.plunger;
    const { standing } = (await this.findStanding('live', key, holdingLock)) ?? {};
    if (!standing) return NOT_SUSPECT;
    const { claim } = standing;
    const visit = await caches.history('live', claim);
    if (!visit.ok) return { state: 'unclear' };
    const { cluster, history } = visit;
    if (!isSuspect(standing, history)) return this.close(key) || NOT_SUSPECT;

    const known = this.cases.get(key) ?? { examiner: new Examiner(), liveness: new Liveness() };
    this.cases.set(key, known);
    const apis = new ApiCheck(cluster.storage, { signal });
    const examination = await known.examiner.examine(cluster.storage, history, { apis, signal });
    if (!examination) return { state: 'unclear' };

    const revision = history.at(-1)?.uid;
    if (!known.unlocked || known.unlocked.revision !== revision)
      known.unlocked = { revision, since: app.clock.monotonic() };
    const { lease, stuckAfter } = app.settings;
    const unfinished = claim.terminating ? undefined : diagnose(examination).find(({ type }) => type === 'unfinished');
    const signOfLife =
      unfinished &&
      (await known.liveness.check(cluster, unfinished.revision, { now: app.clock.now(), stuckAfter, signal }));
    const facts: Facts = {
      ...standing,
      claims: caches.cachedClaimsOn(claim.storage),
      examination,
      unlockedFor: app.clock.monotonic() - known.unlocked.since,
      alive: await this.aliveAuthors(examination, signal),
      signOfLife,
      lease,
      stuckAfter,
      now: app.clock.now(),
    };
    return { state: 'examined', facts, cluster };
  }

  /** Undefined if the release is to be left alone. */
  private async findStanding(
    source: ReadFrom,
    key: string,
    holdingLock = false,
  ): Promise<{ release: Release; standing: Standing } | undefined> {
    const { app, caches } = this.plunger;
    const release = await caches.release(source, parseKey(key));
    const claim = release && caches.claimOf(release);
    const found = claim && (await caches.record(source, recordNameOf(claim)));
    if (!release || !claim || !found) return void this.close(key);
    if (await fluxOwnerOf(caches, 'cached', claim)) return void this.close(key);

    const holder = (await liveLock(app, found))?.replica;
    const isMine = holder === app.replicas.self;
    if (holdingLock && !isMine) return undefined;
    const record = holdingLock ? withSpec(found, { lock: undefined }) : found;
    const standing = {
      claim,
      record,
      isSuspended: release.spec.suspend ?? false,
      isLocked: !holdingLock && holder !== undefined,
    };
    if (whyHandsOff(standing) === undefined) return { release, standing };

    // What was read stays true under another's lock, but the time without one starts afresh.
    const known = this.cases.get(key);
    if (!standing.isLocked) this.close(key);
    else if (known && !isMine) known.unlocked = undefined;
    return undefined;
  }

  private async aliveAuthors({ revisions }: Examination, signal: AbortSignal): Promise<Set<string>> {
    const alive = new Set<string>();
    for (const { revision, reading } of revisions) {
      const replica = isMadeByBelay(revision) ? revision.labels[STORAGE_LABEL.replica] : undefined;
      const isPending = [revision.status, reading.state === 'read' ? reading.status : ''].some((status) =>
        status.startsWith('pending-'),
      );
      if (replica && isPending && (await this.plunger.app.replicas.isAlive(replica, signal))) alive.add(replica);
    }
    return alive;
  }

  private close(key: string): false {
    this.cases.delete(key);
    return false;
  }
}

/** A remote cluster's storage is not watched. The deployer reads it, and its report stands in for the labels. */
function showsTrouble(release: Release, { claim, record: { spec } }: Standing): boolean {
  const reason = readyCondition(release)?.reason;
  const isHeldUp = reason === (claim.terminating ? 'UninstallBlocked' : 'OperationInProgress');
  return isHeldUp || spec.attempts !== undefined || spec.lock !== undefined;
}
