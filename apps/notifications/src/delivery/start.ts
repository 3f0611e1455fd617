import type { Notification } from '@belay/api';
import { done } from '@belay/controller';
import { formatKey, parseKey } from '@belay/k8s';
import type { Context } from '../context';
import { resolveAlerts } from './actions/send';
import { reconcile } from './reconcile';

export function startDelivery(context: Context): void {
  const { app, notifications } = context;
  const { replicas } = app;
  const keys = (): string[] => notifications.all().map(({ metadata }) => formatKey(metadata));
  /** Deleted Notifications whose alerts are to be resolved, after any request of theirs that is under way. */
  const deleted = new Map<string, Notification>();
  const queue = app.queue({
    name: 'delivery',
    keys,
    logFields: (key) => ({ notification: key }),
    // Each Notification has a lane of its own, so that no receiver waits for another.
    lane: (key) => key,
    // A replica that is named as the sender must give that up, even if the key is no longer in its share.
    sharded: false,
    async reconcile(key, reconciling) {
      const last = deleted.get(key);
      deleted.delete(key);
      if (last) await resolveAlerts(context, last, reconciling.signal);
      const notification = notifications.cached(parseKey(key));
      const isOwn = notification && (replicas.owns(key) || notification.status.sender === replicas.self);
      return isOwn ? reconcile(context, key, reconciling) : done;
    },
  });
  const addAll = (): void => keys().forEach(queue.add);
  notifications.onChange(({ type, object }) => {
    const key = formatKey(object.metadata);
    if (type === 'deleted' && object.spec.format === 'Alertmanager' && replicas.owns(key)) deleted.set(key, object);
    queue.add(key);
  });
  replicas.onMembersChange(addAll);
  replicas.onExpired(addAll);
}
