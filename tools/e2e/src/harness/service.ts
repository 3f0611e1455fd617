import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { LOOPBACK } from '@belay/sandbox';

export interface GuardService {
  url: string;
  /** Ends the API server's idle connections to the guard, so that its next call goes to the next replica. */
  hangUp(): Promise<unknown>;
  stop(): void;
}

/** Stands for the Service in front of the guard's replicas: each connection goes to the next of `ports`. */
export async function startService(ports: () => number[]): Promise<GuardService> {
  const calls = new Set<Socket>();
  let served = 0;
  const server = createServer((call) => {
    const ready = ports();
    const port = ready[served++ % ready.length];
    if (port === undefined) return void call.destroy();
    const backend = connect(port, LOOPBACK);
    calls.add(call);
    call.pipe(backend).pipe(call);
    for (const socket of [call, backend]) socket.on('error', () => call.destroy());
    call.on('close', () => calls.delete(call) && backend.destroy());
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return {
    url: `https://${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    hangUp: () => Promise.all([...calls].map((call) => new Promise((resolve) => call.end().once('close', resolve)))),
    stop() {
      server.close();
      for (const call of calls) call.destroy();
    },
  };
}
