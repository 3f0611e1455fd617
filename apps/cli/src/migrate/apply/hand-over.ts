// The steps up to the deletion of the HelmRelease. Until that, a move can be called off.
import { Releases, type Release } from '@belay/api';
import { HelmReleases, isObserved, type HelmRelease } from '@belay/flux';
import { readHistory } from '@belay/helm';
import { formatKey, isTerminating, messageOf, type Client } from '@belay/k8s';
import { describeRelease, sentence } from '@belay/releases';
import { withStored } from '../../diff/observe';
import { hasCurrentStatus, isDeniedAccess, summarizeRelease } from '../../status/summary';
import { say } from '../../terminal/output';
import { roughly } from '../../terminal/time';
import type { Move, MoveContext } from './move';
import { held, isApplied, isHeld, isSuspendedByMigrate, kindOf, marked, type NewObject } from './objects';
import { until } from './wait';

/** The deployer reports at once, and fetches a chart within this time or not at all. */
const REPORT_TIMEOUT = 2 * 60_000;

/** Ends with the Release in place and the HelmRelease gone. If it throws before the deletion, Flux drives as before. */
export async function handOver(context: MoveContext, move: Move): Promise<void> {
  const { client } = context;
  const { key, helmRelease, wanted, storedAt } = move;
  if (!helmRelease) {
    if (!wanted) return;
    await assertSameHistory(context, move);
    await write(client, [...wanted.sources, marked(wanted.release, { storageNamespace: storedAt.namespace })], []);
    return;
  }

  const dependent = [...context.helmReleases].find(
    ([, { dependsOn, parsed }]) => dependsOn.includes(formatKey(key)) && !isTerminating(parsed),
  );
  if (dependent && !isTerminating(helmRelease))
    throw new Error(`HelmRelease ${dependent[0]} depends on it, and was not moved.`);
  const created: NewObject[] = [];
  try {
    if (!isTerminating(helmRelease)) {
      if (wanted) await write(client, [...wanted.sources, held(wanted.release, storedAt.namespace)], created);
      await awaitReport(context, move);
      await remove(context, move, await suspend(client, helmRelease));
    }
  } catch (error) {
    const outcome = await callOff(client, helmRelease, created).catch(
      (failure: unknown) => `Calling the move off failed too: ${sentence(messageOf(failure))} Run this again.`,
    );
    throw new Error(`${sentence(messageOf(error))} ${outcome}`, { cause: error });
  }
  await awaitDeletion(context, helmRelease);
  context.helmReleases.delete(formatKey(key));
}

async function write(client: Client, objects: readonly NewObject[], created: NewObject[]): Promise<void> {
  for (const object of objects) {
    if (await isApplied(client, object)) continue;
    const isNew = !(await client.get(kindOf(object), object.metadata));
    await client.apply(kindOf(object), { ...object });
    if (isNew) created.push(object);
    say(`${isNew ? 'Created' : 'Updated'} ${object.kind} ${formatKey(object.metadata)}.`);
  }
}

/** Only the deployer knows that it is running, accepts the Release's identity, and can reach the chart. */
async function awaitReport({ session, options }: MoveContext, { key }: Move): Promise<void> {
  const timeout = Math.min(options.timeout, REPORT_TIMEOUT);
  let release: Release | undefined;
  const isFit = await until(`Waiting for Belay to fetch the chart of Release ${formatKey(key)}`, timeout, async () => {
    release = await session.client.get(Releases, key);
    if (!release || isTerminating(release)) throw new Error(`Release ${formatKey(key)} was deleted meanwhile.`);
    if (!hasCurrentStatus(release)) return undefined;
    if (isDeniedAccess(release)) return false;
    return release.status.chartName === undefined ? undefined : true;
  });
  if (isFit || !release) return;
  const { message } = summarizeRelease(release);
  if (isFit === false) throw new Error(message);
  throw new Error(
    hasCurrentStatus(release)
      ? `Belay has not fetched the chart after ${roughly(timeout)}. The Release says: ${message}`
      : `Belay has not reported on the Release after ${roughly(timeout)}. Check that its deployer runs.`,
  );
}

