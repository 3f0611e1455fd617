import { APP_NAMES } from '@belay/api';
import { HELM_STORAGE_SELECTOR, HelmStorage, toHistory } from '@belay/helm';
import { startControlPlane, startWorkloads } from '@belay/sandbox';
import type { Belay } from '../belay';
import { digits, timed, type Figure } from '../figure';
import { total } from '../metrics';
import { bareHelm, helmfileSync, helmLoop, type Contender } from '../peers';
import { childrenRunning, cpuOf } from '../processes';
import { makePlaces, openSite, requestsSoFar, type Place, type Site } from '../site';

/** Each with the multiple of its rate that Belay should reach. */
export const PEERS = [
  { name: 'helmfile sync', contender: helmfileSync, target: 2 },
  { name: 'helm loop', contender: helmLoop, target: 1.5 },
  { name: 'bare helm', contender: bareHelm, target: 0.7 },
] as const;

/** One contender's installs, and then its upgrades. */
export interface Heat {
  name: string;
  /** Releases a second. */
  rate: Record<'installs' | 'upgrades', number>;
  /** For one install or upgrade: milliseconds of CPU by who spent them, and requests to the API server. */
  cpu: Record<string, number>;
  requests: number;
}

/** On a cluster of its own, where no app of Belay's spends CPU on watching it. */
export async function racePeer({ name, contender }: (typeof PEERS)[number], dir: string, count: number): Promise<Heat> {
  const plane = await startControlPlane({ dir });
  const workloads = startWorkloads(plane);
  const site = await openSite(dir, plane);
  try {
    const cpu = (): Heat['cpu'] => ({ helm: cpuOf(process.pid).children });
    return await race(name, site, contender(site), await makePlaces(site, 'race', count), cpu);
  } finally {
    site.client.connection.close();
    await workloads.stop();
    await plane.stop();
  }
}

export async function raceBelay(belay: Belay, count: number): Promise<Heat> {
  const cpu = (): Heat['cpu'] => {
    const apps = APP_NAMES.map((name) => [name, cpuOf(belay.sandbox.app(name).pid)] as const);
    const helm = apps.reduce((sum, [, { children }]) => sum + children, 0);
    return { helm, ...Object.fromEntries(apps.map(([name, { own }]) => [name, own])) };
  };
  return race('Belay', belay.site, belay.deploy, await belay.makePlaces('race', count), cpu);
}

async function race(
  name: string,
  site: Site,
  deploy: Contender,
  places: Place[],
  cpu: () => Heat['cpu'],
): Promise<Heat> {
  const servers = ['kube-apiserver', 'etcd'].flatMap(childrenRunning);
  const spent = (): Heat['cpu'] => ({
    ...cpu(),
    'API server and etcd': servers.reduce((sum, pid) => sum + cpuOf(pid).own, 0),
  });
  const [install, upgrade] = [await deploy(places, 1), await deploy(places, 2)];
  const before = { requests: total(await requestsSoFar(site)), cpu: spent() };
  const rateOf = async (work: () => Promise<unknown>): Promise<number> => (places.length * 1000) / (await timed(work));
  const rate = { installs: await rateOf(install), upgrades: await rateOf(upgrade) };
  const after = { cpu: spent(), requests: total(await requestsSoFar(site)) };
  await expectTwoRevisionsEach(name, site, places);

  const each = (from: number, to: number): number => (to - from) / (2 * places.length);
  return {
    name,
    rate,
    cpu: Object.fromEntries(Object.entries(after.cpu).map(([who, ms]) => [who, each(before.cpu[who] ?? 0, ms)])),
    requests: each(before.requests, after.requests),
  };
}

/** A rate counts only if the work was done, and done once. */
async function expectTwoRevisionsEach(name: string, { client }: Site, places: Place[]): Promise<void> {
  const stored = toHistory(await client.list(HelmStorage, { labelSelector: HELM_STORAGE_SELECTOR }));
  for (const { namespace, name: release } of places) {
    const history = stored.filter((each) => each.release.namespace === namespace && each.release.name === release);
    const statuses = history.map(({ status }) => status).join(', ');
    if (statuses !== 'superseded, deployed') throw new Error(`${name} left ${namespace}/${release} as: ${statuses}.`);
  }
}

export function throughputFigures(belay: Heat, heats: Heat[]): Figure[] {
  return PEERS.flatMap(({ name, target }) => {
    const peer = heats.find((heat) => heat.name === name);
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
