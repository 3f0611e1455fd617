import { LOCAL_CLUSTER, Releases, UNINSTALL_FINALIZER, type Ownership, type Release, type ReleaseId } from '@belay/api';
import { hasFinalizer, isTerminating } from '@belay/k8s';
import { describeRelease, readyCondition, sentence, storageOf } from '@belay/releases';
import type { Tone } from '../terminal/screen';

/** `working` and `retrying` end by themselves, `stalled` needs a person, and `paused` is what a person asked for. */
export type State = 'ready' | 'working' | 'retrying' | 'stalled' | 'paused' | 'orphaned' | 'gone';

export const TONE_OF: Record<State, Tone> = {
  ready: 'good',
  working: 'busy',
  retrying: 'warning',
  stalled: 'bad',
  paused: 'warning',
  orphaned: 'warning',
  gone: 'faint',
};

/** How an object that drives a Helm release is doing, whatever its kind. It is also what `-o` prints. */
export interface Summary {
  kind: string;
  namespace: string;
  name: string;
  uid: string;
  state: State;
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
}

/** The status is about today's spec, and about the deletion if there is one. */
function isObserved(release: Release): boolean {
  return release.status.observedGeneration === release.metadata.generation && readyCondition(release) !== undefined;
}

export function summarizeRelease(release: Release): Summary {
  const { metadata, spec, status } = release;
  return {
    kind: Releases.kind,
    namespace: metadata.namespace,
    name: metadata.name,
    uid: metadata.uid,
    ...verdictOn(release),
    suspended: spec.suspend ?? false,
    deleting: isTerminating(release),
    release: { cluster: spec.kubeConfig ? status.cluster : LOCAL_CLUSTER, ...storageOf(release) },
    revision: status.revision,
    chartName: status.chartName,
    chartVersion: status.chartVersion,
    since: metadata.creationTimestamp,
    nextAttemptAt: isObserved(release) ? status.nextAttemptAt : undefined,
  };
}

/** A status about an older spec is never shown as today's: it would call a change deployed that is not. */
function verdictOn(release: Release): Pick<Summary, 'state' | 'reason' | 'message'> {
  const ready = readyCondition(release);
  if (isTerminating(release) && !hasFinalizer(release, UNINSTALL_FINALIZER)) {
    const holders = release.metadata.finalizers?.join(', ') ?? '';
    const message = `Belay has nothing left to do. The deletion waits for finalizers that are not Belay's: ${holders}.`;
    return { state: 'stalled', reason: 'Terminating', message };
  }
  if (!ready || !isObserved(release)) {
    const news = isTerminating(release) ? 'the deletion' : ready ? 'the latest change' : 'this Release';
    return { state: 'working', reason: 'Pending', message: `Belay has not reported on ${news} yet.` };
  }
  const { reason, message } = ready;
  const holds = (type: string): boolean =>
    release.status.conditions.some((condition) => condition.type === type && condition.status === 'True');
  if (ready.status === 'True') return { state: 'ready', reason, message };
  if (ready.status === 'Unknown' || reason === 'Uninstalling') return { state: 'working', reason, message };
  return { state: holds('Stalled') ? 'stalled' : holds('Reconciling') ? 'retrying' : 'paused', reason, message };
}

export function isOrphan({ spec }: Ownership): boolean {
  return spec.phase === 'Orphaned';
}

/** Under the name of its last owner. */
export function summarizeOrphan({ metadata, spec }: Ownership): Summary {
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

export function byKey(a: Summary, b: Summary): number {
  const [left, right] = [a, b].map(({ namespace, name }) => `${namespace} ${name}`) as [string, string];
  return left < right ? -1 : Number(left > right);
}

/** The app that writes its status. */
export function writerOf({ deleting, state }: Summary): string {
  return deleting || state === 'orphaned' ? 'finalizer' : 'deployer';
}
