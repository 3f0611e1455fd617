import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { APP_NAMES, Releases } from '@belay/api';
import { ConfigMaps } from '@belay/k8s';
import { currentCause } from '@belay/releases';
import { LOOPBACK } from '@belay/sandbox';
import type { Belay } from '../belay';
import type { BenchKey } from '../cluster';
import { digits, type Figure } from '../figure';
import { packageChart } from '../harness';
import { cpuOf } from '../processes';

const FACTOR = 10;
/** Work that is short beside the 10 ms in which Linux counts CPU time is done this often. */
const REPEATS = 5;

/** Makes what one size needs in a new namespace, and returns the work to measure. */
type Job = (belay: Belay, key: BenchKey, size: number) => Promise<() => Promise<void>>;

const JOBS: { name: string; usual: number; unit: string; needs: string; job: Job }[] = [
  { name: 'Objects', usual: 100, unit: 'objects', needs: 'each is read and written', job: objects },
  { name: 'Values', usual: 50, unit: 'KB', needs: 'each byte is parsed', job: values },
  { name: 'Claimants', usual: 15, unit: 'Releases', needs: 'each gets a status', job: claimants },
  { name: 'Index', usual: 2000, unit: 'versions', needs: 'each byte is read', job: index },
];

/** What ten times the usual size costs the apps, in CPU time. Each job needs linear growth, and none should have more. */
export async function measureGrowth(belay: Belay): Promise<Figure[]> {
  const cpu = (): number => APP_NAMES.reduce((sum, app) => sum + cpuOf(belay.sandbox.app(app).pid).own, 0);
  const figures: Figure[] = [];
  for (const { name, usual, unit, needs, job } of JOBS) {
    const costs: number[] = [];
    // The first run pays for compiling the code, which would make the usual size look dearer than it is.
    for (const size of [usual, usual, usual * FACTOR]) {
      const [key] = await belay.prepareKeys(`${name.toLowerCase()}-${costs.length}`, 1);
      const work = await job(belay, key as BenchKey, size);
      const before = cpu();
      await work();
      costs.push(cpu() - before);
    }
    const [, small = 0, large = 0] = costs;
    figures.push({
      measure: `${name}: from ${digits(usual)} to ${digits(usual * FACTOR)} ${unit}`,
      value: large / small,
      unit: '×',
      target: { atMost: FACTOR },
      detail: `${digits(large / 1000)} s against ${digits(small / 1000)} s. Linear, since ${needs}`,
    });
  }
  return figures;
}

const DEPLOYMENTS = `{{- range until (int .Values.count) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: "web-{{ $.Values.round }}-{{ . }}"}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
{{- end }}
`;

/** An install and an upgrade that replaces every object, each with its wait and a check for drift, and the uninstall. */
async function objects(belay: Belay, key: BenchKey, count: number): ReturnType<Job> {
  const { archive } = await packageChart({ files: { 'templates/web.yaml': DEPLOYMENTS } });
  const metadata = { namespace: key.namespace, name: 'many' };
  await belay.cluster.client.create(ConfigMaps, { metadata, binaryData: { chart: archive.toString('base64') } });
  const spec = {
    chart: { configMapRef: { name: 'many', key: 'chart' } },
    wait: true,
    driftDetection: { mode: 'warn' },
  };
  return async () => {
    for (const round of [1, 2])
      await belay.ready(key, await belay.apply(key, round, { ...spec, values: { count, round } }));
    await remove(belay, [key]);
  };
}

/** Upgrades, each to a new values file in a ConfigMap. */
async function values(belay: Belay, key: BenchKey, kilobytes: number): ReturnType<Job> {
  for (let round = 0; round < REPEATS; round++) {
    // Each entry takes 100 bytes.
    const entries = Array.from({ length: kilobytes * 10 }, (_, n) => {
      const id = String(n).padStart(6, '0');
      return `service-${id}:\n  enabled: true\n  replicas: ${round}\n  image: registry.example.com/team/services/${id}:1.0\n`;
    });
    const metadata = { namespace: key.namespace, name: `values-${round}` };
    await belay.cluster.client.create(ConfigMaps, { metadata, data: { 'values.yaml': entries.join('') } });
  }
  return async () => {
    for (let round = 0; round < REPEATS; round++)
      await belay.ready(
        key,
        await belay.apply(key, round, { valuesFrom: [{ kind: 'ConfigMap', name: `values-${round}` }] }),
      );
  };
}

/** Claimants that join the queue of one release one by one, and then leave it, the oldest first. */
async function claimants(belay: Belay, owner: BenchKey, count: number): ReturnType<Job> {
  await belay.ready(owner, await belay.apply(owner, 1));
  const keys = Array.from({ length: count }, (_, n) => ({ ...owner, name: `claimant-${String(n).padStart(4, '0')}` }));
  return async () => {
    for (const key of keys) {
      await belay.apply(key, 1, { releaseName: owner.name });
      await belay.until(key, (release) => release !== undefined && currentCause(release) === 'OwnedByAnother');
    }
    await remove(belay, keys);
  };
}

/** Installs, each from a repository whose index is new. A chart in it has 100 versions. */
function index(belay: Belay, { namespace }: BenchKey, versions: number): ReturnType<Job> {
  const { archive } = belay.cluster.chart;
  const entry = (name: string, version: string, content: Buffer | string): string => `  - apiVersion: v2
    created: "2024-01-01T00:00:00Z"
    description: A chart of a repository that has been publishing for years, with all that an entry usually has.
    digest: ${createHash('sha256').update(content).digest('hex')}
    keywords:
    - web
    - server
    maintainers:
    - email: team@example.com
      name: The team
    name: ${name}
    urls:
    - ${name}-${version}.tgz
    version: ${version}
`;
  const others = Array.from({ length: versions }, (_, n) => {
    const name = `chart-${Math.floor(n / 100)}`;
    return (n % 100 === 0 ? `  ${name}:\n` : '') + entry(name, `1.0.${n % 100}`, String(n));
  });
  const text = `apiVersion: v1\nentries:\n${others.join('')}  web:\n${entry('web', '1.0.0', archive)}`;
  const server = createServer(({ url = '' }, response) =>
    response.end(url.endsWith('.tgz') ? archive : `${text}# ${url}\n`),
  );
  return Promise.resolve(async () => {
    await once(server.listen(0, LOOPBACK), 'listening');
    try {
      for (let round = 0; round < REPEATS; round++) {
        const repository = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/${round}`;
        const key = { namespace, name: `web-${round}` };
        await belay.ready(key, await belay.apply(key, 1, { chart: { repository, name: 'web', version: '1.0.0' } }));
      }
    } finally {
      server.close().closeAllConnections();
    }
  });
}

async function remove(belay: Belay, keys: readonly BenchKey[]): Promise<void> {
  for (const key of keys) {
    await belay.cluster.client.delete(Releases, key);
    await belay.until(key, (release) => !release);
  }
}
