import { FLUX_FINALIZER, hasFailedToUninstall, REPAIR_FINALIZER, REQUESTED_AT } from '@belay/flux';
import { HELM_STORAGE_SELECTOR, HelmStorage } from '@belay/helm';
import { ConfigMaps, hasFinalizer } from '@belay/k8s';
import pLimit from 'p-limit';
import { eventually, type ApiProxy, type Flux, type ProxyRule, type TestHelmRelease, type World } from '../../harness';
import { WAYS, type Begun, type Setting, type Way } from './ways';

/** With more at once, the time allowed for one scene's step would have to cover the helm runs of all the others. */
const limit = pLimit(3);

export const MOMENTS = ['before', 'during', 'after'] as const;
/** Of the repair, or of Flux's own recovery. */
export type Moment = (typeof MOMENTS)[number];

export interface Ending {
  way: Way;
  /** False if Flux retries an uninstall that cannot succeed. */
  isGone: boolean;
  /** The chart's objects that are left, but for hooks. */
  objects: string[];
  revisions: number;
  hasRunDeleteHooks: boolean;
}

interface Scene extends Begun {
  way: Way;
  setting: Setting;
  /** The write that starts a repair, and the reply to the first that changes Helm's storage. */
  stops?: { start: ProxyRule; change: ProxyRule };
}

/**
 * Gets one HelmRelease stuck in each way, deletes each at this moment, and says what is left. `plunger` carries the
 * requests of a running plunger. Without it nothing is repaired, so each moment finds the HelmRelease still stuck,
 * unless Flux recovers alone.
 */
export async function deleteStuck(world: World, flux: Flux, moment: Moment, plunger?: ApiProxy): Promise<Ending[]> {
  const ways = WAYS.filter(({ fluxRecovers }) => !fluxRecovers || moment !== 'during');
  const scenes = await limit.map(ways, async (way): Promise<Scene> => {
    const setting = { world, flux, namespace: await world.namespace() };
    const stops = plunger && !way.fluxRecovers ? stopsIn(plunger, setting.namespace) : undefined;
    return { way, setting, stops, ...(await way.begin(setting)) };
  });

  await flux.stop();
  for (const { way, release, whileDown } of scenes) {
    whileDown?.();
    if (way.fluxRecovers !== 'down' || moment !== 'before') continue;
    await release.delete();
    // Flux stays down until Belay has seen the deletion, or had put its finalizer on before it.
    if (plunger) {
      await release.until('known to Belay', (live) => hasFinalizer(live, REPAIR_FINALIZER) || !!live.status.history);
    }
  }
  await flux.start();

  return limit.map(scenes, async (scene) => {
    await scene.getStuck?.();
    await deleteAt(moment, scene);
    if (plunger) await scene.release.gone();
    else await letFluxTry(scene.release);
    return endingOf(scene);
  });
}

function stopsIn(proxy: ApiProxy, namespace: string): Scene['stops'] {
  const startsRepair = ({ body }: { body?: unknown }): boolean => /amending|suspended/.test(JSON.stringify(body));
  return {
    start: proxy.hold({ namespace, resource: 'helmreleases', write: true, where: startsRepair }, { times: Infinity }),
    change: proxy.holdReply({ namespace, resource: 'secrets', write: true }),
  };
}

async function deleteAt(moment: Moment, { way, release, stops, relent }: Scene): Promise<void> {
  await stops?.start.arrived;
  if (moment !== 'before' || !way.fluxRecovers) relent?.();
  if (stops && moment !== 'before') {
    stops.start.release();
    await stops.change.arrived;
  }
  if (moment === 'after' && (stops || way.fluxRecovers)) {
    stops?.change.release();
    await release.deployed();
  }
  await release.delete();
  relent?.();
  // Flux reacts before the plunger may go on.
  await eventually(async () => {
    const live = await release.find();
    return !live || !hasFinalizer(live, FLUX_FINALIZER) || hasFailedToUninstall(live);
  });
  stops?.start.release();
  stops?.change.release();
}

/** Returns once the HelmRelease is gone, or Flux has failed to uninstall it three more times. */
async function letFluxTry(release: TestHelmRelease): Promise<void> {
  for (const token of ['one', 'two', 'three']) {
    await eventually(async () => {
      const live = await release.find();
      if (!live || live.status.lastHandledReconcileAt === token) return true;
      await release.annotate({ [REQUESTED_AT]: token });
      return false;
    });
  }
}

async function endingOf({ way, release, setting: { world, namespace } }: Scene): Promise<Ending> {
  const { client } = world;
  const ofChart = { namespace, labelSelector: 'helm.toolkit.fluxcd.io/name=web' };
  const kinds = [ConfigMaps, await client.discover(`${namespace}.example.com/v2`, 'Widget', { live: true })];
  const objects = await Promise.all(kinds.map(async (kind) => (kind ? client.list(kind, ofChart) : [])));
  const hook = { apiVersion: 'batch/v1', kind: 'Job', namespace, name: 'web-post-delete' };
  return {
    way,
    isGone: (await release.find()) === undefined,
    objects: objects.flat().map(({ metadata }) => metadata.name),
    revisions: (await client.list(HelmStorage, { namespace, labelSelector: HELM_STORAGE_SELECTOR })).length,
    hasRunDeleteHooks: (await world.get(hook)) !== undefined,
  };
}
