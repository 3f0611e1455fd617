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
  const context = {
    app,
    notifications,
    subjects: new Subjects(app),
    metrics: new NotificationMetrics(app, notifications),
  };
  startTracking(context);
  startDelivery(context);
}
