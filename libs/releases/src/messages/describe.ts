import type { OwnerRef, ReleaseId } from '@belay/api';
import { describeObject } from '@belay/helm';
import { formatKey, type Key, type ObjectRef } from '@belay/k8s';

export function describeOwner(owner: Omit<OwnerRef, 'uid'>): string {
  return `${owner.kind} ${formatKey(owner)}`;
}

export function describeRelease(release: Key | ReleaseId): string {
  return `Helm release ${formatKey(release)}`;
}

export function describeObjects(refs: readonly ObjectRef[]): string {
  return listSome(refs.map(describeObject));
}

/** Lists few enough of the items for a condition or an event. */
export function listSome(items: readonly string[], most = 5): string {
  const rest = items.length - most;
  return items.slice(0, most).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

/** Ends text from elsewhere as a sentence, so that another can follow it. */
export function sentence(text: string): string {
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
