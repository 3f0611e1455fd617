// When a request has ended, and how. Each rule reads only a status that was written after the request.
import type { Plan, Release } from '@belay/api';
import { isTerminating } from '@belay/k8s';
import { reportedRollback } from '@belay/releases';
import { hasAnswered, summarizeRelease } from '../status/summary';

export interface Outcome {
  isSuccess: boolean;
  message: string;
}

/** Given each version of the Release since the request, and undefined once it is gone. Returns nothing while it goes on. */
export type Judge = (release: Release | undefined) => Outcome | undefined;

const failure = (message: string): Outcome => ({ isSuccess: false, message });
const DELETED = failure('It was deleted meanwhile.');

/** A retry has worked if the Release is deployed, or is rolled back or gone where that is what was tried again. */
export function afterRetry(asked: Release): Judge {
  if (!isTerminating(asked)) return reportedRollback(asked) ? afterRollback(asked) : afterDeploy;
  return (release) => (release ? ending(release, 'none') : { isSuccess: true, message: 'Its deletion is done.' });
}

export function afterDeploy(release: Release | undefined): Outcome | undefined {
  return !release || isTerminating(release) ? DELETED : ending(release, 'Deployed');
}

export function afterRollback(asked: Release): Judge {
  const id = reportedRollback(asked)?.id;
  return (release) => {
    if (!release || isTerminating(release)) return DELETED;
    return reportedRollback(release)?.id === id
      ? ending(release, 'RolledBack')
      : failure('An edit of its spec, a resume or another rollback has ended this rollback.');
  };
}

/** An Approval changes nothing on the Release, so the status from before it is known by its plan. */
export function afterApproval(asked: Release, { id }: Plan): Judge {
  return (release) => {
    if (release?.status.plan?.id === id && !isTerminating(release)) return undefined;
    const outcome = afterDeploy(release);
    const isNew = (release?.status.revision ?? 0) > (asked.status.revision ?? 0);
    return outcome?.isSuccess && !isNew ? failure('The change was taken back, and nothing was upgraded.') : outcome;
  };
}

/** The first failed attempt is an outcome, though Belay tries again. A wait for dependencies is none. */
function ending(release: Release, success: 'Deployed' | 'RolledBack' | 'none'): Outcome | undefined {
  if (!hasAnswered(release)) return undefined;
  const { state, reason, message } = summarizeRelease(release);
  if (state === 'working' || (state === 'retrying' && reason === 'DependencyNotReady')) return undefined;
  // Belay's part of a deletion is done, and others may remove their finalizers at any moment.
  if (reason === 'Terminating') return undefined;
  return { isSuccess: reason === success, message };
}
