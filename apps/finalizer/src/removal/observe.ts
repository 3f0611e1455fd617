import { isTerminating, type ReadFrom } from '@belay/k8s';
import type { Finalizer } from '../context';
import { isNamespaceTerminating } from '../objects';

/** Whether Belay's own namespace is being deleted. */
export async function isBelayNamespaceTerminating(
  { app, belayNamespace }: Finalizer,
  source: ReadFrom,
): Promise<boolean> {
  return source === 'live'
    ? isNamespaceTerminating(app, app.settings.namespace)
    : belayNamespace.all().some(isTerminating);
}
