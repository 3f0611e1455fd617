import { matchesSelector, WARNING_EVENTS, type EventSubject, type EventType, type Notification } from '@belay/api';
import { isTrusted, type Tenancy } from '@belay/releases';

export function hearsEveryNamespace({ metadata, spec }: Notification, tenancy: Tenancy): boolean {
  return spec.allNamespaces && isTrusted(metadata.namespace, tenancy);
}

/** The one namespace that it hears of, or undefined for all. */
export function namespaceOf(notification: Notification, tenancy: Tenancy): string | undefined {
  return hearsEveryNamespace(notification, tenancy) ? undefined : notification.metadata.namespace;
}

/** Whether tenancy lets it hear of this object. */
export function mayHear(
  notification: Notification,
  object: Pick<EventSubject, 'namespace'>,
  tenancy: Tenancy,
): boolean {
  return object.namespace === notification.metadata.namespace || hearsEveryNamespace(notification, tenancy);
}

export function wants({ spec }: Notification, type: EventType): boolean {
  return (spec.events ?? WARNING_EVENTS).includes(type);
}

export function selects({ spec }: Notification, labels: Record<string, string> | undefined): boolean {
  return matchesSelector(spec.selector ?? {}, labels);
}
