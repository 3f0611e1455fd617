// From a Release to what helm and the engine are asked, for the deployer and for `belay diff` alike.
import { milliseconds, RETRY_ANNOTATION, STOP_HOOKS_ANNOTATION, type Ownership, type Release } from '@belay/api';
import type { EngineOptions, RenderWork } from '@belay/engine';
import type { RenderRequest, Revision } from '@belay/helm';
import { digestOf, hash, isRedeployDue, storageOf } from '@belay/releases';

/** The annotation names a revision, so that one request stops no hook of a later one. */
export function mayStopHooksOf({ metadata }: Release, revision: number): boolean {
  return metadata.annotations?.[STOP_HOOKS_ANNOTATION] === String(revision);
}

/** What the Release asks of the engine for the operation that follows the revision `after`. */
export function engineOptions(release: Release, after: number): EngineOptions {
  const { spec } = release;
  const { wait, maxHistory, createNamespace, takeOver, recreate, health } = spec;
  return {
    timeout: milliseconds(spec.timeout),
    wait,
    maxHistory,
    createNamespace,
    takeOver,
    recreate,
    health,
    stopHooks: mayStopHooksOf(release, after) ? 'all' : 'those that cannot start',
  };
}

/** What a render takes from the Release, beside its chart and values. */
export function renderOptions(
  release: Release,
): Pick<RenderRequest, 'postRenderers' | 'postRenderHooks' | 'omitsSecrets'> {
  const { kubeConfig, postRenderers, postRenderHooks } = release.spec;
  // Whoever may read storage in another namespace or cluster may not read the Release's Secrets.
  const omitsSecrets = kubeConfig !== undefined || storageOf(release).namespace !== release.metadata.namespace;
  return { postRenderers, postRenderHooks, omitsSecrets };
}

/** With `Skip` the engine is given no files, so any policy will do. */
export function crdPolicyOf({ spec: { crds } }: Release): RenderWork['policy'] {
  return crds === 'Skip' ? 'Create' : crds;
}

/** Stands for the retry that was last asked for, if any was. */
export function retryOf({ metadata }: Release): string | undefined {
  const retry = metadata.annotations?.[RETRY_ANNOTATION];
  return retry === undefined ? undefined : hash(retry);
}

/** Whether the journal's revision was rendered from today's inputs, and no retry or redeploy has been asked for since. */
export function isOfSameRequest(
  { release, record, desired }: { release: Release; record: Ownership | undefined; desired: { digest?: string } },
  revision: Revision,
): boolean {
  const retry = retryOf(release);
  const isRetried = retry !== undefined && retry !== record?.spec.journal?.retry;
  if (isRetried || isRedeployDue(release, revision)) return false;
  return desired.digest !== undefined && digestOf(revision) === desired.digest;
}
