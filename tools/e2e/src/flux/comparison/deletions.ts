import { FLUX_FINALIZER, hasFailedToUninstall, REPAIR_FINALIZER, REQUESTED_AT } from '@belay/flux';
import { HELM_STORAGE_SELECTOR, HelmStorage } from '@belay/helm';
import { ConfigMaps, hasFinalizer, type Kind } from '@belay/k8s';
import pLimit from 'p-limit';
import { eventually, type ApiProxy, type Flux, type ProxyRule, type TestHelmRelease, type World } from '../../harness';
import { CAUSES, type CaseContext, type PreparedCase, type StuckCause } from './causes';

/** With more at once, the time allowed for one case's step would have to cover the helm runs of all the others. */
const limit = pLimit(3);

export const MOMENTS = ['before', 'during', 'after'] as const;
/** When the HelmRelease is deleted, relative to the repair or to Flux's own recovery. */
export type Moment = (typeof MOMENTS)[number];

export interface DeletionResult {
  cause: StuckCause;
  /** False if Flux retries an uninstall that cannot succeed. */
  isGone: boolean;
  /** The chart's objects that are left, but for hooks. */
  objects: string[];
  revisions: number;
  hasRunDeleteHooks: boolean;
}

interface Case extends PreparedCase {
  cause: StuckCause;
  context: CaseContext;
  /** The write that starts a repair, and the reply to the first that changes Helm's storage. */
  stops?: { start: ProxyRule; change: ProxyRule };
}

/**
 * Gets one HelmRelease stuck by each cause, deletes each at this moment, and says what is left. `plunger` carries the
 * requests of a running plunger. Without it nothing is repaired, so each moment finds the HelmRelease still stuck,
 * unless Flux recovers alone.
 */
export async function deleteStuck(
  world: World,
  flux: Flux,
  moment: Moment,
  plunger?: ApiProxy,
): Promise<DeletionResult[]> {
  const causes = CAUSES.filter(({ fluxRecovers }) => !fluxRecovers || moment !== 'during');
  const cases = await limit.map(causes, async (cause): Promise<Case> => {
    const context = { world, flux, namespace: await world.namespace() };
    const stops = plunger && !cause.fluxRecovers ? stopsIn(plunger, context.namespace) : undefined;
    return { cause, context, stops, ...(await cause.begin(context)) };
  });

  await flux.stop();
  for (const { cause, release, whileDown } of cases) {
    whileDown?.();
    if (cause.fluxRecovers !== 'down' || moment !== 'before') continue;
    await release.delete();
    // Flux stays down until Belay has seen the deletion, or had put its finalizer on before it.
    if (plunger) {
      await release.until('known to Belay', (live) => hasFinalizer(live, REPAIR_FINALIZER) || !!live.status.history);
    }
  }
  await flux.start();

  return limit.map(cases, async (testCase) => {
    await testCase.getStuck?.();
    await deleteAt(moment, testCase);
    if (plunger) await testCase.release.gone();
    else await letFluxTry(testCase.release);
    return resultOf(testCase);
  });
}

function stopsIn(proxy: ApiProxy, namespace: string): Case['stops'] {
  const startsRepair = ({ body }: { body?: unknown }): boolean => /amending|suspended/.test(JSON.stringify(body));
  return {
    start: proxy.hold({ namespace, resource: 'helmreleases', write: true, where: startsRepair }, { times: Infinity }),
    change: proxy.holdReply({ namespace, resource: 'secrets', write: true }),
  };
}

async function deleteAt(moment: Moment, { cause, release, stops, removeCause }: Case): Promise<void> {
  await stops?.start.arrived;
  if (moment !== 'before' || !cause.fluxRecovers) removeCause?.();
  if (stops && moment !== 'before') {
    stops.start.release();
    await stops.change.arrived;
  }
  if (moment === 'after' && (stops || cause.fluxRecovers)) {
    stops?.change.release();
    await release.deployed();
  }
  await release.delete();
  removeCause?.();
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

async function resultOf({ cause, release, context: { world, namespace } }: Case): Promise<DeletionResult> {
  const { client } = world;
  const ofChart = { namespace, labelSelector: 'helm.toolkit.fluxcd.io/name=web' };
  const kinds: (Kind | undefined)[] = [
    ConfigMaps,
    await client.discover(`${namespace}.example.com/v2`, 'Widget', { live: true }),
  ];
  const objects = await Promise.all(kinds.map(async (kind) => (kind ? client.list(kind, ofChart) : [])));
  const hook = { apiVersion: 'batch/v1', kind: 'Job', namespace, name: 'web-post-delete' };
  return {
    cause,
    isGone: (await release.find()) === undefined,
    objects: objects.flat().map(({ metadata }) => metadata.name),
    revisions: (await client.list(HelmStorage, { namespace, labelSelector: HELM_STORAGE_SELECTOR })).length,
    hasRunDeleteHooks: (await world.get(hook)) !== undefined,
  };
}
