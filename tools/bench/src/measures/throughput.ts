import { setTimeout as sleep } from 'node:timers/promises';
import { HELM_STORAGE_SELECTOR, HelmStorage, toHistory } from '@belay/helm';
import { anyKind, metadataOnly } from '@belay/k8s';
import { requestsSoFar, type BenchKey } from '../cluster';
import type { Contender } from '../contender';
import { digits, timed, type Figure } from '../figure';
import { FLUX } from '../flux';
import { BARE_HELM } from '../helm';
import { total } from '../metrics';
import { childrenRunning, cpuOf, memoryOf } from '../processes';

export const WORKS = ['installs', 'upgrades', 'deletions'] as const;
type Work = (typeof WORKS)[number];

/** The multiples of each peer's rates that Belay should reach. A rate with no target is only reported. */
const TARGETS: Record<string, Partial<Record<Work, number>>> = {
  [FLUX.shipped]: { installs: 1.5, upgrades: 2, deletions: 0.7 },
  [BARE_HELM]: { installs: 0.7, upgrades: 0.7 },
  [FLUX.tuned]: {},
};

/** What follows the last release, such as its events, counts towards the cost of the work. */
const SETTLE = 1000;

const Deployments = metadataOnly(anyKind('apps/v1', 'Deployment'));

/** What was measured of one kind of work. */
export interface Cost {
  /** Releases a second. */
  rate: number;
  /** For one release: milliseconds of CPU by who spent them, and requests to the API server. */
  cpu: Record<string, number>;
  requests: number;
}

export interface Throughput extends Partial<Record<Work, Cost>> {
  name: string;
  /** The sum of the peaks of the programs that stay running, in MB. */
  memory: number;
}

/** Installs, upgrades and deletes `count` releases. No other cluster may be running. */
export async function measureThroughput(contender: Contender, count: number): Promise<Throughput> {
  const keys = await contender.prepareKeys('race', count);
  const installs = await costOf(contender, count, await contender.deploy(keys, 1));
  const upgrades = await costOf(contender, count, await contender.deploy(keys, 2));
  await expectDone(contender, keys, { history: 'superseded, deployed', deployments: count });
  const remove = contender.remove?.bind(contender, keys);
  const deletions = remove && (await costOf(contender, count, remove));
  if (remove) await expectDone(contender, keys, { history: '', deployments: 0 });
  const memory = contender.pids().reduce((sum: number, pid) => sum + memoryOf(pid).peak, 0);
  return { name: contender.name, installs, upgrades, deletions, memory };
}

async function costOf(contender: Contender, count: number, work: () => Promise<unknown>): Promise<Cost> {
  const servers = ['kube-apiserver', 'etcd'].flatMap(childrenRunning);
  const spent = (): Cost['cpu'] => ({
    ...contender.cpu(),
    'API server and etcd': servers.reduce((sum, pid) => sum + cpuOf(pid).own, 0),
  });
  const requests = async (): Promise<number> => total(await requestsSoFar(contender.cluster));
  const before = { requests: await requests(), cpu: spent() };
  const ms = await timed(work);
  await sleep(SETTLE);
  const cpu = Object.entries(spent()).map(([who, now]) => [who, (now - (before.cpu[who] ?? 0)) / count] as const);
  return {
    rate: (count * 1000) / ms,
    cpu: Object.fromEntries(cpu),
    requests: ((await requests()) - before.requests) / count,
  };
}

/** A rate counts only if the work was done, and done once. */
async function expectDone(
  { name, cluster: { client } }: Contender,
  keys: BenchKey[],
  expected: { history: string; deployments: number },
): Promise<void> {
  const stored = toHistory(await client.list(HelmStorage, { labelSelector: HELM_STORAGE_SELECTOR }));
  for (const { namespace, name: release } of keys) {
    const history = stored.filter((each) => each.release.namespace === namespace && each.release.name === release);
    const statuses = history.map(({ status }) => status).join(', ');
    if (statuses !== expected.history) throw new Error(`${name} left ${namespace}/${release} as: ${statuses}.`);
  }
  const found = (await client.list(Deployments)).filter(({ metadata }) => metadata.namespace?.startsWith('race-'));
  if (found.length !== expected.deployments) throw new Error(`${name} left ${found.length} Deployments.`);
}

export function throughputFigures(belay: Throughput, peers: Throughput[]): Figure[] {
  return Object.entries(TARGETS).flatMap(([name, targets]) =>
    WORKS.flatMap((work) => {
      const [ours, theirs, atLeast] = [belay[work], peers.find((peer) => peer.name === name)?.[work], targets[work]];
      if (!ours || !theirs) return [];
      return {
        measure: `Rate of ${work}, against ${name}`,
        value: ours.rate / theirs.rate,
        unit: '×',
        target: atLeast === undefined ? undefined : { atLeast },
        detail: `${digits(ours.rate)} against ${digits(theirs.rate)} a second`,
      };
    }),
  );
}
