import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { LOOPBACK } from '@belay/sandbox';

/** Stands for the Service in front of the guard's replicas: each connection goes to the next of `ports`. */
export async function startService(ports: () => number[]): Promise<{ url: string; stop(): void }> {
  const open = new Set<Socket>();
  let served = 0;
  const server = createServer((client) => {
    const ready = ports();
    const port = ready[served++ % ready.length];
    if (port === undefined) return void client.destroy();
    const backend = connect(port, LOOPBACK);
    for (const [from, to] of [
      [client, backend],
      [backend, client],
    ] as const) {
      open.add(from);
      from.on('error', () => to.destroy()).on('close', () => open.delete(from) && to.destroy());
      from.pipe(to);
    }
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return {
    url: `https://${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    stop() {
      server.close();
      for (const socket of open) socket.destroy();
    },
  };
}
