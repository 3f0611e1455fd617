import { abortable, onAbort } from '@belay/k8s';
import { connect, type NatsConnection } from 'nats';
import type { NatsAddress } from './nats-url';

/**
 * One connection, closed when `signal` aborts. The client's own reconnecting is off: while it waits for a
 * first connection it cannot be stopped, and after a reconnect the stream must be checked again anyway.
 */
export function dial(address: NatsAddress, name: string, signal: AbortSignal): Promise<NatsConnection> {
  signal.throwIfAborted();
  // The pings notice, within 20 s, a server that vanished without closing the socket.
  const dialling = connect({ ...address, name, reconnect: false, timeout: 5000, pingInterval: 5000, maxPingOut: 3 });
  dialling
    .then((connection) => {
      const stopListening = onAbort(signal, () => void connection.close());
      return connection.closed().finally(stopListening);
    })
    .catch(() => undefined);
  return abortable(dialling, signal);
}
