import { UNINSTALLED_LABEL, type Journal } from '@belay/api';
import {
  distinctObjects,
  objectId,
  readState,
  withRelease,
  type History,
  type NextRevision,
  type Revision,
  type RevisionState,
  type StoredRelease,
} from '@belay/helm';
import { isAlreadyExists, isForbidden, metadataOnly, Namespaces } from '@belay/k8s';
import { describeRelease, hasNoRelease, isPending, newestNumber, reachedDeployed } from '@belay/releases';
import { itemOf } from './actions/prune';
import { rollOut, type Parsed, type Rollout } from './actions/rollout';
import {
  saveState,
  type EngineOptions,
  type EngineResult,
  type LockedRelease,
  type ReleaseContext,
  type Run,
} from './context';
import { orFailure, rethrowAsFailure, StepFailed } from './failure';
import { packRevision, withPacked, type PackedRevision } from './pack';
import { planRevision, type DeployPlan, type PlanRequest } from './plan';
import { canResume, resume } from './resume';
import { MAX_LISTED, newJournal } from './rules/journal';
import { at } from './rules/object';
import {
  addLabels,
  createRevision,
  customLabels,
  fence,
  historyOf,
  isStoredByEngine,
  PRE_INSTALL_LABEL,
  rewrite,
  unlessStorageRefuses,
  withStatus,
} from './store';
import { assertApproved, summarize, type Approvable } from './summary';

export interface DeployRequest extends EngineOptions, Approvable {
  /** For the revision's Secret, beside those that it inherits. */
  labels?: Record<string, string>;
  /** `CrdPlan.names`. Helm stores no subchart, so only the inventory can remember its CRDs. */
  crdNames?: string[];
  /** For the journal, by which the caller can tell later whether a retry has been asked for since. */
  retry?: string;
}

/** What the next revision is rendered as. A first install that failed stays an install. */
export async function nextRevision(context: ReleaseContext, known?: History): Promise<NextRevision> {
  const history = known ?? (await historyOf(context));
  const revision = newestNumber(history) + 1;
  if (hasNoRelease(history) || !reachedDeployed(history)) return { mode: 'install', revision };
  const base = history.findLast(({ status }) => status === 'deployed') ?? history.at(-1);
  return { mode: 'upgrade', revision, firstDeployed: base && (await firstDeployedOf(context, base)) };
}

function firstDeployedOf(context: ReleaseContext, revision: Revision): Promise<string | undefined> {
  return readState(context.storage, revision, context, ({ info }) => info.first_deployed);
}

/**
 * Installs or upgrades to what `Helm.render` gave. A failure with no `revision` has changed nothing. It lets go of
 * `rendered` before it waits for anything, and so should the caller.
 */
export async function deploy(
  locked: LockedRelease,
  rendered: StoredRelease,
  request: DeployRequest,
): Promise<EngineResult<Rollout>> {
  const history = await historyOf(locked);
  const operation = rendered.info.status === 'pending-install' ? 'install' : 'upgrade';
  const newest = hasNoRelease(history) ? undefined : history.at(-1);
  const labels = { ...(newest && customLabels(newest)), ...request.labels };
  if (operation === 'install' && (await hasRunPreInstallHooks(locked, history)))
    labels[PRE_INSTALL_LABEL] = 'succeeded';
  const description = operation === 'install' ? 'Initial install underway' : 'Preparing upgrade';
  const packed = await orFailure(() => packRevision({ ...rendered, info: { ...rendered.info, description } }));
  return packed.ok ? start(locked, history, operation, packed, { ...request, labels }) : packed;
}

/** Whether the pre-install hooks of a first install that failed have all succeeded. */
export async function hasRunPreInstallHooks(context: ReleaseContext, history: History): Promise<boolean> {
  const revision = hasNoRelease(history) ? undefined : history.at(-1);
  if (!revision) return false;
  if (revision.labels[PRE_INSTALL_LABEL]) return true;
  // One that failed under helm has no label to say so.
  const haveSucceeded = ({ hooks: all }: RevisionState): boolean => {
    const hooks = all.filter(({ events }) => events.includes('pre-install'));
    return hooks.length > 0 && hooks.every((hook) => at(hook, 'last_run.phase') === 'Succeeded');
  };
  return !isStoredByEngine(revision) && (await readState(context.storage, revision, context, haveSucceeded)) === true;
}

/** Deploys a stored revision again, as a new one. It runs no helm. */
export async function rollBack(
  locked: LockedRelease,
  to: number,
  request: DeployRequest,
): Promise<EngineResult<Rollout>> {
  const history = await historyOf(locked);
  const target = history.find(({ number }) => number === to);
  const firstDeployed = target && (await firstDeployedOf(locked, history.at(-1) as Revision));
  const repack = ({ info: { deleted: _, ...info }, ...earlier }: StoredRelease): Promise<PackedRevision> =>
    packRevision({
      ...earlier,
      version: newestNumber(history) + 1,
      apply_method: 'ssa',
      info: {
        ...info,
        status: 'pending-rollback',
        description: `Rollback to ${to}`,
        rollback_revision: to,
        first_deployed: firstDeployed ?? info.first_deployed,
        last_deployed: new Date(locked.clock.now()).toISOString(),
      },
    });
  const packed =
    target && (await withRelease(locked.storage, target, locked, (earlier) => orFailure(() => repack(earlier))));
  if (!packed) {
    const message = `${describeRelease(locked.release)} has no revision ${to} that can be read.`;
    return { ok: false, cause: { type: 'HelmFailed' }, message };
  }
  const labels = { ...customLabels(target), ...request.labels };
  return packed.ok ? start(locked, history, 'rollback', packed, { ...request, labels }) : packed;
}

