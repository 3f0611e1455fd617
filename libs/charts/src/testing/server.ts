import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer as createTlsServer, type ServerOptions } from 'node:https';
import type { AddressInfo } from 'node:net';
import { TLSSocket } from 'node:tls';
import { ManualClock } from '@belay/k8s';
import { onTestFinished } from 'vitest';
import type { Chart } from '../archive/chart';
import { sha256 } from '../archive/digest';
import { ChartStore, type ChartRequest, type ChartStoreOptions, type RepositoryChart } from '../store';
import { packChart } from './archives';

export type Handler = (response: ServerResponse, request: IncomingMessage) => unknown;

export interface SeenRequest {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  hasClientCertificate: boolean;
}

/** A loopback server that lasts for one test, serves what is put in `routes`, and records what it is asked. */
export class TestServer {
  /** By path. Content is served with an ETag. */
  readonly routes = new Map<string, string | Buffer | Handler>();
  readonly requests: SeenRequest[] = [];
  /** Runs before the routes, and may answer in their place. */
  gate: Handler = () => undefined;
  url = '';

  static async start(options: { tls?: ServerOptions; address?: string } = {}): Promise<TestServer> {
    const { tls, address = '127.0.0.1' } = options;
    const self = new TestServer();
    const server = tls ? createTlsServer(tls) : createServer();
    server.on('request', (request: IncomingMessage, response: ServerResponse) => void self.#serve(request, response));
    await once(server.listen(0, address), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    self.url = `${tls ? 'https' : 'http'}://${address}:${(server.address() as AddressInfo).port}`;
    return self;
  }

  get host(): string {
    return new URL(this.url).host;
  }

  get paths(): string[] {
    return this.requests.map(({ url }) => url);
  }

  /** Serves an index that lists these entries of the chart `web`. */
  list(...entries: { version: string; urls: string[]; digest?: string }[]): void {
    const items = entries.map((entry) =>
      Object.entries(entry).map(([key, value]) => `    ${key}: ${JSON.stringify(value)}\n`),
    );
    const text = items.map((fields) => `  - name: web\n${fields.join('')}`).join('');
    this.routes.set('/index.yaml', `apiVersion: v1\nentries:\n  web:\n${text}`);
  }

  /** Serves these versions of the chart `web`, and an index of them. */
  async publish(versions: string[], content = ''): Promise<void> {
    const entries = [];
    for (const version of versions) {
      const archive = await packChart(version, content);
      this.routes.set(`/web-${version}.tgz`, archive);
      entries.push({ version, urls: [`web-${version}.tgz`], digest: sha256(archive) });
    }
    this.list(...entries);
  }

  /** Serves an archive as a registry would serve oci://HOST/charts/web:TAG. */
  push(tag: string, archive: Buffer): { manifest: string; blobPath: string } {
    const digest = `sha256:${sha256(archive)}`;
    const manifest = JSON.stringify({
      config: { mediaType: 'application/vnd.cncf.helm.config.v1+json' },
      layers: [{ mediaType: 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', digest, size: archive.length }],
    });
    const blobPath = `/v2/charts/web/blobs/${digest}`;
    const headers = { 'docker-content-digest': `sha256:${sha256(manifest)}` };
    this.routes.set(`/v2/charts/web/manifests/${tag}`, answer(200, headers, manifest)).set(blobPath, archive);
    return { manifest, blobPath };
  }

  /** Holds every answer until `release`. */
  hold(): { arrived: Promise<void>; release: () => void } {
    let release = (): void => undefined;
    const released = new Promise<void>((resolve) => (release = resolve));
    const arrived = new Promise<void>((resolve) => (this.gate = () => (resolve(), released)));
    return { arrived, release };
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = '', url = '', headers, socket } = request;
    const hasClientCertificate = socket instanceof TLSSocket && socket.getPeerX509Certificate() !== undefined;
    this.requests.push({ method, url, headers, hasClientCertificate });
    const route = this.routes.get(new URL(url, this.url).pathname) ?? answer(404);
    await this.gate(response, request);
    if (response.headersSent) return;
    if (typeof route === 'function') return void route(response, request);
    const etag = `"${sha256(route)}"`;
    response.writeHead(headers['if-none-match'] === etag ? 304 : 200, { etag }).end(route);
  }
}

export function answer(status: number, headers: Record<string, string> = {}, body: string | Buffer = ''): Handler {
  return (response) => response.writeHead(status, headers).end(body);
}

export const TENANT = { namespace: 'shop', isTrusted: false };

export interface TestStore {
  store: ChartStore;
  clock: ManualClock;
  /** The newest `web`, unless `ref` says otherwise. Any cached listing will do. */
  get: (ref?: Partial<RepositoryChart>, request?: Partial<ChartRequest>) => Promise<Chart>;
  /** Like `get`, but a minute later and with listings fetched again. */
  getLater: (ref?: Partial<RepositoryChart>) => Promise<Chart>;
}

export function openStore(
  defaults: Partial<RepositoryChart> & { repository: string },
  options: ChartStoreOptions = {},
): TestStore {
  const clock = new ManualClock();
  const store = new ChartStore({ clock, ...options });
  onTestFinished(() => store.close());
  const resolve = async (ref: Partial<RepositoryChart> | undefined, request?: Partial<ChartRequest>): Promise<Chart> =>
    (
      await store.resolve(
        { name: 'web', version: '*', ...defaults, ...ref },
        { ...TENANT, notBefore: -Infinity, ...request },
      )
    ).chart;
  return {
    store,
    clock,
    get: resolve,
    getLater: (ref) => clock.advance(60_000).then(() => resolve(ref, { notBefore: clock.now() })),
  };
}

export function secret(data: Record<string, string>, scope = 'shop/login'): Pick<RepositoryChart, 'credentials'> {
  const buffers = Object.entries(data).map(([key, value]) => [key, Buffer.from(value)] as const);
  return { credentials: { scope, data: Object.fromEntries(buffers) } };
}
