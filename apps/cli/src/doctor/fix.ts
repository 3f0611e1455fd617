import { Releases } from '@belay/api';
import { HelmReleases, ownerRefOf, requestReconcile, type HelmRelease } from '@belay/flux';
import {
  backUp,
  deleteRevision,
  describeRepair,
  explainProblem,
  historyFromPayloads,
  pruneBackups,
  readHistory,
  repair,
  storageKey,
  type BackupStore,
  type Revision,
} from '@belay/helm';
import { EventRecorder, formatKey, messageOf, type Client, type EventOccurrence, type Key } from '@belay/k8s';
import { describeOwner, sentence } from '@belay/releases';
import { relabelAfterRepair } from '@belay/runtime';
import { userLog } from '../cluster';
import { addTo } from '../groups';
import { warn } from '../terminal/output';
import { ownersOfBackups } from './backups';
import { step, type Stuck } from './finding';
import { planUnderFlux } from './flux';
import { isSameHistory, type StuckRelease } from './storage';

const EVENTS_TIMEOUT = 10_000;
const CHANGED = 'Its storage changed after it was examined. Run doctor again.';

/** A stuck release, and the HelmRelease that drives it, if one does. */
export interface Repairable extends StuckRelease {
  helmRelease?: HelmRelease;
}

/** One write to a revision. */
interface RevisionWrite {
  revision: Revision;
  backup: Key;
  event: { reason: string; message: string };
  /** What became of the problem of that type, if this write was for it. */
  outcome: (type: string) => string | undefined;
}

/** Repairs each release that is still as it was examined, and returns what has become of its finding. */
export async function fixAll(client: Client, cases: ReadonlyMap<Stuck, Repairable>): Promise<Map<Stuck, Stuck>> {
  const recorder = new EventRecorder(client, { component: 'belay-doctor', instance: 'belay-doctor', log: userLog });
  const backups = new Map<string, Key[]>();
  const outcomes = new Map<Stuck, Stuck>();

  for (const [finding, stuck] of cases) {
    const changes: RevisionWrite[] = [];
    const because = await fix(client, stuck, (change) => {
      changes.push(change);
      addTo(backups, finding.namespace, change.backup);
      recorder.record({ object: subjectOf(finding, change.revision), type: 'Normal', ...change.event });
    }).catch((error: unknown) => sentence(messageOf(error)));
    const problems = finding.problems.map((entry) => {
      const change = changes.find(({ revision }) => revision.number === entry.revision);
      const done = change?.outcome(entry.type);
      return change && done ? { ...entry, done: `${done}.`, backup: change.backup.name } : entry;
    });
    outcomes.set(finding, {
      ...finding,
      problems,
      ...(because
        ? { state: 'failed', because, next: [] }
        : { state: 'repaired', next: await askFluxToReconcile(client, stuck, finding) }),
    });
  }

  for (const [namespace, keep] of backups) {
    await pruneBackups({ client, namespace }, Date.now(), { keep }).catch((error: unknown) =>
      warn(`Cannot prune the backups in namespace ${namespace}: ${messageOf(error)}`),
    );
  }
  await recorder.flush(AbortSignal.timeout(EVENTS_TIMEOUT));
  return outcomes;
}

/** Returns why the release was not repaired, or undefined if it was. */
async function fix(
  client: Client,
  stuck: Repairable,
  onChange: (change: RevisionWrite) => void,
): Promise<string | undefined> {
  const { release, history, decodedHistory, helmRelease } = stuck;
  const plan = helmRelease
    ? planUnderFlux(stuck, helmRelease)
    : ({ type: 'repair', problems: stuck.problems } as const);
  if (plan.type === 'leave') return `${plan.reason}.`;

  const lost =
    plan.type === 'install again'
      ? plan.revisions
      : plan.problems.flatMap(({ type, revision }) => (type === 'undecodable' ? revision : []));
  const left = history.filter(({ uid }) => !lost.some((revision) => revision.uid === uid));
  const owners = await ownersOfBackups(client, release, left, helmRelease);
  const store = { client, namespace: release.namespace, owners };

  // A write's precondition covers its own revision, but not a new one that a helm has begun.
  if (!isSameHistory(history, await readHistory(client, release))) return CHANGED;
  if (helmRelease && (await hasChanged(client, helmRelease))) {
    return `${describeOwner(ownerRefOf(helmRelease))} was edited or deleted after it was examined. Run doctor again.`;
  }
  if (plan.type === 'install again') return deleteHistory(client, plan.revisions, store, onChange);

  const outcome = await repair(client, plan.problems, {
    backups: store,
    onRepaired: (repaired) =>
      onChange({
        ...repaired,
        event: describeRepair(repaired),
        outcome: (type) => repaired.problems.filter((each) => each.type === type).map(explainProblem)[0]?.done,
      }),
  });
  if (outcome === 'changed') return CHANGED;
  // A Belay that is stopped now reads these storage labels when it comes back.
  await relabelAfterRepair(client, historyFromPayloads(decodedHistory), plan.problems);
  return undefined;
}

/** An edit and a deletion both raise the generation, and either can make Flux start an uninstall. */
async function hasChanged(client: Client, { metadata }: HelmRelease): Promise<boolean> {
  const live = await client.get(HelmReleases, metadata);
  return live?.metadata.uid !== metadata.uid || live.metadata.generation !== metadata.generation;
}

async function deleteHistory(
  client: Client,
  revisions: readonly Revision[],
  store: BackupStore,
  onChange: (change: RevisionWrite) => void,
): Promise<string | undefined> {
  for (const revision of revisions) {
    const backup = await backUp(client, revision, store);
    if (typeof backup === 'string' || (await deleteRevision(client, revision)) !== 'deleted') return CHANGED;
    const done = `Deleted revision ${revision.number}, so that Flux installs again and runs the install hooks`;
    const message = `Repaired Helm release ${formatKey(revision.release)}, with a backup in Secret ${formatKey(backup)}. ${done}.`;
    onChange({ revision, backup, event: { reason: 'RevisionDeleted', message }, outcome: () => done });
  }
  return undefined;
}

/** A HelmRelease that is stalled, or deep in its back-off, would not notice the repair. Returns what is left to do. */
async function askFluxToReconcile(
  client: Client,
  { helmRelease }: Repairable,
  { next }: Stuck,
): Promise<Stuck['next']> {
  if (!helmRelease || helmRelease.spec.suspend) return next;
  const who = describeOwner(ownerRefOf(helmRelease));
  try {
    await client.patch(HelmReleases, helmRelease, (live) => requestReconcile(live, Date.now()));
    return [step(`Flux has been asked to reconcile ${who}.`), ...next.slice(1)];
  } catch (error) {
    warn(`Cannot ask Flux to reconcile ${who}: ${messageOf(error)}`);
    return next;
  }
}

function subjectOf({ owner }: Stuck, revision: Revision): EventOccurrence['object'] {
  if (!owner) return { apiVersion: 'v1', kind: 'Secret', ...storageKey(revision), uid: revision.uid };
  return { apiVersion: (owner.kind === Releases.kind ? Releases : HelmReleases).apiVersion, ...owner };
}
