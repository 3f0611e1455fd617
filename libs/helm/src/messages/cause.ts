import type { Cause } from '@belay/api';
import type { Key, ObjectRef } from '@belay/k8s';

/** The helm command that failed, and its release. */
export interface HelmRunInfo {
  command: string;
  release: Key;
}

const RENDER_ERROR =
  /^(?:template: |(?:YAML )?parse error |execution error |values don't meet the specifications|chart requires kubeVersion|\S+\/templates\/\S+:\d)/;
const HOOK_ERROR =
  /^(?:failed (?:pre|post)-install|(?:pre|post)-upgrade hooks failed|warning: Hook )|waiting for hook |\b(?:job|pod) \S+ failed/;
const WAIT_ERROR = /resource \S+ not ready|timed out waiting for \w+ \S+ to be ready|exceeded its progress deadline/;

/** How Helm 4 and Helm 3 name the object that they waited for. Helm 3 leaves out the namespace of a hook. */
const NAME = String.raw`(?<name>[a-z\d][a-z\d.-]*)`;
const NAMED_OBJECTS = [
  String.raw`resource (?<kind>\w+)/(?<namespace>[a-z\d-]+)/${NAME} not ready`,
  String.raw`waiting for (?<kind>\w+) (?<namespace>[a-z\d-]+)/${NAME} to be ready`,
  String.raw`waiting for hook (?<kind>\w+) ${NAME}(?<!\.)(?:$|;)`,
  String.raw`\b(?<kind>job|pod) ${NAME} failed`,
].map((pattern) => new RegExp(pattern));

/** Helm names no API version, so a cause has an object only if it is of one of these kinds. */
const WAITED_FOR = Object.entries({
  v1: ['Pod', 'Service', 'PersistentVolumeClaim', 'ReplicationController'],
  'apps/v1': ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'],
  'batch/v1': ['Job'],
}).flatMap(([apiVersion, kinds]) => kinds.map((kind) => ({ apiVersion, kind })));

/** The type comes from Helm's own `error`. The object comes from the redacted `message`, so it reveals nothing more. */
export function causeOfHelmError(error: string, message: string, { command, release }: HelmRunInfo): Cause {
  // This comes first, because a chart's own message can read like any of the other errors.
  if (RENDER_ERROR.test(error)) return { type: 'RenderFailed' };
  if (error.includes(`namespaces "${release.namespace}" not found`)) return { type: 'NamespaceMissing' };
  const isWait = WAIT_ERROR.test(error);
  // These commands report a hook's error bare. A rollback reports a workload's as `release "NAME" failed`.
  const isBare = ['test', 'uninstall', 'rollback'].includes(command) && !error.startsWith('release ');
  const isHook = HOOK_ERROR.test(error) || (isBare && /resource \S+ not ready/.test(error));
  if (!isHook && !isWait) return { type: 'HelmFailed' };
  const object = objectIn(message, release);
  return { type: isHook ? 'HookFailed' : 'WorkloadFailed', ...(object && { object }) };
}

function objectIn(message: string, release: Key): ObjectRef | undefined {
  const named = NAMED_OBJECTS.map((pattern) => pattern.exec(message)?.groups).find(Boolean) ?? {};
  const type = WAITED_FOR.find(({ kind }) => kind.toLowerCase() === named.kind?.toLowerCase());
  return type && named.name
    ? { ...type, namespace: named.namespace ?? release.namespace, name: named.name }
    : undefined;
}
