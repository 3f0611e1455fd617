import { milliseconds, STOP_HOOKS_ANNOTATION, type Release } from '@belay/api';
import type { EngineOptions } from '@belay/engine';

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
