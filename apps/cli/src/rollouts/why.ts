import type { RolloutStatus } from '@belay/api';
import { formatKey } from '@belay/k8s';
import { listSome, sortedBy } from '@belay/releases';
import type { Session } from '../cluster';
import { named, type CommandLines } from '../command-lines';
import { foldRepeats } from '../read/timeline';
import { formatData, print, withProgress, type Format } from '../terminal/output';
import { screenOf } from '../terminal/screen';
import { detail } from '../why/details';
import { explain } from '../why/explain';
import { suggestion, type Advice, type WhyAnswer } from '../why/explanation';
import { gather, gatherTimeline, type WhySources } from '../why/gather';
import { render } from '../why/render';
import { getOwner, readRollout, type ReadMember, type Rollout } from './read';
import { describeCounts } from './status';
import { findWriter, isReportedOn, summarizeOwner } from './summary';
import { isSet, nounOf, wordsFor, type Target } from './target';

/** What `belay why -o` prints of a rollout: `release` explains the first member that is in its way. */
type RolloutAnswer = WhyAnswer & { release?: WhyAnswer };

export async function whyRollout(
  session: Session,
  target: Target,
  options: WhySources & { output?: Format },
): Promise<void> {
  const { run } = session;
  const answer = await withProgress('Reading the cluster', () => explainRollout(session, target, options));
  if (options.output) return print(formatData(options.output, answer));
  const page = (each: WhyAnswer): string[] => {
    const { namespace, name } = each.object;
    const words = namespace ? named({ namespace, name }) : [name, '-A'];
    return render(each, screenOf(), Date.now(), run.belay('events', ...words));
  };
  print([...page(answer), ...(answer.release ? ['', ...page(answer.release)] : [])]);
}

async function explainRollout(session: Session, target: Target, sources: WhySources): Promise<RolloutAnswer> {
  const { run } = session;
  const owner = await getOwner(session, target);
  const { namespace, name } = owner.metadata;
  const [rollout, { outage }, { timeline, gaps }] = await Promise.all([
    readRollout(session, owner),
    findWriter(session, owner, sources.belayNamespace),
    gatherTimeline(session, { kind: target.kind.kind, namespace, name }, sources.natsUrl),
  ]);
  const object = summarizeOwner(owner);
  const troubled = inTheWay(rollout);
  const first = troubled.find(({ release }) => release)?.release;
  const stages = object.stages?.map((stage) => `${stage.name} ${stage.updated}/${stage.members}`).join(', ');
  const releases = troubled.flatMap(({ release }) => (release ? formatKey(release.metadata) : []));
  return {
    object,
    ...(outage && { warning: `${outage} What follows is stale.` }),
    cause: object.message,
    details: [
      ...detail('Members', describeCounts(object, nounOf(owner))),
      ...detail('Stages', stages && `${stages} updated.`),
      ...detail(
        'Releases',
        first && `${listSome(releases)}. ${releases.length > 1 ? 'The first' : 'It'} is explained below.`,
      ),
    ],
    ...advise(rollout, troubled, run),
    timeline: foldRepeats(timeline),
    gaps: [...rollout.gaps, ...gaps],
    release: first && explain(await gather(session, first.metadata, sources), run),
  };
}

/** The members that halt the rollout or, if none does, those that it waits for or that have failed by themselves. */
function inTheWay({ owner, members }: Rollout): ReadMember[] {
  const { failed = [], updating = [] } = owner.status.rollout ?? {};
  const selected = sortedBy(members, ({ name }) => name).filter(({ isUnselected }) => !isUnselected);
  const candidates = [
    selected.filter(({ name }) => failed.includes(name)),
    selected.filter(({ name }) => updating.some((place) => place.name === name)),
    selected.filter(({ state }) => state === 'failed' || state === 'blocked'),
  ];
  return candidates.find((found) => found.length > 0) ?? [];
}

function advise({ owner }: Rollout, troubled: readonly ReadMember[], run: CommandLines): Advice {
  const words = wordsFor(owner);
  const noun = nounOf(owner);
  const { rollout } = owner.status;
  const edit = (purpose: string): Advice['actions'][number] => suggestion(purpose, run.kubectl('edit', ...words));
  const table = suggestion(`See each ${noun}`, run.belay('status', ...words));
  const { state, deleting } = summarizeOwner(owner);
  if (deleting) return { next: 'It goes once its Releases have.', actions: [table] };
  if (!isReportedOn(owner)) return { next: 'Belay is about to look at the change.', actions: [] };

  const release = troubled[0]?.release;
  const skip =
    release &&
    suggestion(`Go on without ${noun} ${troubled[0]?.name}`, run.belay('suspend', ...named(release.metadata)));
  const byPhase: Record<RolloutStatus['phase'], Advice> = {
    Halted: {
      next: `No further ${noun} gets the change. Belay goes on if the failed ones recover.`,
      actions: [
        edit('Correct the change, or take it back; the rollout then starts from its first stage'),
        // A suspension hides the failure of a set's cluster, and so does not end its halt.
        ...(skip && !isSet(owner) ? [skip] : []),
        table,
      ],
    },
    AwaitingApproval: {
      next: 'Nothing, until the stage is approved.',
      actions: [
        suggestion('See what it would do', run.belay('diff', ...words)),
        suggestion('Start the stage', run.belay('approve', ...words, '--plan', rollout?.plan ?? '')),
      ],
    },
    Suspended: { next: 'Nothing, until it is resumed.', actions: [suggestion('Go on', run.belay('resume', ...words))] },
    Blocked: { next: `Belay goes on once each ${noun} of the stage has taken the change.`, actions: [table] },
    Progressing: {
      next: 'Belay goes on by itself.',
      actions: [suggestion('Follow it', run.belay('status', ...words, '--watch'))],
    },
    Soaking: { next: 'Belay goes on by itself when the soak ends.', actions: [] },
    Finished: { next: 'Nothing, until it or its chart changes.', actions: troubled.length > 0 ? [table] : [] },
  };
  // A template or a chart that cannot be used leaves the rollout in the phase that it was in.
  const isOwnFault =
    (state === 'stalled' || state === 'retrying') && troubled.length === 0 && rollout?.phase !== 'Halted';
  if (!rollout || isOwnFault)
    return {
      next: `Each ${noun} keeps what it has. Belay goes on once the cause is gone.`,
      actions: [edit('If the cause is in its spec, correct that')],
    };
  return byPhase[rollout.phase];
}
