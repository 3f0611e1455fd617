import { Releases, type OwnerRef, type Ownership, type Release } from '@belay/api';
import type { LiveReplica } from '@belay/controller';
import { canResume } from '@belay/engine';
import { conditionOf, hasMoved, ownerRefOf, suspensionOf, type HelmRelease } from '@belay/flux';
import { describeHook, explainProblem, followUp, hookDeletion, unchangedSince, type LiveHook } from '@belay/helm';
import { isTerminating } from '@belay/k8s';
import {
  describeOwner,
  isHeldByFlux,
  labelledOwner,
  ownerHashOf,
  toTimestamp,
  unfinishedByLabel,
} from '@belay/releases';
import { named, type CommandLines } from '../../command-lines';
import { releaseRef } from '../../status/summary';
import { roughly } from '../../terminal/time';
import { step, type NextStep, type Stuck } from '../finding';
import { planUnderFlux } from '../flux';
import type { StuckRelease } from '../storage';

export interface StuckFacts {
  stuckRelease: StuckRelease;
  /** The Releases, and below the HelmReleases, that name the release's storage. */
  releases: readonly Release[];
  helmReleases: readonly HelmRelease[];
  record: Ownership | undefined;
  mayHideOwners: boolean;
}

export interface ClassifyOptions {
  /** Undefined if it is unknown whether Belay runs. */
  replicas: readonly LiveReplica[] | undefined;
  olderThan: number;
  now: number;
  run: CommandLines;
}

type Classification = Pick<Stuck, 'state' | 'because' | 'next' | 'owner'>;

/** Decides whether doctor may repair a release. Doctor holds no lock, so it yields to whoever might be at work. */
export function classify(stuck: StuckFacts, options: ClassifyOptions): Stuck {
  const { release, history, problems, signOfLife } = stuck.stuckRelease;
  const concerned = history.filter(
    (each) => each === history.at(-1) || problems.some(({ revision }) => revision === each),
  );
  const since = Math.max(...concerned.map(unchangedSince), signOfLife?.type === 'last activity' ? signOfLife.at : 0);
  const age = Math.max(0, options.now - since);
  const classification = underBelay(stuck, options) ?? underFlux(stuck, options, age) ?? byAge(stuck, options, age);
  return {
    type: 'stuck',
    ...release,
    ...classification,
    unchangedSince: toTimestamp(since),
    problems: listProblems(stuck),
  };
}

function listProblems({ stuckRelease, helmReleases: [helmRelease] }: StuckFacts): Stuck['problems'] {
  const plan = helmRelease && planUnderFlux(stuckRelease, helmRelease);
  return (plan?.type === 'repair' ? plan.problems : stuckRelease.problems).map((problem) => {
    const { cause, toDo } = explainProblem(problem);
    const repair =
      plan?.type === 'install again'
        ? `Delete ${plan.revisions.length > 1 ? 'every revision' : 'that revision'}, so that Flux installs again and runs the install hooks`
        : toDo;
    return { type: problem.type, revision: problem.revision.number, cause, repair: `${repair}.` };
  });
}

/** The Release that owns the stuck release, as far as the user may see. */
export function belayOwner({
  stuckRelease,
  releases,
  record,
  mayHideOwners,
}: StuckFacts): OwnerRef | 'hidden' | undefined {
  if (record?.spec.owner.kind === Releases.kind && record.spec.phase !== 'Orphaned') return record.spec.owner;
  // A Release yields to a HelmRelease, whatever storage labels it has left and whatever it asks to adopt.
  if (isHeldByFlux(record)) return undefined;
  const ownerLabel = labelledOwner(stuckRelease.history);
  const owner =
    releases.find((each) => ownerHashOf(releaseRef(each)) === ownerLabel) ?? releases.find(({ spec }) => spec.adopt);
  if (owner) return releaseRef(owner);
  return ownerLabel !== undefined && mayHideOwners ? 'hidden' : undefined;
}

function underBelay(stuck: StuckFacts, { replicas, run }: ClassifyOptions): Classification | undefined {
  const found = belayOwner(stuck);
  if (!found || replicas?.length === 0) return undefined;
  const owner = found === 'hidden' ? undefined : found;
  const owned = owner ? `${describeOwner(owner)} owns it` : "It has Belay's owner label";
  const left = (because: string, ...next: NextStep[]): Classification => ({ state: 'left', because, owner, next });

  const lock = stuck.record?.spec.lock;
  if (lock && replicas?.some(({ name }) => name === lock.replica)) {
    return { state: 'running', because: `${owned}, and Belay is at work on it (${lock.operation}).`, owner, next: [] };
  }
  const release = stuck.releases.find(({ metadata }) => metadata.uid === owner?.uid);
  if (release?.spec.suspend && !isTerminating(release)) {
    return left(
      `${owned}, and is suspended.`,
      step('Resume it, and Belay goes on with it:', run.belay('resume', ...named(release.metadata))),
    );
  }
  const why = owner ? [step('To see what Belay does next, and when:', run.belay('why', ...named(owner)))] : [];
  if (canResume(stuck.stuckRelease.history, stuck.record?.spec.journal))
    return left(`${owned}. Belay's deployer carries its newest revision on.`, ...why);
  if (!replicas)
    return left(
      `${owned}. You may not read Belay's Leases, so it is taken to be running, and its plunger repairs this.`,
      ...why,
    );
  if (!replicas.some(({ app }) => app === 'plunger')) {
    return left(
      `${owned}, and Belay is running without its plunger.`,
      step('Start the plunger, or stop the rest of Belay and run doctor again.'),
    );
  }
  const sign = stuck.stuckRelease.signOfLife;
  if (sign?.type === 'hook running') {
    return left(`${owned}. Belay's plunger waits for its ${describeHook(sign.hook)}.`, stopHook(sign, run), ...why);
  }
  const isUrgent =
    unfinishedByLabel(stuck.stuckRelease.history) ||
    stuck.stuckRelease.problems.some(({ type }) => type === 'deployed twice');
  return left(
    `${owned}. Belay's plunger repairs this${isUrgent ? '' : ' once it stops an upgrade or an uninstall'}.`,
    ...why,
  );
}

