import { describeKept, readyCondition } from '@belay/releases';
import type { CommandLines } from '../command-lines';
import { explainHelmRelease } from '../flux/explain';
import { describeOutage } from '../read/liveness';
import { foldRepeats } from '../read/timeline';
import { writerOf } from '../status/summary';
import { advise } from './advice';
import { detailsOf } from './details';
import { action, type Explanation } from './explanation';
import type { Facts } from './facts';
import { explainGone } from './gone';
import { splitGrant } from './grant';
import { accept, removeKept } from './moves';
import { sceneOf, type Scene } from './scene';

/** How a failure's message ends, for those who read only the status. `next` and the actions say it exactly. */
const OUTLOOK = / Belay tries again by itself,.*$/;

/** An explanation before it is known whether Belay is there to do what it says. */
export interface Account extends Omit<Explanation, 'warning' | 'timeline' | 'gaps'> {
  /** The apps without which it would not go on, or not be reported. */
  awaited: string[];
}

/** Undefined if nothing is known of such a Release. */
export function explain(facts: Facts, run: CommandLines): Explanation | undefined {
  const account = facts.release
    ? explainPresent(sceneOf(facts, facts.release, run))
    : facts.flux
      ? explainHelmRelease(facts.flux.release, facts.flux.others, run)
      : explainGone(facts, run);
  if (!account) return undefined;
  const { object, awaited, ...rest } = account;
  const whole = { object, ...rest, timeline: foldRepeats(facts.timeline), gaps: [...facts.gaps] };

  const outage = awaited.length > 0 && describeOutage(facts.liveness, awaited);
  if (!outage || !facts.liveness) return whole;
  const look = action('Find out why Belay is down', run.kubectl('get', 'pods', '-n', facts.liveness.namespace));
  const leave = action('If Belay was removed for good, end every deletion; workloads stay', run.belay('detach'));
  const isAbandoned = object.deleting && facts.liveness.replicas.length === 0;
  return {
    ...whole,
    warning: `${outage} What follows is stale.`,
    next: object.state === 'ready' ? 'Nothing until it is back.' : `Nothing until it is back. Then: ${account.next}`,
    actions: [look, ...(isAbandoned ? [leave] : []), ...account.actions],
  };
}

function explainPresent(scene: Scene): Account {
  const { summary, release } = scene;
  const advice = advise(scene);
  const { rest, commands } = splitGrant(summary.message, release);
  const [grant] = commands;
  const isOffered = grant && advice.actions.some((each) => each.commands[0]?.startsWith(grant));
  // The details and the actions list all of them.
  const kept = ` ${describeKept(release.status.kept ?? [], scene.claim.access)}`;
  const earlier = summary.reason === 'Pending' ? readyCondition(release) : undefined;
  return {
    object: summary,
    cause: (isOffered ? rest : summary.message).replace(OUTLOOK, '').replace(kept, ''),
    details: [
      ...(earlier ? [{ label: 'Before', text: `${earlier.reason}: ${earlier.message}` }] : []),
      ...detailsOf(scene),
    ],
    next: advice.next,
    actions: [...accept(scene), ...advice.actions, ...removeKept(scene)],
    awaited: awaitedBy(scene),
  };
}

function awaitedBy({ summary, record, own, foreign }: Scene): string[] {
  const { reason, deleting, state, revision } = summary;
  if (reason === 'Terminating') return [];
  const mayGetIt = state === 'working' || reason === 'OwnershipConflict' || reason === 'NotAdopted';
  const needsOwnership = deleting ? record?.spec.phase !== 'Releasing' : mayGetIt && !own && revision === undefined;
  const needsFinalizer = foreign?.spec.phase === 'Releasing' || own?.spec.previousOwner !== undefined;
  return [
    writerOf(summary),
    ...(needsOwnership ? ['ownership'] : []),
    ...(needsFinalizer ? ['finalizer'] : []),
    ...(reason === 'OperationInProgress' ? ['plunger'] : []),
  ];
}
