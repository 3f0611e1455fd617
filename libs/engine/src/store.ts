// Writes to Helm's storage. Each is fenced: it is made only under the lock, and only while the revision is the newest.
import type { Journal } from '@belay/api';
import {
  deleteRevision,
  HELM_STORAGE_TYPE,
  labelRevision,
  readHistory,
  rewriteRevision,
  storageKey,
  toRevision,
  Undecodable,
  type History,
  type Revision,
  type RevisionState,
  type RevisionStatus,
  type StoredRelease,
} from '@belay/helm';
import { isForbidden, Secrets } from '@belay/k8s';
import { describeRelease } from '@belay/releases';
import type { EngineOperation, EngineResult, FailedOperation, LockedRelease, ReleaseContext, Run } from './context';
import { rethrowAsFailure, toFailure } from './failure';
import type { PackedRevision } from './pack';
import { hooksFor, type HookStep } from './rules/hooks';
import type { HookEvent } from './rules/journal';
import { surplusRevisions } from './rules/plan';

/** On a revision that the engine stored: its own number, since Helm copies labels to later revisions. */
const ENGINE_LABEL = 'belay.dev/engine';
/** On a revision of a first install, once the pre-install hooks have all succeeded. */
export const PRE_INSTALL_LABEL = 'belay.dev/pre-install';

export function isStoredByEngine(revision: Revision): boolean {
  return revision.labels[ENGINE_LABEL] === String(revision.number);
}

export function historyOf({ storage, release, storedAt, signal }: ReleaseContext): Promise<History> {
  return readHistory(storage, storedAt ?? release, { signal });
}

/**
 * Throws if the lock was lost, or if a person's helm has stepped in: `helm rollback` and `helm uninstall` both ignore
 * a pending revision.
 */
export async function fence(run: LockedRelease & { revision: Revision | undefined }): Promise<History> {
  const history = await historyOf(run);
  const newest = history.at(-1);
  if (newest?.uid !== run.revision?.uid || newest?.status !== run.revision?.status) {
    const now = newest ? `its newest revision is now ${newest.number}, which is ${newest.status}` : 'it is gone';
    throw new Error(`someone else has changed the history of ${describeRelease(run.release)}: ${now}`);
  }
  run.revision = newest;
  await run.assertLocked();
  return history;
}

/** It is no StepFailed, because a failure that cannot be stored cannot fail a revision. */
class StorageRefused extends Error {
  constructor(readonly result: FailedOperation) {
    super(result.message);
  }
}

/** Makes a refused write to a stored revision the result of the operation, so that it does not pass for trouble. */
export async function unlessStorageRefuses<T>(operation: () => Promise<EngineResult<T>>): Promise<EngineResult<T>> {
  try {
    return await operation();
  } catch (error) {
    if (error instanceof StorageRefused) return error.result;
    throw error;
  }
}

async function writeRevision(locked: LockedRelease, revision: Revision, write: () => Promise<string>): Promise<void> {
  await locked.assertLocked();
  const outcome = await write().catch((error: unknown) => {
    const failure = toFailure(error, locked.release, { apiVersion: 'v1', kind: 'Secret', ...storageKey(revision) });
    throw new StorageRefused({ ok: false, revision: revision.number, isUnfinished: true, ...failure });
  });
  if (outcome !== 'changed') return;
  throw new Error(
    `revision ${revision.number} of ${describeRelease(locked.release)} changed while it was being written`,
  );
}

/** Stores a new revision. Its name is taken only once, so of two writers one is refused. */
export async function createRevision(
  locked: LockedRelease,
  { version, status, data }: PackedRevision,
  labels: Record<string, string>,
): Promise<Revision> {
  const { client, release, clock, signal } = locked;
  const key = storageKey({ release, number: version });
  const metadata = {
    ...key,
    labels: {
      ...labels,
      [ENGINE_LABEL]: String(version),
      name: release.name,
      owner: 'helm',
      status,
      version: String(version),
      modifiedAt: String(Math.floor(clock.now() / 1000)),
    },
  };
  await locked.assertLocked();
  const secret = await client
    .create(Secrets, { metadata, type: HELM_STORAGE_TYPE, data: { release: data } }, { signal })
    .catch((error: unknown) => rethrowAsFailure(error, release, { apiVersion: 'v1', kind: 'Secret', ...key }));
  return toRevision(secret) as Revision;
}

