import {
  LOCAL_CLUSTER,
  Releases,
  UNINSTALL_FINALIZER,
  type Condition,
  type OwnerRef,
  type Ownership,
  type Release,
  type ReleaseId,
} from '@belay/api';
import { hasCondition, hasFinalizer, isTerminating } from '@belay/k8s';
import {
  describeObjects,
  describeRelease,
  healthyCondition,
  listSome,
  readyCondition,
  requestsOf,
  sentence,
  storageOf,
} from '@belay/releases';
import type { Tone } from '../terminal/screen';

/** `working` and `retrying` end by themselves, `stalled` needs a person, and `paused` is what a person asked for. */
export type SummaryState = 'ready' | 'working' | 'retrying' | 'stalled' | 'paused' | 'orphaned' | 'gone';

export const TONE_OF: Record<SummaryState, Tone> = {
  ready: 'good',
  working: 'busy',
  retrying: 'warning',
  stalled: 'bad',
  paused: 'warning',
  orphaned: 'warning',
  gone: 'faint',
};

/** How an object that drives a Helm release is doing, whatever its kind. It is also what `-o` prints. */
export interface ObjectSummary extends OwnerRef {
  state: SummaryState;
  reason: string;
  message: string;
  suspended: boolean;
  deleting: boolean;
  /** The cluster is known once the kubeconfig has been used. */
  release?: Omit<ReleaseId, 'cluster'> & { cluster?: string };
  revision?: number;
  chartName?: string;
  chartVersion?: string;
  /** When the object was created, or its release orphaned. */
  since?: string;
  nextAttemptAt?: string;
  /** What a ready Release reports besides its revision: drift, inputs that are held back, or kept objects. */
  note?: string;
  /** The condition `Healthy` of a Release that has a deployed revision. */
  health?: Pick<Condition, 'status' | 'reason' | 'message'> & { since: string };
}

/** Whether the status is about the current spec, and about the deletion if there is one. */
export function hasCurrentStatus(release: Release): boolean {
  return release.status.observedGeneration === release.metadata.generation && readyCondition(release) !== undefined;
}

/** Whether the status is current, and also about the latest retry, rollback and redeploy. */
export function hasAnswered(release: Release): boolean {
  return hasCurrentStatus(release) && release.status.observedRequests === requestsOf(release);
}

/** Whether Belay has removed its finalizer, so that the deletion waits only for those of others. */
export function awaitsOtherFinalizers(release: Release): boolean {
  return isTerminating(release) && !hasFinalizer(release, UNINSTALL_FINALIZER);
}

/** Whether Belay has denied the Release access to its Helm release, which keeps it out of the queue for that. */
export function isDeniedAccess(release: Release): boolean {
  const type = release.status.cause?.type;
  return !isTerminating(release) && (type === 'PermissionMissing' || type === 'TargetForbidden');
}

export function summarizeRelease(release: Release): ObjectSummary {
  const { metadata, spec, status } = release;
  return {
    ...releaseRef(release),
    ...stateOf(release),
    suspended: spec.suspend ?? false,
    deleting: isTerminating(release),
    release: { cluster: spec.kubeConfig ? status.cluster : LOCAL_CLUSTER, ...storageOf(release) },
    revision: status.revision,
    chartName: status.chartName,
    chartVersion: status.chartVersion,
    since: metadata.creationTimestamp,
    nextAttemptAt: hasCurrentStatus(release) ? status.nextAttemptAt : undefined,
    health: healthOf(release),
  };
}

function healthOf(release: Release): ObjectSummary['health'] {
  const healthy = hasCurrentStatus(release) ? healthyCondition(release) : undefined;
  if (!healthy) return undefined;
  const { status, reason, message, lastTransitionTime: since } = healthy;
  return { status, reason, message, since };
}

/** A status about an older spec is never shown as current, because it would call a change deployed that is not. */
function stateOf(release: Release): Pick<ObjectSummary, 'state' | 'reason' | 'message' | 'note'> {
  const ready = readyCondition(release);
  if (awaitsOtherFinalizers(release)) {
    const holders = release.metadata.finalizers?.join(', ') ?? '';
    const message = `Belay has nothing left to do. The deletion waits for finalizers that are not Belay's: ${holders}.`;
    return { state: 'stalled', reason: 'Terminating', message };
  }
  if (!ready || !hasCurrentStatus(release)) {
    const news = isTerminating(release) ? 'the deletion' : ready ? 'the latest change' : 'this Release';
    return { state: 'working', reason: 'Pending', message: `Belay has not reported on ${news} yet.` };
  }
  const { reason, message } = ready;
  const holds = (type: string): boolean => hasCondition(release, type);
  if (ready.status === 'True') return { state: 'ready', reason, message, note: noteOn(release, message) };
  const { cause, nextAttemptAt } = release.status;
  const isUninstalling = isTerminating(release) && !cause && !nextAttemptAt && !holds('Stalled');
  if (ready.status === 'Unknown' || isUninstalling) return { state: 'working', reason, message };
  return { state: holds('Stalled') ? 'stalled' : holds('Reconciling') ? 'retrying' : 'paused', reason, message };
}

function noteOn({ status: { cause, drift, heldInputs, kept } }: Release, message: string): string | undefined {
  if (cause ? cause.summary === undefined : heldInputs) return message;
  const notes = [
    drift && `Drift detection found that ${listSome(drift)}.`,
    cause?.summary,
    kept && `Kept on purpose: ${describeObjects(kept)}.`,
  ];
  return notes.filter(Boolean).join(' ') || undefined;
}

export function isOrphan({ spec }: Ownership): boolean {
  return spec.phase === 'Orphaned';
}

/** An orphaned release is listed under the name of its last owner. */
export function summarizeOrphan({ metadata, spec }: Ownership): ObjectSummary {
  const { owner, release, orphaned, chart, inventory } = spec;
  return {
    ...owner,
    state: 'orphaned',
    reason: 'Orphaned',
    message: sentence(`${describeRelease(release)} was left behind${orphaned ? `: ${orphaned.because}` : ''}`),
    suspended: false,
    deleting: false,
    release,
    revision: inventory?.revision,
    chartName: chart?.name,
    chartVersion: chart?.version,
    since: orphaned?.at ?? metadata.creationTimestamp,
  };
}

export function byKey(a: ObjectSummary, b: ObjectSummary): number {
  const [left, right] = [a, b].map(({ namespace, name }) => `${namespace} ${name}`) as [string, string];
  return left < right ? -1 : Number(left > right);
}

/** The app that writes the object's status. */
export function writerOf({ deleting, state }: ObjectSummary): string {
  return deleting || state === 'orphaned' ? 'finalizer' : 'deployer';
}

export function releaseRef({ metadata: { namespace, name, uid } }: Release): OwnerRef {
  return { kind: Releases.kind, namespace, name, uid };
}
