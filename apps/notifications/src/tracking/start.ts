import { isDeepStrictEqual } from 'node:util';
import { EVENT_TYPES, type Notification } from '@belay/api';
import { done } from '@belay/controller';
import { formatKey, parseKey } from '@belay/k8s';
import type { Context } from '../context';
import { LIMITS } from '../rules/queue';
import { namespaceOf, wants } from '../rules/scope';
import { RecordedEvents, usable } from './observe';
import { isUpToDate, track } from './reconcile';

const EVERY_NAMESPACE = '*';

export function startTracking(context: Context): void {
  const { app, notifications, subjects } = context;
  const recorded = new RecordedEvents(app);
  const byScope = notifications.index((notification) => [namespaceOf(notification, app.settings) ?? EVERY_NAMESPACE]);
  const listenersOf = (namespace = ''): Notification[] => [...byScope(namespace), ...byScope(EVERY_NAMESPACE)];

  const queue = app.queue({
    name: 'tracking',
    keys: () => notifications.all().map(({ metadata }) => formatKey(metadata)),
    logFields: (key) => ({ notification: key }),
    checkCache(key) {
      const notification = notifications.cached(parseKey(key));
      return !notification || isUpToDate(context, recorded, notification) ? done : undefined;
    },
    async reconcile(key, { signal }) {
      await track(context, recorded, parseKey(key), [], signal);
      return done;
    },
  });
  const enqueue = (namespace?: string): void => {
    for (const { metadata } of listenersOf(namespace)) queue.add(formatKey(metadata));
  };
  subjects.onChange(({ namespace }) => enqueue(namespace));
  recorded.cache.onChange(({ type, object }) => {
    if (type !== 'deleted') enqueue(object.metadata.namespace);
  });
  notifications.onChange((change) => {
    const inputsOf = ({ spec, status }: Notification): unknown => [spec, status.tracking];
    if (change.type !== 'updated' || !isDeepStrictEqual(inputsOf(change.object), inputsOf(change.previous)))
      queue.add(formatKey(change.object.metadata));
  });

  // A Kubernetes Event is best effort, and a namespace that is being deleted takes none, so the stream is read too.
  app.consume({
    name: 'events',
    types: EVENT_TYPES,
    async handle(event, { signal }) {
      if (app.clock.now() - Date.parse(event.time) > LIMITS.eventAge) return;
      const listeners = listenersOf(event.object.namespace).filter((listener) => wants(listener, event.type));
      await Promise.all(listeners.map(({ metadata }) => track(context, recorded, metadata, usable(event), signal)));
    },
  });
}
