// Whether an object is ready, by the rules of kstatus, which Helm 4 and Flux wait by. A status can have any shape.
import type { ObjectRef } from '@belay/k8s';
import { isValues } from '@belay/values';
import { at, listAt, typeOf, type Fields, type LiveObject } from './object';

export type Health = { state: 'ready' } | { state: 'waiting' | 'failed'; why: string };

const READY: Health = { state: 'ready' };
const waiting = (why: string): Health => ({ state: 'waiting', why });
const failed = (why: string): Health => ({ state: 'failed', why });

/** A Pod that no node fits may only be waiting for the scheduler. */
const SCHEDULING_GRACE = 15_000;

/** `custom` is a user's rule for the kind. The first rule that applies wins. */
export function healthOf(
  ref: ObjectRef,
  live: LiveObject | undefined,
  now: number,
  custom?: (live: LiveObject) => Health,
): Health {
  if (!live) return waiting('it does not exist');
  if (live.metadata.deletionTimestamp) return waiting('it is being deleted');
  if (typeOf(ref) === 'apps/Deployment' && at(live, 'spec.paused') === true) return READY;
  const observed = at(live, 'status.observedGeneration');
  // kstatus also waits for a number that is ahead, as after a restore, which no controller would ever correct.
  if (typeof observed === 'number' && observed < (live.metadata.generation ?? 0)) {
    return waiting('its controller has not seen its newest spec');
  }
  if (custom) return custom(live);
  const standard = conditionsOf(live).find(
    ({ type, status }) => status === 'True' && (type === 'Reconciling' || type === 'Stalled'),
  );
  if (standard) return (standard.type === 'Stalled' ? failed : waiting)(describe(standard));
  const rule = RULES.get(typeOf(ref));
  if (rule) return rule(live, now);
  const ready = condition(live, 'Ready');
  return ready.status === 'False' || ready.status === 'Unknown' ? waiting(describe(ready)) : READY;
}

/** A hook Job must complete, and a hook Pod must succeed. */
export function outcomeOfHook(ref: ObjectRef, live: LiveObject): Health {
  if (ref.kind === 'Job') return job(live);
  const phase = at(live, 'status.phase');
  if (phase === 'Failed') return failed('its phase is Failed');
  return phase === 'Succeeded' ? READY : waiting('it has not ended');
}

const RULES = new Map<string, (live: LiveObject, now: number) => Health>([
  ['/Pod', pod],
  ['/PersistentVolumeClaim', (live) => (at(live, 'status.phase') === 'Bound' ? READY : waiting('it is not bound'))],
  [
    '/Service',
    (live) =>
      at(live, 'spec.type') === 'LoadBalancer' && !at(live, 'spec.clusterIP') ? waiting('it has no cluster IP') : READY,
  ],
  ['apps/Deployment', deployment],
  ['apps/StatefulSet', statefulSet],
  ['apps/DaemonSet', daemonSet],
  ['apps/ReplicaSet', replicaSet],
  ['batch/Job', job],
  ['apiextensions.k8s.io/CustomResourceDefinition', crd],
]);

function deployment(live: LiveObject): Health {
  const progress = condition(live, 'Progressing');
  if (progress.reason === 'ProgressDeadlineExceeded') return failed('it has passed its progress deadline');
  const hasDeadline = count(live, 'spec.progressDeadlineSeconds', Infinity) < 2 ** 31 - 1;
  const isRolledOut = !hasDeadline || (progress.status === 'True' && progress.reason === 'NewReplicaSetAvailable');
  const isAvailable = isRolledOut && condition(live, 'Available').status === 'True';
  return (
    shortOf(live, {
      replicas: 'created',
      updatedReplicas: 'updated',
      readyReplicas: 'ready',
      availableReplicas: 'available',
    }) ??
    surplus(live) ??
    (isAvailable ? READY : waiting('its rollout has not ended'))
  );
}

function statefulSet(live: LiveObject): Health {
  if (at(live, 'spec.updateStrategy.type') === 'OnDelete') return READY;
  const unready = shortOf(live, { replicas: 'created', readyReplicas: 'ready' }) ?? surplus(live);
  if (unready) return unready;
  const partition = at(live, 'spec.updateStrategy.rollingUpdate.partition');
  if (typeof partition === 'number')
    return shortOf(live, { updatedReplicas: 'updated' }, replicasOf(live) - partition) ?? READY;
  const isUpdated = at(live, 'status.currentRevision') === at(live, 'status.updateRevision');
  return shortOf(live, { currentReplicas: 'current' }) ?? (isUpdated ? READY : waiting('its rollout has not ended'));
}