/** Changes the status of the run's own revision, and stores the outcomes of its hooks as `helm status` shows them. */
export async function setStatus(
  run: Run,
  steps: readonly HookStep[] | undefined,
  info: Partial<StoredRelease['info']>,
): Promise<void> {
  await fence(run);
  await rewrite(run, run.revision, (stored) => ({
    info: { ...stored.info, ...info },
    hooks: withLastRuns(stored, steps ?? [], run.journal),
  }));
  run.revision = { ...run.revision, status: info.status ?? run.revision.status };
}

export function rewrite(
  locked: LockedRelease,
  revision: Revision,
  change: (stored: RevisionState) => RevisionState,
): Promise<void> {
  const { client, clock, signal } = locked;
  const labels = { modifiedAt: String(Math.floor(clock.now() / 1000)) };
  return writeRevision(locked, revision, () => rewriteRevision(client, revision, change, labels, { signal }));
}

export function withStatus(status: RevisionStatus, description?: string): (stored: RevisionState) => RevisionState {
  return (stored) => ({
    ...stored,
    info: { ...stored.info, status, description: description ?? stored.info.description },
  });
}

/** An earlier revision that cannot be decoded must not hold up a new one, so only its label is changed. */
export async function supersede(run: Run, earlier: Revision, description?: string): Promise<void> {
  try {
    await rewrite(run, earlier, withStatus('superseded', description));
  } catch (error) {
    if (!(error instanceof Undecodable)) throw error;
    await writeRevision(run, earlier, () =>
      labelRevision(run.client, earlier, { status: 'superseded' }, { signal: run.signal }),
    );
  }
}

/** Labels the newest revision. */
export async function addLabels(
  run: LockedRelease & { revision: Revision },
  labels: Record<string, string>,
): Promise<void> {
  await fence(run);
  await writeRevision(run, run.revision, () => labelRevision(run.client, run.revision, labels, { signal: run.signal }));
}

/**
 * The newest revision goes last, so that a crash leaves a release that is still `uninstalling`. One fence serves all,
 * since each deletion is refused if its revision has changed since.
 */
export async function purgeHistory(run: EngineOperation): Promise<void> {
  for (const revision of await fence(run))
    await writeRevision(run, revision, () => deleteRevision(run.client, revision, { signal: run.signal }));
}

function withLastRuns({ hooks }: RevisionState, steps: readonly HookStep[], journal: Journal): StoredRelease['hooks'] {
  const result = [...hooks];
  const events = new Set(journal.hooks.map(({ event }) => event));
  const inOrder = new Map([...events].map((event) => [event, hooksFor(steps, event as HookEvent, journal)]));
  for (const { event, index, phase, startedAt, completedAt } of journal.hooks) {
    const position = inOrder.get(event)?.[index]?.position ?? -1;
    const hook = result[position];
    if (!hook) continue;
    const time = (ms: number | undefined): string | undefined =>
      ms === undefined ? undefined : new Date(ms).toISOString();
    result[position] = {
      ...hook,
      delete_policies: hook.delete_policies ?? ['before-hook-creation'],
      // Helm knows no revision that has ended with a hook still running.
      last_run: {
        started_at: time(startedAt),
        completed_at: time(completedAt),
        phase: phase === 'Running' ? 'Failed' : phase,
      },
    };
  }
  return result;
}

/** The labels that a later revision inherits. */
export function customLabels({ labels }: Revision): Record<string, string> {
  const { name, owner, status, version, createdAt, modifiedAt, ...custom } = labels;
  return custom;
}

/** A history that is too long does less harm than a deploy that fails, so a missing permission is no error. */
export async function trimHistory(run: Run): Promise<void> {
  if (!run.options.maxHistory || run.revision.number <= run.options.maxHistory) return;
  try {
    for (const revision of surplusRevisions(await fence(run), run.options.maxHistory)) {
      await run.assertLocked();
      await deleteRevision(run.client, revision, { signal: run.signal });
    }
  } catch (error) {
    if (!isForbidden(error)) throw error;
  }
}
