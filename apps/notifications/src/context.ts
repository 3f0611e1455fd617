import type { Notification } from '@belay/api';
import type { App } from '@belay/controller';
import type { Cache } from '@belay/k8s';
import type { NotificationMetrics } from './metrics';
import type { Subjects } from './subjects/subjects';

export interface Context {
  app: App;
  notifications: Cache<Notification>;
  subjects: Subjects;
  metrics: NotificationMetrics;
}
