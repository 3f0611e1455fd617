import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '@belay/k8s';
import type { Registry } from 'prom-client';
import type { Settings } from './settings';

export interface Probes {
  metrics: Registry;
  whyNotReady(): string | undefined;
}

interface Answer {
  status: number;
  body: string;
  type?: string;
}

/** Serves /healthz, /readyz and /metrics for the rest of the process's life. Returns the URL. */
export async function serveProbes({ host, port }: Settings['httpAddress'], probes: Probes): Promise<string> {
  const server = createServer((request, response) => {
    void answer(request.url?.split('?')[0], probes)
      .catch((error: unknown): Answer => ({ status: 500, body: `${messageOf(error)}\n` }))
      .then(({ status, body, type = 'text/plain; charset=utf-8' }) => {
        response.writeHead(status, { 'content-type': type }).end(body);
      });
  });
  try {
    await once(server.listen(port, host || undefined), 'listening');
  } catch (error) {
    throw new Error(`Cannot listen on BELAY_HTTP_ADDRESS: ${messageOf(error)}`, { cause: error });
  }
  const bound = server.address() as AddressInfo;
  return `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`;
}

async function answer(path: string | undefined, probes: Probes): Promise<Answer> {
  switch (path) {
    // Liveness says only that the event loop runs, because a restart cures no outage of the API server or of NATS.
    case '/healthz':
      return { status: 200, body: 'ok\n' };
    case '/readyz': {
      const reason = probes.whyNotReady();
      return reason ? { status: 503, body: `${reason}\n` } : { status: 200, body: 'ok\n' };
    }
    case '/metrics':
      return { status: 200, body: await probes.metrics.metrics(), type: probes.metrics.contentType };
    default:
      return { status: 404, body: 'Try /healthz, /readyz or /metrics.\n' };
  }
}