function underFlux(
  { stuckRelease, helmReleases }: StuckFacts,
  { run, olderThan }: ClassifyOptions,
  age: number,
): Classification | undefined {
  for (const helmRelease of helmReleases) {
    const owner = ownerRefOf(helmRelease);
    const drives = `Flux drives it through ${describeOwner(owner)}`;
    const suspension = suspensionOf(helmRelease);
    if (suspension !== 'none' && suspension !== "operator's") {
      const resume = run.flux('resume', 'helmrelease', ...named(owner));
      const next = [step('If no plunger is running, resume it and run doctor again:', resume)];
      return { state: 'left', because: `${drives}, and a plunger is repairing it.`, owner, next };
    }

    const plan = planUnderFlux(stuckRelease, helmRelease);
    if (plan.type !== 'leave') continue;
    // Flux is also `Reconciling` while it loops on an error.
    const isAtWork =
      suspension === 'none' &&
      conditionOf(helmRelease, 'Reconciling')?.status === 'True' &&
      conditionOf(helmRelease, 'Ready')?.status !== 'False';
    if (isAtWork && age < olderThan)
      return { state: 'running', because: `${drives}, and is at work on it.`, owner, next: [] };

    // Flux does not uninstall a suspended HelmRelease, so no suspension is suggested where an uninstall is due.
    const suspend = step(
      'If Flux is not running, suspend it and run doctor again:',
      run.flux('suspend', 'helmrelease', ...named(owner)),
    );
    const next = isTerminating(helmRelease) || hasMoved(helmRelease) ? [] : [suspend];
    return { state: 'left', because: `${drives}. ${plan.reason}.`, owner, next };
  }
  return undefined;
}

function byAge(stuck: StuckFacts, { olderThan, run }: ClassifyOptions, age: number): Classification {
  const { release, signOfLife: sign } = stuck.stuckRelease;
  const [helmRelease] = stuck.helmReleases;
  const found = belayOwner(stuck);
  const owner = found === 'hidden' ? undefined : (found ?? (helmRelease && ownerRefOf(helmRelease)));
  const fix = run.belay('doctor', ...named(release), '--fix', '--older-than', '0s');
  const spared = (because: string, ...next: NextStep[]): Classification => ({ state: 'spared', because, owner, next });
  if (sign?.type === 'hook running') {
    const because = `Its ${describeHook(sign.hook)} has not finished, so a helm may still be waiting for it.`;
    return spared(because, stopHook(sign, run), step('To repair it all the same:', fix));
  }
  if (sign?.type === 'hook unreadable') {
    const because = `You may not read its ${describeHook(sign.hook)}, which may still be running.`;
    return spared(because, step('If you know that it is not:', fix));
  }
  if (age < olderThan) {
    const wait = step(`Wait about ${roughly(Math.max(1000, olderThan - age))}, or if you know that none is:`, fix);
    return spared(`It changed less than ${roughly(olderThan)} ago, so a helm may still be running.`, wait);
  }
  if (found) return { state: 'repairable', owner, next: [step('Start Belay again, and it deploys the release.')] };
  const next = helmRelease ? goOnWithFlux(stuck.stuckRelease, helmRelease, run) : goOnWithHelm(stuck.stuckRelease, run);
  return { state: 'repairable', owner, next };
}

function stopHook({ hook }: LiveHook, run: CommandLines): NextStep {
  return step(`Wait for the ${hook.kind}, or if it hangs, delete it:`, run.kubectl(...hookDeletion(hook)));
}

/** `--fix` takes the first step itself, unless the HelmRelease is suspended. */
function goOnWithFlux({ problems }: StuckRelease, { metadata, spec }: HelmRelease, run: CommandLines): NextStep[] {
  const flux = (verb: string, ...rest: string[]): string => run.flux(verb, 'helmrelease', ...named(metadata), ...rest);
  const first = spec.suspend
    ? step('Let Flux go on:', flux('resume'))
    : step('Have Flux try again, which --fix does too:', flux('reconcile', '--reset'));
  const isInDoubt = problems.some(({ type }) => type === 'deployed twice');
  return isInDoubt ? [first, step('Have it apply the newer revision again:', flux('reconcile', '--force'))] : [first];
}

function goOnWithHelm(
  { release: { namespace, name }, decodedHistory, problems }: StuckRelease,
  run: CommandLines,
): NextStep[] {
  const helm = (verb: string, ...rest: string[]): string => run.helm(verb, name, ...rest, '-n', namespace);
  const deploy =
    followUp(decodedHistory) === 'install'
      ? step(
          'Install it again, with your chart and values. An upgrade would skip the install hooks and crds/.',
          helm('install', 'CHART', '--replace'),
        )
      : step('Upgrade it, with your chart and values:', helm('upgrade', 'CHART'));
  const wasUninstalling = problems.some(
    (problem) => problem.type === 'unfinished' && problem.status === 'uninstalling',
  );
  return wasUninstalling
    ? [deploy, step('Or finish the uninstall. If a hook stops it again, add --no-hooks.', helm('uninstall'))]
    : [deploy];
}
