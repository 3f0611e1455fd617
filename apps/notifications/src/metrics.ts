import type { Notification } from '@belay/api';
import type { App } from '@belay/controller';
import { formatKey, hasCondition, type Cache } from '@belay/k8s';
import { Counter, Gauge } from 'prom-client';
import { FORMATS } from './delivery/formats';
import { countWaiting } from './rules/queue';

/** No label names a Notification, since tenants decide how many there are. Its status has the details. */
export class NotificationMetrics {
  readonly deliveries: Counter<'format' | 'result'>;
  readonly dropped: Counter;

  constructor(app: App, notifications: Cache<Notification>) {
    const registers = [app.metrics];
    this.deliveries = new Counter({
      name: 'belay_notification_deliveries_total',
      help: 'Deliveries to receivers, by format and result.',
      labelNames: ['format', 'result'],
      registers,
    });
    for (const format of Object.keys(FORMATS))
      for (const result of ['delivered', 'failed']) this.deliveries.inc({ format, result }, 0);
    this.dropped = new Counter({
      name: 'belay_notification_dropped_total',
      help: 'Messages that were left out as too old or too many.',
      registers,
    });

    const sum = (name: string, help: string, count: (notification: Notification) => number): Gauge =>
      new Gauge({
        name,
        help,
        registers,
        collect() {
          const own = notifications.all().filter(({ metadata }) => app.replicas.owns(formatKey(metadata)));
          this.set(own.reduce((total, notification) => total + count(notification), 0));
        },
      });
    sum('belay_notification_waiting', "Messages that wait, in this replica's share of Notifications.", ({ status }) =>
      status.tracking ? countWaiting(status.tracking) : 0,
    );
    sum('belay_notifications_not_ready', "Notifications of this replica's share that are not Ready.", (notification) =>
      Number(!hasCondition(notification, 'Ready')),
    );
  }
}
