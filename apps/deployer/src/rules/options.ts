import { milliseconds, STOP_HOOKS_ANNOTATION, type Release } from '@belay/api';
import type { EngineOptions } from '@belay/engine';

/** What the Release asks of the engine for the operation that follows the revision `after`. */
export function engineOptions({ metadata, spec }: Release, after: number): EngineOptions {
  const { wait, maxHistory, createNamespace, takeOver, recreate, health } = spec;
  // The annotation names a revision, so that one request stops no hook of a later one.
  const mayStopHooks = metadata.annotations?.[STOP_HOOKS_ANNOTATION] === String(after);
  return {
    timeout: milliseconds(spec.timeout),
    wait,
    maxHistory,
    createNamespace,
    takeOver,
    recreate,
    health,
    stopHooks: mayStopHooks ? 'all' : 'those that cannot start',
  };
}
