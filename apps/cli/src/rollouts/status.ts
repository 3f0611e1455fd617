import { isDeepStrictEqual } from 'node:util';
import { Releases } from '@belay/api';
import { Cache, ignoring, messageOf, systemClock } from '@belay/k8s';
import { describeOwner } from '@belay/releases';
import { mayWatch, userLog, type Session } from '../cluster';
import { onInterruptOrClosedPipe } from '../interrupt';
import { byName } from '../read/releases';
import { isTroubled, messageCell, pointToWhy, stateCells } from '../status/row';
import { TONE_OF } from '../status/summary';
import { formatData, print, warn, withProgress, type Format } from '../terminal/output';
import { paint, screenOf, wrap, type Screen, type TextSpan } from '../terminal/screen';
import { Table } from '../terminal/table';
import { counted } from '../terminal/text';
import { getOwner, readRollout, releasesOf } from './read';
import { findWriter, summarizeMembers, summarizeOwner, type MemberSummary, type OwnerSummary } from './summary';
import { kindOf, nounOf, wordsFor, type Owner, type Target } from './target';

/** A rollout changes many Releases at once, and one read shows them all. */
const BETWEEN_READS = 500;

interface Options {
  belayNamespace: string;
  output?: Format;
  watch?: boolean;
}

/** What `belay status -o` prints of a rollout. */
interface RolloutListing {
  warnings: string[];
  object: OwnerSummary;
  items: MemberSummary[];
}

export async function rolloutStatus(session: Session, target: Target, options: Options): Promise<void> {
  const { output, watch, belayNamespace } = options;
  const owner = await withProgress('Reading the cluster', () => getOwner(session, target));
  const listing = await withProgress('Reading the cluster', () => readListing(session, owner, belayNamespace));
  const { warnings, object, items } = listing;
  for (const warning of warnings) warn(warning);

  const screen = screenOf();
  const noun = nounOf(owner);
  const table = new Table(screen, [
    'STAGE',
    noun.toUpperCase(),
    'UPDATED',
    'STATUS',
    'REVISION',
    'CHART',
    'HEALTHY',
    'MESSAGE',
  ]);
  const toRow = (item: MemberSummary): TextSpan[] => [
    item.stage ?? '-',
    item.member,
    item.updated ? 'yes' : { text: 'no', tone: 'faint' },
    ...stateCells(item),
    messageCell(item, screen),
  ];
  const stream = (each: object): string[] | undefined => output && formatData(output, each, { stream: true });
  if (!output) print([...heading(object, noun, screen), '', ...table.render(items.map(toRow))]);
  else print(watch ? [object, ...items].flatMap((each) => stream(each) ?? []) : formatData(output, listing));

  if (watch) {
    await watchRollout(
      session,
      { owner, listing, belayNamespace },
      {
        object: (changed) => print(stream(changed) ?? heading(changed, noun, screen)),
        item: (changed) => print(stream(changed) ?? table.extend([toRow(changed)])),
      },
    );
  } else if (!output && [object, ...items].some(isTroubled)) {
    pointToWhy(session.run, wordsFor(owner));
  }
}

async function readListing(session: Session, owner: Owner, belayNamespace: string): Promise<RolloutListing> {
  const [rollout, { outage }] = await Promise.all([
    readRollout(session, owner),
    findWriter(session, owner, belayNamespace),
  ]);
  const warnings = [...(outage ? [`${outage} The status is stale.`] : []), ...rollout.gaps];
  return { warnings, object: summarizeOwner(owner), items: summarizeMembers(rollout) };
}

export function describeCounts({ members, updated = 0, ready = 0 }: OwnerSummary, noun: string): string | undefined {
  return members === undefined ? undefined : `${counted(members, noun)}: ${updated} updated, ${ready} ready.`;
}

function heading(object: OwnerSummary, noun: string, screen: Screen): string[] {
  const { state, reason, message, suspended } = object;
  const status = { text: suspended && state !== 'paused' ? `${reason}, suspended` : reason, tone: TONE_OF[state] };
  const counts = describeCounts(object, noun);
  return [
    paint(screen, { text: describeOwner(object), tone: 'strong' }, ': ', status, counts ? `. ${counts}` : ''),
    ...(message ? wrap(screen, message, screen.columns) : []),
  ];
}

/** Shows what differs from the last listing, until interrupted. */
async function watchRollout(
  session: Session,
  { owner, listing, belayNamespace }: { owner: Owner; listing: RolloutListing; belayNamespace: string },
  show: { object(changed: OwnerSummary): void; item(changed: MemberSummary): void },
): Promise<void> {
  const { client } = session;
  const { namespace, name } = owner.metadata;
  const kind = kindOf(owner);
  if (!(await mayWatch(session, kind, namespace)) || !(await mayWatch(session, Releases, namespace)))
    throw new Error(`You may not watch ${describeOwner(listing.object)} and its Releases. Leave out --watch.`);

  const signal = onInterruptOrClosedPipe();
  const options = { log: userLog, optional: true };
  const owners = new Cache(client, kind, { ...options, namespace, ...byName(name) });
  const releases = new Cache(client, Releases, { ...options, ...releasesOf(owner) });
  // No watch event reports what has changed between the listing and the caches' first lists.
  let isStale = true;
  owners.onChange(() => (isStale = true));
  releases.onChange(() => (isStale = true));
  const running = Promise.all([owners.run(signal), releases.run(signal)]);
  await Promise.race([Promise.all([owners.synced, releases.synced]), running]);

  const gone = { state: 'gone', reason: 'Gone', message: '', suspended: false, health: undefined } as const;
  let shown = listing;
  const refresh = async (): Promise<void> => {
    const live = owners.cached(owner.metadata);
    const next = live
      ? await readListing(session, live, belayNamespace)
      : { ...shown, object: { ...shown.object, ...gone }, items: [] };
    const before = new Map(shown.items.map((item) => [item.member, item]));
    for (const warning of next.warnings) if (!shown.warnings.includes(warning)) warn(warning);
    for (const item of next.items) {
      if (!isDeepStrictEqual(before.get(item.member), item)) show.item(item);
      before.delete(item.member);
    }
    for (const item of before.values()) show.item({ ...item, ...gone });
    if (!isDeepStrictEqual({ ...shown.object, stages: [] }, { ...next.object, stages: [] })) show.object(next.object);
    shown = next;
  };
  while (!signal.aborted) {
    if (isStale) {
      isStale = false;
      await refresh().catch((error: unknown) => {
        isStale = true;
        warn(messageOf(error));
      });
    }
    await systemClock.sleep(BETWEEN_READS, signal).catch(ignoring(() => signal.aborted));
  }
  await running;
}
