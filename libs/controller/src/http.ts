import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '@belay/k8s';
import { Registry } from 'prom-client';
import { processMetrics } from './metrics';
import type { Settings } from './settings';

export interface Probes {
  name: string;
  metrics: Registry;
  whyNotReady(): string | undefined;
}

interface Answer {
  status: number;
  body: string;
  type?: string;
}

/** Serves /healthz, /readyz and /metrics for the rest of the process's life. Returns the URL. */
export async function serveProbes({ host, port }: Settings['httpAddress'], apps: readonly Probes[]): Promise<string> {
  const metrics = processMetrics(apps);
  const server = createServer((request, response) => {
    void answer(request.url?.split('?')[0], apps, metrics)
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

async function answer(
  path: string | undefined,
  apps: readonly Probes[],
  metrics: () => Promise<string>,
): Promise<Answer> {
  switch (path) {
    // Liveness says only that the event loop runs, because a restart cures no outage of the API server or of NATS.
    case '/healthz':
      return { status: 200, body: 'ok\n' };
    case '/readyz': {
      const reasons = apps.flatMap((app) => {
        const reason = app.whyNotReady();
        return reason ? `${apps.length > 1 ? `${app.name}: ` : ''}${reason}\n` : [];
      });
      return reasons.length > 0 ? { status: 503, body: reasons.join('') } : { status: 200, body: 'ok\n' };
    }
    case '/metrics':
      return { status: 200, body: await metrics(), type: Registry.PROMETHEUS_CONTENT_TYPE };
    default:
      return { status: 404, body: 'Try /healthz, /readyz or /metrics.\n' };
  }
}
