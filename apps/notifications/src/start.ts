import { Notifications } from '@belay/api';
import type { App } from '@belay/controller';
import { startDelivery } from './delivery/start';
import { NotificationMetrics } from './metrics';
import { Subjects } from './subjects/subjects';
import { startTracking } from './tracking/start';

/**
 * Tracking writes into a Notification's status what its receiver has to be told, and delivery tells it. They are two
 * controllers so that a slow receiver cannot make Belay overlook anything.
 */
export function startNotifications(app: App): void {
  const notifications = app.watch(Notifications, { optional: true });
  const metrics = new NotificationMetrics(app, notifications);
  // Following every Release and every event is costly, so it starts with the first Notification. That misses nothing,
  // because a Notification hears of nothing older than itself.
  const stopListening = notifications.onChange(() => {
    stopListening();
    const context = { app, notifications, metrics, subjects: new Subjects(app) };
    startTracking(context);
    startDelivery(context);
  });
}