async function suspend(client: Client, planned: HelmRelease): Promise<HelmRelease> {
  const written = await client.patch(HelmReleases, planned, (live) => {
    assertSameSpec(live, planned);
    return { ...live, spec: { ...live.spec, suspend: true } };
  });
  if (written.outcome === 'gone') throw changed(planned);
  if (written.outcome === 'written') say(`Suspended HelmRelease ${formatKey(planned.metadata)}.`);
  return written.object;
}

/**
 * Flux runs one reconcile at a time for an object, so once it has observed the suspension, any upgrade that it had
 * begun is over. The deletion is for the very version that was seen suspended: after a resume, it would uninstall.
 */
async function remove(context: MoveContext, move: Move, suspended: HelmRelease): Promise<void> {
  const { client } = context;
  const { timeout } = context.options;
  const subject = `HelmRelease ${formatKey(move.key)}`;
  const isDeleted = await until(`Waiting for Flux to see that ${subject} is suspended`, timeout, async () => {
    const live = await client.get(HelmReleases, move.key);
    assertSameSpec(live, suspended);
    if (!isObserved(live)) return undefined;
    await assertSameHistory(context, move);
    if (!(await client.get(Releases, move.key))) throw new Error('The Release was deleted meanwhile.');
    // The garbage collector would take along whatever names the HelmRelease as its owner, such as a Secret of values.
    const outcome = await client.delete(HelmReleases, move.key, { ...live.metadata, propagation: 'Orphan' });
    return outcome === 'changed' ? undefined : true;
  });
  if (!isDeleted)
    throw new Error(
      `Flux has not seen the suspension after ${roughly(timeout)}. Check that helm-controller runs. If it is upgrading, raise --timeout.`,
    );
}

function assertSameSpec(live: HelmRelease | undefined, planned: HelmRelease): asserts live is HelmRelease {
  const { uid, generation } = planned.metadata;
  if (live?.metadata.uid !== uid || live.metadata.generation !== generation) throw changed(planned);
}

function changed({ metadata }: HelmRelease): Error {
  return new Error(`HelmRelease ${formatKey(metadata)} has changed since the plan was made.`);
}

async function assertSameHistory(context: MoveContext, { release, storedAt, newest }: Move): Promise<void> {
  const now = (await withStored(context, release, ({ cluster }) => readHistory(cluster.storage, storedAt))).at(-1);
  if (now?.uid === newest?.uid && now?.status === newest?.status) return;
  const state = now ? `is at revision ${now.number} now, which is ${now.status}` : 'has no history any more';
  throw new Error(`${describeRelease(storedAt)} has changed since the plan was made: it ${state}.`);
}

async function awaitDeletion({ session, options }: MoveContext, { metadata }: HelmRelease): Promise<void> {
  const subject = `HelmRelease ${formatKey(metadata)}`;
  let live: HelmRelease | undefined;
  const isGone = await until(`Waiting for ${subject} to go`, options.timeout, async () => {
    live = await session.client.get(HelmReleases, metadata);
    return live?.metadata.uid === metadata.uid ? undefined : true;
  });
  if (!isGone) {
    const holders = live?.metadata.finalizers?.join(', ') ?? '';
    throw new Error(
      `${subject} is still there after ${roughly(options.timeout)}, held by ${holders}. Never resume it now: Flux would uninstall the release. Run this again to go on.`,
    );
  }
  if (live) throw new Error(`Something has made ${subject} again. Remove it from what applies it, and run this again.`);
  say(`Deleted ${subject}. Its workload stays.`);
}

/** Gives the release back to Flux, unless the deletion has begun: Flux would uninstall what is resumed then. */
async function callOff(client: Client, planned: HelmRelease, created: readonly NewObject[]): Promise<string> {
  const first = await client.get(HelmReleases, planned.metadata);
  const resumed =
    first &&
    (await client.patch(HelmReleases, first, (live) => {
      const { suspend: _, ...spec } = live.spec;
      return isSuspendedByMigrate(live) && !isTerminating(live) ? { ...live, spec } : undefined;
    }));
  if (!resumed || resumed.outcome === 'gone' || isTerminating(resumed.object)) return 'Run this again to go on.';

  const release = await client.get(Releases, planned.metadata);
  if (release && isHeld(release)) await client.delete(Releases, release.metadata, { uid: release.metadata.uid });
  for (const source of created.filter(({ kind }) => kind !== Releases.kind))
    await client.delete(kindOf(source), source.metadata);
  return 'The move is called off, and the release stays with Flux. It is safe to run this again.';
}
