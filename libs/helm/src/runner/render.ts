import type { Key } from '@belay/k8s';
import { parseRelease, type StoredRelease } from '../storage/release';
import type { NextRevision } from './commands';
import type { Scratch } from './scratch';

/**
 * The environment of a dry run. Over a stub history in its memory driver, helm reads no storage and checks no object,
 * while `lookup` and the capabilities stay live.
 */
export async function stubHistory(
  { mode, revision, firstDeployed }: NextRevision,
  release: Key,
  scratch: Pick<Scratch, 'offer'>,
): Promise<NodeJS.ProcessEnv> {
  const info = { status: 'deployed', first_deployed: firstDeployed };
  const stub = { name: release.name, namespace: release.namespace, version: revision - 1, info, apply_method: 'ssa' };
  const history = await scratch.offer('history.yaml', JSON.stringify(mode === 'install' ? [] : [stub]));
  return { HELM_DRIVER: 'memory', HELM_MEMORY_DRIVER_DATA: history };
}

/** An install is printed as revision 1 over any history, and Helm 3 does not say how it would apply. */
export function renderedRelease(output: string, { revision }: NextRevision): StoredRelease {
  return { ...parseRelease(output), version: revision, apply_method: 'ssa' };
}
