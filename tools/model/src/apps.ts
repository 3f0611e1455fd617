import { STORAGE_LABEL, UNINSTALL_FINALIZER, type Lock, type Ownership, type Release } from '@belay/api';
import { addFinalizer, hasFinalizer, isTerminating, removeFinalizer } from '@belay/k8s';
import {
  claimNamed,
  holdsStorage,
  isGone,
  hasSameName,
  isMadeByBelay,
  isPending,
  hasNoRelease,
  isWaiting,
  queueFor,
  policyOfOwner,
  reachedDeployed,
  storageLabels,
  statusFor,
  succession,
  withSpec,
  type Claim,
  type SpecChange,
  type Succession,
} from '@belay/releases';
import { SEAT, WORKLOAD, type Cluster } from './cluster';
import type { Judge } from './judge';
import type { DeletionFacts, Departure, Observed, Rules } from './rules';

/** One pass of one replica. It yields between any two requests, where others may act and it may crash. */
export type ReconcileContext<T = void> = Generator<void, T>;

/** The reads and writes around the apps' decisions, in the order that the apps make them. */
export class Apps {
  /** The digests that the deployer has found for each UID. */
  private readonly digests = new Map<string, Set<string>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly rules: Rules,
    private readonly judge: Judge,
  ) {}

  /** `cached` are the names that its cache has seen; it may lack any that the record does not name. */
  *ownership(cached: readonly string[]): ReconcileContext {
    const { cluster, rules } = this;
    const { record } = cluster;
    const isLocked = cluster.liveLock(record) !== undefined;
    yield;
    const names = [...cached, record?.spec.owner.name, record?.spec.previousOwner?.name];
    let claims = cluster.claims().filter(({ owner }) => names.includes(owner.name));
    yield;
    const { history } = cluster;
    yield;
    if (claims.some(({ adopt }) => adopt)) claims = cluster.claims();
    const isLeaving = record && claimNamed(record.spec.owner, record, claims)?.terminating !== false;
    const facts = {
      recordKey: SEAT,
      record,
      isLocked,
      claims,
      history,
      eligible: new Set(claims.map(({ owner }) => owner.uid)),
      succession: isLeaving ? successors(record, claims, history) : {},
      now: cluster.now,
    };
    const decision = rules.decideOwnership(facts);
    if (decision.action === 'rest' || decision.action === 'wait') return;
    yield;
    const isWritten = cluster.swapRecord(record, rules.transition(facts, decision).spec);
    if (isWritten && record && decision.action === 'hand over') {
      this.judge.handsOver(record.spec.owner, decision.claim, this.digests.get(decision.claim.owner.uid) ?? new Set());
    }
  }

  *deployer(replica: string, name: string): ReconcileContext {
    const { cluster, rules } = this;
    const facts = yield* this.observeLive(name);
    if (!facts) return;
    const { release, claim, record } = facts;
    const plan = rules.decideDeploy(facts);
    yield;
    if (plan.action === 'report') {
      const report = rules.reportFor(facts, plan.saying);
      return cluster.patchRelease(release, (live) =>
        live.metadata.generation === release.metadata.generation
          ? { ...live, status: statusFor(live, report, 0) }
          : undefined,
      );
    }
    if (!record) return;
    const isThere = cluster.releases.get(name)?.metadata.uid === claim.owner.uid;
    const isFirst = plan.action === 'deploy' && !claim.hasFinalizer && hasNoRelease(facts.history) && isThere;
    const intent = { recordUid: record.metadata.uid, crdUid: cluster.crd.uid, ...claim.terms };
    const note = plan.action === 'deploy' ? { operation: plan.mode, revision: plan.revision } : { operation: 'settle' };
    yield;
    yield* this.underLock(replica, record, note, this.deploy(replica, claim, note), isFirst ? { intent } : {});
  }

  *finalizer(replica: string, name: string): ReconcileContext {
    const { cluster, rules } = this;
    const release = cluster.releases.get(name);
    if (!release) return;
    const claim = cluster.claim(release);
    if (claim.terminating) return yield* this.endDeletion(replica, () => this.departureOfRelease(release), release);
    yield;
    const { record } = cluster;
    const isLocked = cluster.liveLock(record) !== undefined;
    yield;
    const { action } = rules.decideProtection({
      claim,
      record,
      isLocked,
      history: cluster.history,
      goesWithBelay: false,
    });
    yield;
    const whileLive = (change: typeof addFinalizer): void =>
      cluster.patchRelease(release, (live) => (isTerminating(live) ? undefined : change(live, UNINSTALL_FINALIZER)));
    if (action === 'protect') whileLive(addFinalizer);
    if (action === 'unprotect' || (action === 'check objects' && !cluster.isWorkloadRunning))
      whileLive(removeFinalizer);
    if (action === 'clear intent' && cluster.record?.spec.owner.uid === claim.owner.uid) {
      cluster.changeRecord(() => ({ intent: undefined }));
    }
    if (action === 'stamp' && record)
      yield* this.underLock(replica, record, { operation: 'stamp' }, this.ownerHash(claim, record));
  }

  /** The finalizer manager's other loop, for a record whose owner is gone. */
  *abandoned(replica: string): ReconcileContext {
    if (this.cluster.record?.spec.phase === 'Orphaned') return yield* this.listOrphan(this.cluster.record);
    yield* this.endDeletion(replica, () => {
      const { record } = this.cluster;
      const owner = record && claimNamed(record.spec.owner, record, this.cluster.claims());
      return record?.spec.phase === 'Releasing' && (!owner || isGone(owner))
        ? this.rules.departureOfVanished(record)
        : undefined;
    });
  }

  /** Only as much of the plunger as lets the others go on after a crash. */
  plunger(): void {
    const { cluster } = this;
    const newest = cluster.history.at(-1);
    if (!newest || cluster.liveLock(cluster.record) || this.judge.isHelmRunning) return;
    if (isPending(newest) || newest.status === 'uninstalling') {
      cluster.changeRevisions((revision) => revision === newest && { status: 'failed' });
    }
  }

  private *listOrphan(record: Ownership): ReconcileContext {
    const { cluster } = this;
    if (cluster.liveLock(record) || claimNamed(record.spec.owner, record, cluster.claims())?.hasFinalizer) return;
    yield;
    const leftovers = cluster.isWorkloadRunning ? [WORKLOAD] : [];
    const isOver = leftovers.length === 0 && hasNoRelease(cluster.history);
    yield;
    if (isOver) cluster.swapRecord(record, undefined);
    else if (leftovers.length !== record.spec.leftovers?.length)
      cluster.swapRecord(record, { ...record.spec, leftovers });
  }

  private *underLock(
    replica: string,
    seen: Ownership,
    note: Pick<Lock, 'operation' | 'revision'>,
    work: ReconcileContext<SpecChange | undefined>,
    also = {},
  ): ReconcileContext {
    const { cluster } = this;
    const live = cluster.record;
    const lock = { replica, since: new Date(cluster.now).toISOString(), ...note };
    const mine = live?.metadata.uid === seen.metadata.uid ? this.rules.locked(live, seen, lock) : undefined;
    if (!mine) return;
    cluster.swapRecord(live, withSpec(mine, also).spec);
    yield;
    const change = yield* work;
    yield;
    if (cluster.record?.spec.lock?.replica === replica)
      cluster.changeRecord((spec) => ({ ...change?.(spec), lock: undefined }));
  }

  private *observeLive(name: string, holdingLock = false): ReconcileContext<Observed | undefined> {
    const { cluster } = this;
    const release = cluster.releases.get(name);
    if (!release || isTerminating(release)) return undefined;
    yield;
    const record = cluster.record && holdingLock ? withSpec(cluster.record, { lock: undefined }) : cluster.record;
    const lock = cluster.liveLock(record);
    yield;
    const claim = cluster.claim(release);
    const claims = [claim, ...cluster.claims().filter(({ owner }) => owner.uid !== claim.owner.uid)];
    const wanted = wantedBy(release);
    this.digests.set(
      claim.owner.uid,
      (this.digests.get(claim.owner.uid) ?? new Set<string>()).add(wanted.digest ?? ''),
    );
    const facts: Observed = {
      release,
      claim,
      record,
      lock,
      history: cluster.history,
      claims,
      ineligible: new Set(),
      wanted,
      stuckAfter: 0,
      now: cluster.now,
    };
    return this.rules.withComparison(facts, cluster.history.at(-1)?.chart);
  }

  private *deploy(
    replica: string,
    claim: Claim,
    note: Pick<Lock, 'operation' | 'revision'>,
  ): ReconcileContext<SpecChange | undefined> {
    const { cluster, rules, judge } = this;
    const facts = yield* this.observeLive(claim.owner.name, true);
    const plan = facts?.claim.owner.uid === claim.owner.uid ? rules.decideDeploy(facts) : undefined;
    if (!facts || !plan || plan.action === 'report') return undefined;
    if ((plan.action === 'deploy' ? plan.revision : undefined) !== note.revision) return undefined;
    yield;
    if (plan.action === 'deploy') {
      const { revision, inputs, mode } = plan;
      judge.helmStarts(replica, facts.claim, inputs.chart.name);
      cluster.addRevision(
        `pending-${mode}`,
        inputs.chart.name,
        storageLabels({ ...inputs, owner: claim.ownerHash, replica, revision }),
      );
      yield;
      cluster.isWorkloadRunning = true;
      yield;
      const live = cluster.releases.get(claim.owner.name);
      const isStopped = live?.metadata.uid !== claim.owner.uid || isTerminating(live);
      cluster.changeRevisions(({ number, status }) => {
        if (number === revision) return { status: isStopped ? 'failed' : 'deployed' };
        return status === 'deployed' && !isStopped && { status: 'superseded' };
      });
      judge.helmEnds(replica);
    } else if (!holdsStorage(claim.ownerHash, cluster.history, facts.record)) {
      yield* this.ownerHash(facts.claim);
    }
    const { history } = cluster;
    const inventory = {
      revision: history.at(-1)?.number ?? 0,
      everDeployed: reachedDeployed(history),
      objects: [WORKLOAD],
    };
    const chart = rules.pinFor(history, facts.wanted.inputs);
    return (spec) =>
      spec.phase === 'Orphaned'
        ? { inventory }
        : { inventory, chart: chart ?? spec.chart, attempts: undefined, leftovers: undefined, orphaned: undefined };
  }

  private *ownerHash(claim: Claim, inheritedOn?: Ownership): ReconcileContext<undefined> {
    const { history } = this.cluster;
    if (inheritedOn && !holdsStorage(claim.ownerHash, history, inheritedOn)) return undefined;
    yield;
    const bearer = history.findLast(isMadeByBelay);
    this.cluster.changeRevisions(
      (each) => each === bearer && { labels: { ...each.labels, [STORAGE_LABEL.owner]: claim.ownerHash } },
    );
    return undefined;
  }

  private departureOfRelease({ metadata: { name, uid } }: Release): Departure | undefined {
    const live = this.cluster.releases.get(name);
    const isHeld = live?.metadata.uid === uid && hasFinalizer(live, UNINSTALL_FINALIZER);
    return isHeld ? this.rules.departureOf(live, this.cluster.claim(live)) : undefined;
  }

  private *observeDeletion(
    depart: () => Departure | undefined,
    holdingLock = false,
  ): ReconcileContext<DeletionFacts | undefined> {
    const { cluster } = this;
    const departure = depart();
    if (!departure) return undefined;
    if (!departure.hasVanished) yield;
    const { record } = cluster;
    const lock = holdingLock ? undefined : cluster.liveLock(record);
    yield;
    const { history } = cluster;
    yield;
    const succession = record ? successors(record, cluster.claims(), history) : {};
    yield;
    return {
      departure,
      record,
      lock,
      storage: { ok: true, history },
      crdUid: cluster.crd.isTerminating ? undefined : cluster.crd.uid,
      isBelayNamespaceGoing: false,
      isNamespaceGoing: false,
      succession,
      remains: [],
      permissionGranted: false,
      stuckAfter: 0,
      now: cluster.now,
    };
  }

  private *endDeletion(replica: string, depart: () => Departure | undefined, release?: Release): ReconcileContext {
    const { cluster, rules } = this;
    const facts = yield* this.observeDeletion(depart);
    if (!facts) return;
    const { departure, record, now } = facts;
    const decision = rules.decideDeletion(facts);
    yield;
    if (decision.action === 'uninstall' && record) {
      return yield* this.underLock(replica, record, { operation: 'uninstall' }, this.uninstall(replica, depart));
    }
    if (decision.action === 'orphan' && record) {
      const left = { objects: cluster.isWorkloadRunning ? [WORKLOAD] : [], inventory: record.spec.inventory };
      const ending = rules.orphaned(departure, left, decision.reason, now);
      if (!cluster.swapRecord(record, withSpec(record, ending.record(record.spec)).spec)) return;
      yield;
    }
    if (release && (decision.action === 'orphan' || decision.action === 'let go')) {
      cluster.patchRelease(release, (live) => removeFinalizer(live, UNINSTALL_FINALIZER));
    }
  }

  private *uninstall(replica: string, depart: () => Departure | undefined): ReconcileContext<SpecChange | undefined> {
    const { cluster, rules, judge } = this;
    const facts = yield* this.observeDeletion(depart, true);
    if (!facts || rules.decideDeletion(facts).action !== 'uninstall') return undefined;
    yield;
    if (!hasNoRelease(cluster.history)) {
      if (cluster.record?.spec.lock?.replica !== replica) return undefined;
      cluster.changeRecord(() => ({ uninstall: 'Purging' }));
      yield;
      judge.uninstallStarts(replica, facts.departure.owner);
      cluster.changeRevisions((revision) => revision === cluster.history.at(-1) && { status: 'uninstalling' });
      yield;
      cluster.isWorkloadRunning = false;
      yield;
      cluster.history = [];
      judge.helmEnds(replica);
    }
    return rules.uninstalled(facts.departure, []).record;
  }
}

function successors(record: Ownership, claims: readonly Claim[], history: Cluster['history']): Succession {
  if (hasNoRelease(history)) return {};
  const waiting = claims.filter((claim) => isWaiting(claim) && !hasSameName(claim.owner, record.spec.owner));
  const newest = history.at(-1);
  return succession(queueFor(SEAT, waiting), {
    chart: newest?.chart,
    revision: newest?.number,
    policy: policyOfOwner(record, claims),
  });
}

export function wantedBy({ spec }: Release): Observed['wanted'] {
  const name = spec.chart.configMapRef?.name ?? '';
  const values = spec.values ?? {};
  const digest = JSON.stringify([name, values]);
  const chart = {
    name,
    version: '1.0.0',
    digest: name,
    archive: () => Promise.reject(new Error('the model runs no helm')),
  };
  return { inputs: { chart, source: name, values, digest }, digest, nextAt: Infinity };
}
