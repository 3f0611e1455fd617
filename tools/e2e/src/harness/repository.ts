import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { LOOPBACK, onFreePort } from '@belay/sandbox';
import { stringify } from 'yaml';
import type { PackagedChart } from './charts';

/** What a Release's `spec.chart` says of a chart in a repository. */
export interface RepositorySource {
  repository: string;
  name: string;
  version: string;
}

/** A Helm HTTP repository on loopback. */
export interface ChartRepository {
  readonly url: string;
  /** Adds a chart, or replaces that version of it. */
  publish(chart: PackagedChart): RepositorySource;
  /** Takes a version out of the index. */
  withdraw(chart: Pick<PackagedChart, 'name' | 'version'>): void;
  /** How often `index.yaml`, or a file such as `app-1.0.0.tgz`, was asked for. With no file: anything. */
  count(file?: string): number;
  stop(): Promise<void>;
  /** Serves again, on the same port. */
  start(): Promise<void>;
}

const sha256 = (content: Buffer): string => createHash('sha256').update(content).digest('hex');

export async function startChartRepository(): Promise<ChartRepository> {
  const charts = new Map<string, PackagedChart>();
  const asked: string[] = [];

  const index = (): Buffer => {
    const entries: Record<string, object[]> = {};
    for (const [file, { name, version, archive }] of charts) {
      (entries[name] ??= []).push({ apiVersion: 'v2', name, version, urls: [file], digest: sha256(archive) });
    }
    return Buffer.from(stringify({ apiVersion: 'v1', entries }));
  };
  const server = createServer((request, response) => {
    const file = decodeURIComponent(request.url ?? '/').slice(1);
    asked.push(file);
    const content = file === 'index.yaml' ? index() : charts.get(file)?.archive;
    response.writeHead(content ? 200 : 404).end(content);
  });
  const listen = async (port: number): Promise<number> => {
    await once(server.listen(port, LOOPBACK), 'listening');
    return port;
  };
  const port = await onFreePort(listen);
  const url = `http://${LOOPBACK}:${port}`;

  return {
    url,
    publish(chart) {
      charts.set(`${chart.name}-${chart.version}.tgz`, chart);
      return { repository: url, name: chart.name, version: chart.version };
    },
    withdraw: ({ name, version }) => void charts.delete(`${name}-${version}.tgz`),
    count: (file) => asked.filter((name) => file === undefined || name === file).length,
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
    start: async () => void (await listen(port)),
  };
}
