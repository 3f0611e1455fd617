import { milliseconds, type Release } from '@belay/api';
import type { ReconcileContext } from '@belay/controller';
import type { Log } from '@belay/k8s';
import type { History } from '@belay/helm';
import {
  atRest,
  isStatusCurrent,
  lookAgain,
  readyCondition,
  releaseIdOf,
  writeStatus,
  type Failure,
  type StatusUpdate,
  type Verdict,
} from '@belay/releases';
import { isDeepStrictEqual } from 'node:util';
import { correct } from './actions/correct';
import { deploy } from './actions/deploy';
import type { Job } from './actions/job';
import { rollBack } from './actions/roll-back';
import { runTests } from './actions/run-tests';
import { settle } from './actions/settle';
import type { Deployer } from './context';
import { decide, type Decision } from './decide';
import type { Facts } from './facts';
import { observe, withRights, type Observation } from './observe';
import { reportFor } from './report';
import { RunningHooks } from './running-hooks';
import { aboutDrift, starting, type Saying } from './sayings';

/** How long a state that is normally over within a moment goes unreported. */
const MOMENT = 1000;
/** The same, when only the words of the status would change, or when there is a backlog to spend the writes on. */
const WHILE = 5000;
const RUNS_HELM = new Set<Decision['action']>(['deploy', 'roll back', 'test']);

/** One pass over a Release: observe, decide, then start an action or write the status. */
export class Passes {
  /** Until when each Release's fleeting states go unreported, on the monotonic clock. */
  private readonly quietUntil = new Map<string, number>();

  private readonly hooks: RunningHooks;

  constructor(private readonly deployer: Deployer) {
    this.hooks = new RunningHooks(deployer.app);
  }

  async glance(key: string, { log }: ReconcileContext): Promise<Verdict | undefined> {
    const observation = await observe(this.deployer, 'cached', key, log);
    if (!observation) return this.forget(key);
    const facts = this.hooks.cached(key, observation.facts);
    const decision = decide(facts);
    // Work that waits for its turn reads everything again when that comes.
    const isQueued = decision.action !== 'inspect' && this.isUnderWay(facts);
    if (decision.action !== 'report' && !isQueued) return undefined;
    const saying = this.sayingFor(facts, decision);
    return this.needsWriting(key, facts, saying, reportFor(facts, saying))
      ? undefined
      : this.verdict(key, facts, saying);
  }

  async look(key: string, { log }: ReconcileContext): Promise<Verdict> {
    const observation = await observe(this.deployer, 'live', key, log);
    if (!observation) return this.forget(key);
    const facts = await this.complete(key, observation, log);
    const decision = decide(facts);

    if (decision.action !== 'report' && !facts.barrier && facts.record) {
      const { claim, permissionGranted, now, record, history } = facts;
      await act(
        { deployer: this.deployer, key, facts: { claim, permissionGranted, now }, record, log },
        decision,
        history,
      );
    }

    const saying = this.sayingFor(facts, decision);
    const report = reportFor(facts, saying);
    if (!this.needsWriting(key, facts, saying, report)) return this.verdict(key, facts, saying);

    const { client, clock, events } = this.deployer.app;
    if (!(await writeStatus(client, facts.release, report, clock.now()))) return lookAgain(MOMENT / 10);
    this.quietUntil.delete(key);
    const { reason, message, event, drift, hold } = saying;
    const about = { object: facts.claim.owner, release: releaseIdOf(facts.claim) };
    if (reason !== readyCondition(facts.release)?.reason) {
      log.info({ reason }, message);
      if (event) events.publish({ type: event, ...about, reason, message }, log);
    }
    if (drift && !isDeepStrictEqual(drift, facts.release.status.drift)) {
      events.publish({ type: 'release.drifted', ...about, reason: 'DriftDetected', message: aboutDrift(drift) }, log);
    }
    if (hold && !hasToldOf(facts.release, hold, report)) {
      log.info({ reason: hold.reason }, hold.message);
      events.publish({ type: 'release.failed', ...about, reason: hold.reason, message: hold.message }, log);
    }
    // The owner may have left while this was on its way, and its wake-up may be spent: a conflict is never final.
    return reason === 'OwnershipConflict' ? lookAgain(0) : this.verdict(key, facts, saying);
  }

  /** Only its own work counts: another claimant's says nothing of its rights, and does not wake it by ending. */
  private isUnderWay({ record, claim }: Facts): boolean {
    return record !== undefined && this.deployer.operations.isRunningFor(record.metadata.name, claim.owner.uid);
  }

