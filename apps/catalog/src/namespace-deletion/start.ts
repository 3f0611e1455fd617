import type { App } from '@belay/controller';
import { isTerminating, metadataOnly, Namespaces } from '@belay/k8s';
import type { Kinds } from '../instances/kinds';
import { reconcile } from './reconcile';

/** The queue's name is a label value of its metrics. */
const KEY = 'evacuation';

interface NamespaceDeletion {
  /** Whether this is Belay's own namespace, and that is being deleted. */
  concerns: (namespace: string) => boolean;
  enqueue: () => void;
}

/**
 * Five seconds after Belay's namespace is deleted, Kubernetes takes away this Pod and its token, and then waits for the
 * finalizers of the instances there. So every replica removes all those finalizers at once, and deletes no Release.
 */
export function startNamespaceDeletion(app: App, kinds: Kinds): NamespaceDeletion {
  const home = app.watch(metadataOnly(Namespaces), { fieldSelector: `metadata.name=${app.settings.namespace}` });
  const concerns = (name: string): boolean =>
    home.all().some((each) => each.metadata.name === name && isTerminating(each));
  const queue = app.queue({
    name: KEY,
    keys: () => [KEY],
    sharded: false,
    reconcile: () => reconcile(app.client, kinds, concerns),
  });
  const enqueue = (): void => void (concerns(app.settings.namespace) && queue.add(KEY));
  home.onChange(enqueue);
  return { concerns, enqueue };
}
