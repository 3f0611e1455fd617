import { REPAIR_FINALIZER, type HelmRelease } from '@belay/flux';
import { amendRevision, readHistory } from '@belay/helm';
import { hasFinalizer } from '@belay/k8s';
import { expect } from 'vitest';
import type { TestCluster, TestHelmRelease, World } from '../harness';

export const SETTINGS = { BELAY_STUCK_AFTER: '1s', BELAY_RECHECK: '500ms', BELAY_RETRY_MAX: '1s' };
export const NO_DEPLOYED = /has no deployed releases/;

/** Values for `testChart` that add ConfigMaps of these names. */
export function withConfigMaps(...names: string[]): { values: object } {
  return { values: { objects: names.map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } })) } };
}

/** Sets the status that an interrupted uninstall leaves, which is quicker than killing a helm. */
export async function markUninstalling(
  { client }: Pick<TestCluster, 'client'>,
  release: TestHelmRelease,
  number?: number,
): Promise<void> {
  const history = await readHistory(client, release.storage);
  const revision = history.findLast((one) => number === undefined || one.number === number);
  const outcome = revision && (await amendRevision(client, revision, { status: 'uninstalling' }));
  if (outcome !== 'written') throw new Error(`${release.name} could not be marked uninstalling: ${outcome}`);
}

/** Kills a real `helm uninstall` just before it deletes the first object. */
export async function killUninstall(world: World, { storage: { namespace, name } }: TestHelmRelease): Promise<void> {
  const proxy = await world.startProxy();
  const helm = world.run('helm4', ['uninstall', name, '-n', namespace], { kubeconfig: proxy.kubeconfig });
  proxy.crashBefore({ verb: 'delete', resource: 'configmaps' }, () => helm.kill('SIGKILL'));
  await expect(helm).rejects.toThrow('SIGKILL');
}

/** What an unfinished repair has on a HelmRelease. */
export function repairStateOn(release: HelmRelease): string[] {
  const { annotations = {} } = release.metadata;
  return [
    ...(release.spec.suspend ? ['spec.suspend'] : []),
    ...(hasFinalizer(release, REPAIR_FINALIZER) ? ['finalizer'] : []),
    ...['belay.dev/suspended', 'belay.dev/repair', 'belay.dev/unlisted'].filter((name) => name in annotations),
  ];
}

/** Waits until a repair is over, and Flux has deployed this revision. */
export async function recovered(release: TestHelmRelease, revision: number): Promise<void> {
  await release.until('reconciled on request', ({ status }) => status.lastHandledReconcileAt !== undefined);
  await release.deployed(revision);
  await release.until('free of what the repair put on it', (live) => repairStateOn(live).length === 0);
}