  private sayingFor(facts: Facts, decision: Decision): Saying {
    if (decision.action === 'report') {
      const { saying } = decision;
      // Remote storage is not watched, so there it is the status that calls for the finalizer.
      const canWait = saying.state === 'working' && !facts.claim.access.kubeConfig && this.hasBacklog();
      return canWait ? { ...saying, fleeting: true } : saying;
    }
    const saying = starting(facts.claim, this.deployer.operations.lastError(facts.record?.metadata.name));
    if (!this.isUnderWay(facts)) return saying;
    // Behind a backlog the wait will last, and saying so later would take another look.
    const willLast = RUNS_HELM.has(decision.action) && this.hasBacklog();
    // A thousand Releases may be waiting for a few helm processes. Each is looked at again when its work ends.
    return { ...saying, until: 'change', fleeting: !willLast };
  }

  /** More operations wait for a helm slot than there are slots. */
  private hasBacklog(): boolean {
    return this.deployer.helm.waiting > this.deployer.app.settings.concurrency;
  }

  /** Adds the facts that cost requests, where they can change what happens next. */
  private async complete(key: string, { facts: seen, cluster }: Observation, log: Log): Promise<Facts> {
    if (!cluster) return seen;
    const facts = this.isUnderWay(seen) ? seen : await withRights(seen, cluster);
    const decision = decide(facts);
    const isHeldUp = decision.action === 'report' && decision.saying.reason === 'OperationInProgress';
    if (isHeldUp) return this.hooks.live(key, facts, cluster, log);
    if (decision.action !== 'inspect') return facts;
    const { app, drifts } = this.deployer;
    return { ...facts, drift: await drifts.inspect(facts, { cluster, correct: false, signal: app.stopping }) };
  }

  private needsWriting(key: string, { release }: Facts, saying: Saying, report: StatusUpdate): boolean {
    const isNews = !isStatusCurrent(release, report);
    if (!saying.fleeting || !isNews) this.quietUntil.delete(key);
    else if (!this.quietUntil.has(key)) this.quietUntil.set(key, this.endOfPatience(release, saying));
    if (!isNews) return false;
    // The ownership manager cannot place a claim until the status names its cluster.
    // Nor can it give a Release the release of its name until the status compares the two.
    const isCompared = !report.existing || isDeepStrictEqual(report.existing, release.status.existing);
    return report.cluster !== release.status.cluster || !isCompared || this.patienceLeft(key) <= 0;
  }

  private endOfPatience(release: Release, { reason }: Saying): number {
    const { clock, settings } = this.deployer.app;
    const ready = readyCondition(release);
    const isKnown = ready?.reason === reason && ready.observedGeneration === release.metadata.generation;
    return clock.monotonic() + (isKnown || this.hasBacklog() ? Math.min(WHILE, settings.recheck) : MOMENT);
  }

  private patienceLeft(key: string): number {
    return (this.quietUntil.get(key) ?? -Infinity) - this.deployer.app.clock.monotonic();
  }

  private verdict(
    key: string,
    facts: Facts,
    { until, nextAttemptAt = Infinity, restsUntil = Infinity }: Saying,
  ): Verdict {
    const { clock, settings } = this.deployer.app;
    const patience = this.patienceLeft(key);
    const latest = Math.min(patience > 0 ? patience : Infinity, nextAttemptAt - clock.now());
    switch (until) {
      case 'change': {
        if (facts.barrier) return atRest();
        // A remote cluster's storage is not watched, so this is also when a person's helm run there is noticed.
        const interval = milliseconds(facts.release.spec.interval);
        // Nor are kept objects, which leave the status once a person has deleted them.
        const recheck = facts.kept ? settings.recheck : Infinity;
        return atRest(Math.min(latest, interval, recheck, Math.min(facts.wanted.nextAt, restsUntil) - clock.now()));
      }
      case 'soon':
        // Local storage is watched, so its new revision wakes the Release.
        return lookAgain(Math.min(latest, settings.recheck, facts.claim.access.kubeConfig ? MOMENT : WHILE));
      case 'recheck':
        return lookAgain(Math.min(latest, settings.recheck));
      default:
        // A back-off can be far longer than the interval, and a new version of the chart may be what ends it.
        return lookAgain(Math.min(until, facts.barrier ? Infinity : facts.wanted.nextAt) - clock.now());
    }
  }

  private forget(key: string): Verdict {
    this.hooks.forget(key);
    this.quietUntil.delete(key);
    return atRest();
  }
}

function hasToldOf(release: Release, { message }: Failure, { heldInputs }: StatusUpdate): boolean {
  const isInMessage = readyCondition(release)?.message.includes(message) ?? false;
  return isInMessage && isDeepStrictEqual(heldInputs, release.status.heldInputs);
}

async function act(job: Job, decision: Exclude<Decision, { action: 'report' }>, history: History): Promise<void> {
  switch (decision.action) {
    case 'deploy':
      return deploy(job, decision, history);
    case 'roll back':
      return rollBack(job, decision);
    case 'test':
      return runTests(job, decision);
    case 'correct':
      return correct(job);
    case 'inspect':
      return job.deployer.loop.nudge(job.key);
    case 'settle':
      return settle(job, decision.reason);
  }
}
