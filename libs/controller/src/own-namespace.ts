import { isTerminating, metadataOnly, Namespaces, type Cache, type KubeObject } from '@belay/k8s';
import type { App } from './app';

const NamespaceMetadata = metadataOnly(Namespaces);

/**
 * Belay's own namespace. Five seconds after that is deleted, Kubernetes takes away the app's Pod and its token, and
 * then waits for ever for any finalizer of the app's that is left there.
 */
export class OwnNamespace {
  readonly #cache: Cache<KubeObject>;

  constructor(app: App) {
    this.#cache = app.watch(NamespaceMetadata, { fieldSelector: `metadata.name=${app.settings.namespace}` });
  }

  /** Whether this is Belay's own namespace, and that is being deleted. */
  isDeleted(name: string): boolean {
    const namespace = this.#cache.cached({ name });
    return namespace !== undefined && isTerminating(namespace);
  }

  onChange(listener: () => void): void {
    this.#cache.onChange(listener);
  }
}
