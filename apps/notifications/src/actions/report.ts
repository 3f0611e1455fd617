import type { ReceivedEvent } from '@belay/events';
import type { Log } from '@belay/k8s';
import type { Decision } from '../decide';

/** Whatever takes its place must be safe to do twice. */
export function report(log: Log, { type, object }: ReceivedEvent, { action, reason }: Decision): void {
  log.info({ type, object, action, reason }, 'handled an event');
}
