import type { Notification } from '@belay/api';
import { EVENT_LABELS, fromKubernetesEvent, type ReceivedEvent } from '@belay/events';
import { Events, type Cache, type KubeEvent } from '@belay/k8s';
import type { App } from '@belay/controller';
import type { Context } from '../context';
import { namespaceOf } from '../rules/scope';
import type { Subject } from '../subjects/subject';
import type { Facts } from './decide';

const LONGEST_NAME = 253;

/** Belay's Kubernetes Events. They bring what NATS has lost, and everything if there is no NATS. */
export class RecordedEvents {
  readonly cache: Cache<KubeEvent>;
  readonly #inNamespace: (namespace: string) => KubeEvent[];
  readonly #parsed = new WeakMap<KubeEvent, ReceivedEvent[]>();

  constructor(app: App) {
    this.cache = app.watch(Events, { labels: EVENT_LABELS });
    this.#inNamespace = this.cache.index(({ metadata }) => [metadata.namespace ?? '']);
  }

  /** Those of one namespace, or all. */
  all(namespace?: string): ReceivedEvent[] {
    return (namespace === undefined ? this.cache.all() : this.#inNamespace(namespace)).flatMap((recorded) => {
      const parsed = this.#parsed.get(recorded) ?? parse(recorded);
      this.#parsed.set(recorded, parsed);
      return parsed;
    });
  }
}

/** A tenant can write Events too, so one counts only for the namespace that it is in. */
function parse(recorded: KubeEvent): ReceivedEvent[] {
  const event = fromKubernetesEvent(recorded);
  return event && (event.object.namespace ?? 'default') === recorded.metadata.namespace ? usable(event) : [];
}

/** Returns the event, unless it has names that no object can have. They would not fit a status or a request's path. */
export function usable(event: ReceivedEvent): ReceivedEvent[] {
  const { id, reason, object, release } = event;
  const names = [id, reason, ...Object.values(object), ...Object.values(release ?? {})];
  const isShort = names.every((name) => Buffer.byteLength(name) <= LONGEST_NAME && !/[<>&\p{Cc}]/u.test(name));
  const isNamed = [object.name, object.namespace || 'none'].every((name) => /^(?!\.\.?$)[^/%]+$/.test(name));
  return isShort && isNamed && Number.isSafeInteger(event.revision ?? 0) ? [event] : [];
}

/** The facts as the caches have them. */
export function observe(
  { app, subjects }: Context,
  recorded: RecordedEvents,
  notification: Notification,
  received: readonly ReceivedEvent[],
): Facts & { subjects: Map<string, Subject> } {
  const namespace = namespaceOf(notification, app.settings);
  return {
    notification,
    tenancy: app.settings,
    subjects: subjects.all(namespace),
    labelsOfDeleted: (object) => subjects.labelsOfDeleted(object),
    events: [...received, ...recorded.all(namespace)],
    now: app.clock.now(),
  };
}
