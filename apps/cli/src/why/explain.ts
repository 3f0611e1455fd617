import { describeRelease, readyCondition } from '@belay/releases';
import type { CommandLines } from '../command-lines';
import { describeOutage } from '../read/liveness';
import { foldRepeats, type TimelineEntry } from '../read/timeline';
import { awaitsOtherFinalizers, hasCurrentStatus, writerOf } from '../status/summary';
import { advise } from './advice';
import { askAbout, describeRoot, rootsOf } from './chain';
import { detail, detailsOf } from './details';
import { suggestion, type PartialAnswer, type WhyAnswer } from './explanation';
import { viewOf, type WhyFacts, type ReleaseView } from './facts';
import { explainGone } from './gone';
import { adviseOnHealth, describeHealth } from './health';
import { explainHelmRelease } from './helm-release';
import { accept, removeKept } from './suggestions';

/** Returns undefined if nothing is known of such a Release. */
export function explain(facts: WhyFacts, run: CommandLines): WhyAnswer | undefined {
  const answer = facts.release
    ? explainPresent(viewOf(facts, facts.release, run))
    : facts.flux
      ? explainHelmRelease(facts.flux.release, facts.flux.others, run)
      : explainGone(facts, run);
  if (!answer) return undefined;
  const { object, awaited, ...rest } = answer;
  const whole = { object, ...rest, timeline: foldRepeats(facts.timeline.map(withoutForecast)), gaps: [...facts.gaps] };

  const outage = awaited.length > 0 && describeOutage(facts.liveness, awaited);
  if (!outage || !facts.liveness) return whole;
  const look = suggestion('Find out why Belay is down', run.kubectl('get', 'pods', '-n', facts.liveness.namespace));
  const leave = suggestion('If Belay was removed for good, end every deletion; workloads stay', run.belay('detach'));
  const isAbandoned = object.deleting && facts.liveness.replicas.length === 0;
  return {
    ...whole,
    warning: `${outage} What follows is stale.`,
    next: object.state === 'ready' ? 'Nothing until it is back.' : `Nothing until it is back. Then: ${answer.next}`,
    actions: [look, ...(isAbandoned ? [leave] : []), ...answer.actions],
  };
}

/** After its first sentence, the event of a conflict tells who takes over, which may no longer be true. */
function withoutForecast(entry: TimelineEntry): TimelineEntry {
  return entry.reason === 'OwnershipConflict' ? { ...entry, message: entry.message.replace(/\. .*/s, '.') } : entry;
}

function explainPresent(view: ReleaseView): PartialAnswer {
  const { summary, release } = view;
  const advice = adviseOnHealth(view, advise(view));
  const roots = rootsOf(view);
  const earlier = hasCurrentStatus(release) || awaitsOtherFinalizers(release) ? undefined : readyCondition(release);
  return {
    object: summary,
    cause: [describeCause(view), ...roots.map(describeRoot)].join(' '),
    details: [
      ...detail('Before', earlier && `${earlier.reason}: ${earlier.message}`),
      ...detail('Health', describeHealth(view)),
      ...detailsOf(view),
    ],
    next: advice.next,
    actions: [...accept(view), ...askAbout(roots, view.run), ...advice.actions, ...removeKept(view)],
    awaited: awaitedBy(view),
  };
}

/** Leaves out the part of the message that the details, `next` and the actions say more exactly. */
function describeCause({ summary, cause, release: { status }, claim }: ReleaseView): string {
  if (summary.state !== 'ready') return cause?.summary ?? summary.message;
  if (!status.kept || cause || status.drift || status.heldInputs) return summary.message;
  return `${describeRelease(claim.storage)} is deployed at revision ${status.revision}.`;
}

function awaitedBy({ summary, release, cause, record, own, foreign }: ReleaseView): string[] {
  const { deleting, state, revision } = summary;
  if (awaitsOtherFinalizers(release)) return [];
  const mayGetIt = state === 'working' || cause?.type === 'OwnedByAnother' || cause?.type === 'NotAdopted';
  const needsOwnership = deleting ? record?.spec.phase !== 'Releasing' : mayGetIt && !own && revision === undefined;
  const needsPlunger = !deleting && (cause?.type === 'RepairPending' || cause?.type === 'HookRunning');
  const needsFinalizer = foreign?.spec.phase === 'Releasing' || own?.spec.previousOwner !== undefined;
  return [
    writerOf(summary),
    ...(needsOwnership ? ['ownership'] : []),
    ...(needsFinalizer ? ['finalizer'] : []),
    ...(needsPlunger ? ['plunger'] : []),
  ];
}
