import { LOCAL_CLUSTER } from '@belay/api';
import { conditionOf, hasLostFinalizer, isObserved, locationOf, ownerRefOf, sharersOf } from '@belay/flux';
import { suspensionOf, type HelmRelease } from '@belay/flux';
import { isTerminating } from '@belay/k8s';
import { describeSharing, LOST_FINALIZER, SHARING_HARMS } from '@belay/releases';
import type { ObjectSummary } from './summary';

/** The user has read these objects, so there is no name to keep from them. */
const ALL_TRUSTED = { namespace: '', trustedNamespaces: '*' } as const;

/** `others` may include the HelmRelease itself. */
export function summarizeHelmRelease(release: HelmRelease, others: readonly HelmRelease[]): ObjectSummary {
  const { name, storageNamespace: namespace } = locationOf(release);
  const latest = release.status.history?.[0];
  const { state, reason, message } = assess(release, others);
  return {
    ...ownerRefOf(release),
    state,
    reason,
    message,
    suspended: release.spec.suspend ?? false,
    deleting: isTerminating(release),
    release: { cluster: release.spec.kubeConfig ? undefined : LOCAL_CLUSTER, namespace, name },
    revision: latest?.version,
    chartName: latest?.chartName,
    chartVersion: latest?.chartVersion,
    since: release.metadata.creationTimestamp,
  };
}

interface Assessment extends Pick<ObjectSummary, 'state' | 'reason' | 'message'> {
  /** Set where Belay has found something that Flux does not report. */
  found?: 'shared release' | 'lost finalizer' | 'repair';
}

/** What Flux cannot see comes before what its conditions say. */
export function assess(release: HelmRelease, others: readonly HelmRelease[]): Assessment {
  const sharers = sharersOf(release, others);
  const ready = conditionOf(release, 'Ready');
  if (isTerminating(release)) {
    const failure = ready?.status === 'False' && ready.message ? ` ${ready.message}` : '';
    const message = `The deletion waits for: ${release.metadata.finalizers?.join(', ') ?? ''}.${failure}`;
    return { state: failure ? 'retrying' : 'working', reason: 'Terminating', message };
  }
  if (sharers.length > 0) {
    const message = `${describeSharing(release, sharers, ALL_TRUSTED)} ${SHARING_HARMS}`;
    return { state: 'stalled', reason: 'OwnershipConflict', message, found: 'shared release' };
  }
  if (hasLostFinalizer(release))
    return { state: 'stalled', reason: 'FinalizerMissing', message: LOST_FINALIZER, found: 'lost finalizer' };
  if (suspensionOf(release) === 'ours') {
    return {
      state: 'working',
      reason: 'Repairing',
      message: 'Belay has suspended it to repair its storage.',
      found: 'repair',
    };
  }
  if (release.spec.suspend) {
    const message = 'Flux leaves it alone. Deleting it now would leave its workload running.';
    return { state: 'paused', reason: 'Suspended', message };
  }
  if (!ready || (ready.status === 'True' && !isObserved(release))) {
    const message = `Flux has not reported on ${ready ? 'the latest change' : 'this HelmRelease'} yet.`;
    return { state: 'working', reason: 'Pending', message };
  }
  const { reason = 'Unknown', message = '' } = ready;
  if (ready.status !== 'False') return { state: ready.status === 'True' ? 'ready' : 'working', reason, message };
  return { state: conditionOf(release, 'Stalled')?.status === 'True' ? 'stalled' : 'retrying', reason, message };
}
