import { describeObject, type ObjectState } from '@belay/helm';
import { asAccessDenied, listSome, sentence } from '@belay/releases';
import type { Departure } from './departure';

const KUBERNETES_FINALIZER = /^(?:(?:[^/]+\.)?(?:kubernetes|k8s)\.io\/|foregroundDeletion$|orphan$)/;

/** Held by nothing but Kubernetes itself, as a volume is until its Pod has stopped. That needs time, not a person. */
export function isWindingDown(finding: ObjectState): boolean {
  return finding.state === 'terminating' && finding.finalizers.every((name) => KUBERNETES_FINALIZER.test(name));
}

export function describeRemains(outstanding: readonly ObjectState[]): string {
  return listSome(
    outstanding.map((finding) =>
      finding.state === 'terminating' && finding.finalizers.length > 0
        ? `${describeObject(finding.ref)} (held by finalizer ${finding.finalizers.join(' and ')})`
        : describeObject(finding.ref),
    ),
  );
}

/** Why objects are still there after Helm's storage has gone. */
export function explainRemains({ release }: Departure, outstanding: readonly ObjectState[]): string {
  const refused = outstanding.find((finding) => finding.state === 'denied');
  if (refused) {
    const why = asAccessDenied(refused.cause, release)?.message ?? sentence(refused.message);
    return `${describeObject(refused.ref)} cannot be removed. ${why}`;
  }
  return `Deleted, but still there: ${describeRemains(outstanding)}. Belay removes no finalizer but its own; see to the controller behind it.`;
}