async function start(...revision: Parameters<typeof store>): Promise<EngineResult<Rollout>> {
  const stored = await unlessStorageRefuses(() => store(...revision));
  // With no `await` here, this call's arguments are garbage while the rollout waits.
  return stored.ok ? finish(stored.run, stored.parsed) : stored;
}

function finish(run: Run, parsed: Parsed): Promise<EngineResult<Rollout>> {
  return unlessStorageRefuses(() => rollOut(run, parsed));
}

/** Plans the revision and, unless it is refused, stores it as pending. */
async function store(
  locked: LockedRelease,
  history: History,
  operation: PlanRequest['operation'],
  stored: PackedRevision,
  request: DeployRequest,
): Promise<EngineResult<{ run: Run; parsed: Parsed }>> {
  const newest = history.at(-1);
  if (stored.version !== newestNumber(history) + 1)
    throw new Error(`the history of ${describeRelease(locked.release)} has changed since it was rendered`);
  if (newest && (newest.status === 'uninstalling' || (isPending(newest) && !isStoredByEngine(newest)))) {
    throw new Error(
      `revision ${newest.number} of ${describeRelease(locked.release)} is ${newest.status}, and must be repaired first`,
    );
  }

  return orFailure(async () => {
    const { inventory } = locked.state;
    const { parsed, own, ...plan } = await withPacked(locked, stored, async (texts) => {
      const plan = await planRevision(
        locked,
        { ...texts, version: stored.version },
        { ...request, operation, history, inventory },
      );
      assertApproved(request, summarize(plan, []));
      const { outline, upToDate, contents, toWrite } = plan;
      const parsed = { outline, upToDate, ...(stored.texts && { contents, toWrite }) };
      return {
        parsed,
        own: contents.objects.map(itemOf),
        inventory: plan.inventory,
        changes: changesOf(plan, request),
      };
    });
    if (request.createNamespace) await createNamespace(locked);
    if (newest) await closePrevious(locked, newest, request);

    const before = { journal: locked.state.journal, inventory: locked.state.inventory };
    const journal: Journal = {
      ...newJournal(operation, stored.version, before.journal),
      ...plan.changes,
      description: stored.description,
      retry: request.retry,
      ...(request.crdNames?.length && { crdNames: request.crdNames }),
      ...(operation === 'install' && request.labels?.[PRE_INSTALL_LABEL] && { skips: 'install-only hooks' }),
    };
    const objects = distinctObjects([...own, ...plan.inventory.objects]);
    // An install after `helm uninstall --keep-history` is a first install, whatever the record remembers.
    const everDeployed = plan.inventory.everDeployed && !(operation === 'install' && newest?.status === 'uninstalled');
    // The record comes first: whatever the revision makes must be listed even if Helm's storage is deleted.
    await saveState(locked, {
      journal,
      inventory: {
        ...plan.inventory,
        objects,
        everDeployed,
        pending: true,
        pendingObjects: distinctObjects(own).length,
      },
    });
    try {
      const revision = await createRevision(locked, stored, request.labels ?? {});
      return { run: { ...locked, journal, options: request, revision }, parsed };
    } catch (error) {
      // The revision was refused, so the one before it needs its journal back.
      if (error instanceof StepFailed) await saveState(locked, before);
      throw error;
    }
  });
}

/** What the journal must remember of the plan. */
function changesOf(
  { changes }: DeployPlan,
  { cleanupOnFail }: EngineOptions,
): Pick<Journal, 'takenOver' | 'pruned' | 'created'> {
  const takenOver = changes.flatMap((change) => (change.action === 'take over' ? [objectId(change.object.ref)] : []));
  const pruned = changes.flatMap((change) => (change.action === 'delete' ? [change.ref] : [])).slice(0, MAX_LISTED);
  // The changes start with one for each object of the manifest, in its order.
  const created = cleanupOnFail ? changes.flatMap(({ action }, position) => (action === 'create' ? position : [])) : [];
  return {
    ...(takenOver.length > 0 && { takenOver }),
    ...(pruned.length > 0 && { pruned }),
    ...(created.length > 0 && { created }),
  };
}

/** A revision that new inputs have overtaken is failed. One that `helm uninstall --keep-history` left is labelled. */
async function closePrevious(locked: LockedRelease, revision: Revision, options: EngineOptions): Promise<void> {
  const previous = { ...locked, revision };
  const { journal } = locked.state;
  if (revision.status === 'uninstalled') {
    // The label tells later that the revisions up to this one belong to an earlier install.
    await addLabels(previous, { [UNINSTALLED_LABEL]: String(revision.number) });
  } else if (isPending(revision) && canResume([revision], journal) && (journal?.step === 'done' || journal?.failure)) {
    // It has its outcome, and lacks only its last writes. The revision before it may be superseded already.
    await resume(locked, options);
  } else if (isPending(revision)) {
    await fence(previous);
    await rewrite(
      locked,
      previous.revision,
      withStatus('failed', 'Replaced by a newer revision before it was finished'),
    );
  }
}

/** A namespace that exists is never touched, and the identity needs no permission to create it then. */
async function createNamespace({ client, storage, release, signal, assertLocked }: LockedRelease): Promise<void> {
  const name = release.namespace;
  const ref = { apiVersion: 'v1', kind: 'Namespace', name };
  const exists = await storage.get(metadataOnly(Namespaces), { name }, { signal }).catch((error: unknown) => {
    // A kubeconfig that is confined to the namespace may not read it.
    if (!isForbidden(error)) throw error;
    return true;
  });
  if (exists) return;
  await assertLocked();
  await client.create(Namespaces, { metadata: { name, labels: { name } } }, { signal }).catch((error: unknown) => {
    if (!isAlreadyExists(error)) rethrowAsFailure(error, release, ref);
  });
}