function daemonSet(live: LiveObject): Health {
  const isSeen = ['observedGeneration', 'desiredNumberScheduled'].every(
    (name) => count(live, `status.${name}`, -1) >= 0,
  );
  if (!isSeen) return waiting('its controller has not seen it');
  const counts = {
    currentNumberScheduled: 'scheduled',
    updatedNumberScheduled: 'updated',
    numberAvailable: 'available',
    numberReady: 'ready',
  };
  return shortOf(live, counts, count(live, 'status.desiredNumberScheduled')) ?? READY;
}

function replicaSet(live: LiveObject): Health {
  if (condition(live, 'ReplicaFailure').status === 'True') return waiting('it cannot make its Pods');
  return (
    shortOf(live, { fullyLabeledReplicas: 'created', availableReplicas: 'available', readyReplicas: 'ready' }) ??
    surplus(live) ??
    READY
  );
}

function job(live: LiveObject): Health {
  if (condition(live, 'Complete').status === 'True') return READY;
  return condition(live, 'Failed').status === 'True'
    ? failed(describe(condition(live, 'Failed')))
    : waiting('it has not completed');
}

function pod(live: LiveObject, now: number): Health {
  const phase = at(live, 'status.phase');
  if (phase === 'Succeeded' || phase === 'Failed') return READY;
  if (phase === 'Running' && condition(live, 'Ready').status === 'True') return READY;
  if (phase === 'Running' && reasonsIn(live, 'containerStatuses').includes('CrashLoopBackOff'))
    return failed('CrashLoopBackOff');
  const why = whyPodIsNotReady(live) ?? 'it is not ready';
  const isOld = now - Date.parse(String(live.metadata.creationTimestamp)) > SCHEDULING_GRACE;
  return why === 'Unschedulable' && isOld ? failed(why) : waiting(why);
}

function crd(live: LiveObject): Health {
  if (condition(live, 'NamesAccepted').status === 'False') return failed("its names clash with another CRD's");
  const established = condition(live, 'Established');
  if (established.status === 'False' && established.reason !== 'Installing') return failed(describe(established));
  return established.status === 'True' ? READY : waiting('it is not served yet');
}

/** What keeps a Pod from starting, such as ImagePullBackOff. Kubernetes' messages can hold values, and are never used. */
export function whyPodIsNotReady(live: LiveObject): string | undefined {
  if (condition(live, 'PodScheduled').reason === 'Unschedulable') return 'Unschedulable';
  const reasons = [...reasonsIn(live, 'initContainerStatuses'), ...reasonsIn(live, 'containerStatuses')];
  return reasons.find((reason) => reason !== 'PodInitializing' && reason !== 'ContainerCreating');
}

function reasonsIn(live: LiveObject, statuses: string): string[] {
  return listAt(live, `status.${statuses}`).flatMap((container) => word(at(container, 'state.waiting.reason')) ?? []);
}

export function condition(live: LiveObject, type: string): Fields {
  return conditionsOf(live).find((each) => each.type === type) ?? {};
}

function conditionsOf(live: LiveObject): Fields[] {
  return listAt(live, 'status.conditions').filter(isValues);
}

function describe({ type, status, reason }: Fields): string {
  return `its condition ${String(type)} is ${String(status)}${word(reason) ? ` (${word(reason)})` : ''}`;
}

function word(value: unknown): string | undefined {
  return typeof value === 'string' && /^[A-Za-z]{1,64}$/.test(value) ? value : undefined;
}

/** `counts` names fields of the status, and says what each counts. */
function shortOf(live: LiveObject, counts: Record<string, string>, wanted = replicasOf(live)): Health | undefined {
  const [field, what] = Object.entries(counts).find(([name]) => count(live, `status.${name}`) < wanted) ?? [];
  return field ? waiting(`${count(live, `status.${field}`)} of ${wanted} Pods are ${what}`) : undefined;
}

function surplus(live: LiveObject): Health | undefined {
  return count(live, 'status.replicas') > replicasOf(live) ? waiting('old Pods are still there') : undefined;
}

function replicasOf(live: LiveObject): number {
  return count(live, 'spec.replicas', 1);
}

function count(live: LiveObject, path: string, fallback = 0): number {
  const value = at(live, path);
  return typeof value === 'number' ? value : fallback;
}

/** An object that a wait has not seen ready. */
export interface Unready {
  ref: ObjectRef;
  live: LiveObject | undefined;
  health: Exclude<Health, { state: 'ready' }>;
}
