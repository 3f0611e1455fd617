import type { CauseType } from '@belay/api';
import { WorkerLimit } from '@belay/k8s';
import type { HelmError } from '../messages/failure';
import type { Exit } from './process';

/** With `mayNeedMemory`, another try with more may succeed. */
export type HelmFailure = { ok: false; mayNeedMemory?: boolean } & HelmError;
export type HelmResult<T> = ({ ok: true } & T) | HelmFailure;

/** Carries a failure that is safe to show out of a render. */
export class Failed extends Error {
  constructor(readonly result: HelmFailure) {
    super(result.message);
  }
}

export const LOOK_FOR = 'Look for a template that loops, or builds something huge';

export function failed(message: string, type: CauseType): Failed {
  return new Failed({ ok: false, message, cause: { type } });
}

export function outOfMemory(program: string, memory = 0): Failed {
  const message = `${program} needs more than ${Math.floor(memory / 2 ** 20)} MiB of memory, its share of BELAY_RENDER_MEMORY. ${LOOK_FOR}`;
  return new Failed({ ...failed(message, 'RenderLimit').result, mayNeedMemory: true });
}

export function tooMuchWork(error: unknown): HelmFailure {
  if (!(error instanceof WorkerLimit)) throw error;
  return failed(`the chart, its values or its error are too large: reading them ${error.message}`, 'RenderLimit')
    .result;
}

/** Describes an exit with no error line. The output is not quoted, because it may hold anything, including values. */
export function describeExit(status: Exit['status']): string {
  if (status === 'SIGKILL') return 'helm was killed, perhaps for lack of memory';
  return `helm ended with ${typeof status === 'number' ? `exit status ${status}` : status} and gave no reason`;
}
