import { ROLLBACK_ANNOTATION } from '@belay/api';
import { rollbackAnnotation } from '@belay/releases';
import type { TestRelease, World } from '../harness';

/** Writes the Approval that `belay approve` would. */
export async function approve(world: World, { namespace, name }: TestRelease, plan: string): Promise<void> {
  await world.apply({
    apiVersion: 'belay.dev/v1alpha1',
    kind: 'Approval',
    metadata: { namespace, name },
    spec: { plan },
  });
}

/** Asks as `belay rollback` does, but for any revision. */
export async function rollBack(release: TestRelease, to: number): Promise<void> {
  const request = rollbackAnnotation(await release.get(), to, Date.now());
  await release.patch({ metadata: { annotations: { [ROLLBACK_ANNOTATION]: request } } });
}

/** Creates or changes the Secret `values`, which `FROM_SECRET` names. */
export async function setSecret(world: World, namespace: string, text: string): Promise<void> {
  const data = { 'values.yaml': btoa(text) };
  await world.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'values' }, data });
}

export const FROM_SECRET = { valuesFrom: [{ kind: 'Secret', name: 'values' }] };
