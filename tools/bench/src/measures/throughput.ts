import { APP_NAMES } from '@belay/api';
import { HELM_STORAGE_SELECTOR, HelmStorage, toHistory } from '@belay/helm';
import { startControlPlane, startWorkloads } from '@belay/sandbox';
import type { Belay } from '../belay';
import { digits, timed, type Figure } from '../figure';
import { total } from '../metrics';
import { bareHelm, helmfileSync, helmLoop, type Contender } from '../peers';
import { childrenRunning, cpuOf } from '../processes';
import { prepareKeys, openCluster, requestsSoFar, type BenchKey, type BenchCluster } from '../cluster';

/** The tools that Belay is compared with. `target` is the multiple of a tool's rate that Belay should reach. */
export const PEERS = [
  { name: 'helmfile sync', contender: helmfileSync, target: 2 },
  { name: 'helm loop', contender: helmLoop, target: 1.5 },
  { name: 'bare helm', contender: bareHelm, target: 0.7 },
] as const;

/** What was measured of one contender's installs and upgrades. */
export interface Throughput {
  name: string;
  /** Releases a second. */
  rate: Record<'installs' | 'upgrades', number>;
  /** For one install or upgrade: milliseconds of CPU by who spent them, and requests to the API server. */
  cpu: Record<string, number>;
  requests: number;
}

/** Measures a peer on a cluster of its own, where no app of Belay's spends CPU on watching. */
export async function measurePeer(
  { name, contender }: (typeof PEERS)[number],
  dir: string,
  count: number,
): Promise<Throughput> {
  const plane = await startControlPlane({ dir });
  const workloads = startWorkloads(plane);
  const cluster = await openCluster(dir, plane);
  try {
    const cpu = (): Throughput['cpu'] => ({ helm: cpuOf(process.pid).children });
    return await measureThroughput(name, cluster, contender(cluster), await prepareKeys(cluster, 'race', count), cpu);
  } finally {
    cluster.client.connection.close();
    await workloads.stop();
    await plane.stop();
  }
}

export async function measureBelay(belay: Belay, count: number): Promise<Throughput> {
  const cpu = (): Throughput['cpu'] => {
    const apps = APP_NAMES.map((name) => [name, cpuOf(belay.sandbox.app(name).pid)] as const);
    const helm = apps.reduce((sum, [, { children }]) => sum + children, 0);
    return { helm, ...Object.fromEntries(apps.map(([name, { own }]) => [name, own])) };
  };
  return measureThroughput('Belay', belay.cluster, belay.deploy, await belay.prepareKeys('race', count), cpu);
}

async function measureThroughput(
  name: string,
  cluster: BenchCluster,
  deploy: Contender,
  keys: BenchKey[],
  cpu: () => Throughput['cpu'],
): Promise<Throughput> {
  const servers = ['kube-apiserver', 'etcd'].flatMap(childrenRunning);
  const spent = (): Throughput['cpu'] => ({
    ...cpu(),
    'API server and etcd': servers.reduce((sum, pid) => sum + cpuOf(pid).own, 0),
  });
  const [install, upgrade] = [await deploy(keys, 1), await deploy(keys, 2)];
  const before = { requests: total(await requestsSoFar(cluster)), cpu: spent() };
  const rateOf = async (work: () => Promise<unknown>): Promise<number> => (keys.length * 1000) / (await timed(work));
  const rate = { installs: await rateOf(install), upgrades: await rateOf(upgrade) };
  const after = { cpu: spent(), requests: total(await requestsSoFar(cluster)) };
  await expectTwoRevisionsEach(name, cluster, keys);

  const each = (from: number, to: number): number => (to - from) / (2 * keys.length);
  return {
    name,
    rate,
    cpu: Object.fromEntries(Object.entries(after.cpu).map(([who, ms]) => [who, each(before.cpu[who] ?? 0, ms)])),
    requests: each(before.requests, after.requests),
  };
}

/** A rate counts only if the work was done, and done once. */
async function expectTwoRevisionsEach(name: string, { client }: BenchCluster, keys: BenchKey[]): Promise<void> {
  const stored = toHistory(await client.list(HelmStorage, { labelSelector: HELM_STORAGE_SELECTOR }));
  for (const { namespace, name: release } of keys) {
    const history = stored.filter((each) => each.release.namespace === namespace && each.release.name === release);
    const statuses = history.map(({ status }) => status).join(', ');
    if (statuses !== 'superseded, deployed') throw new Error(`${name} left ${namespace}/${release} as: ${statuses}.`);
  }
}

export function throughputFigures(belay: Throughput, throughputs: Throughput[]): Figure[] {
  return PEERS.flatMap(({ name, target }) => {
    const peer = throughputs.find((throughput) => throughput.name === name);
    if (!peer) return [];
    return (['installs', 'upgrades'] as const).map((work) => ({
      measure: `Rate of ${work}, against ${name}`,
      value: belay.rate[work] / peer.rate[work],
      unit: '×',
      target: { atLeast: target },
      detail: `${digits(belay.rate[work])} against ${digits(peer.rate[work])} a second`,
    }));
  });
}
