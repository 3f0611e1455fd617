// From a Release to what helm and the engine are asked, for the deployer and for `belay diff` alike.
import {
  milliseconds,
  RETRY_ANNOTATION,
  STOP_HOOKS_ANNOTATION,
  type Journal,
  type Ownership,
  type Release,
} from '@belay/api';
import type { EngineOptions, RenderWork } from '@belay/engine';
import type { NextRevision, RenderRequest, Revision } from '@belay/helm';
import { postRenderingOf } from '@belay/inputs';
import { digestOf, hash, isRedeployDue, storageOf } from '@belay/releases';

/** The annotation names a revision, so that one request stops no hook of a later one. */
export function mayStopHooksOf({ metadata }: Release, revision: number): boolean {
  return metadata.annotations?.[STOP_HOOKS_ANNOTATION] === String(revision);
}

/** What the Release asks of the engine for the operation that follows the revision `after`. */
export function engineOptions(release: Release, after: number, operation: Journal['operation']): EngineOptions {
  const { spec } = release;
  const { maxHistory, createNamespace, takeOver, recreate, health } = spec;
  const own: Release['spec']['upgrade'] = spec[operation === 'delete' ? 'deletion' : operation];
  return {
    timeout: milliseconds(own?.timeout ?? spec.timeout),
    wait: own?.wait ?? spec.wait,
    skipHooks: own?.skipHooks,
    cleanupOnFail: own?.cleanupOnFail,
    maxHistory,
    createNamespace,
    takeOver,
    recreate,
    health,
    stopHooks: mayStopHooksOf(release, after) ? 'all' : 'those that cannot start',
  };
}

/** What a render takes from the Release, beside its chart and values. */
export function renderOptions(release: Release): Omit<RenderRequest, 'chart' | 'values' | keyof NextRevision> {
  const { kubeConfig, skipSchemaValidation } = release.spec;
  // Whoever may read storage in another namespace or cluster may not read the Release's Secrets.
  const omitsSecrets = kubeConfig !== undefined || storageOf(release).namespace !== release.metadata.namespace;
  return { ...postRenderingOf(release), skipSchemaValidation, omitsSecrets };
}

/** What the Release asks for the chart's `crds/`. */
export function crdsOf({ spec }: Release, operation: NextRevision['mode']): Release['spec']['crds'] {
  return (operation === 'install' && spec.install?.crds) || spec.crds;
}

/** With `Skip` the engine is given no files, so any policy will do. */
export function crdPolicyOf(crds: Release['spec']['crds']): RenderWork['policy'] {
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
