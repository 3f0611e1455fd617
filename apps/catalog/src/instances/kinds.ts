import { instancesOf, type Instance } from '@belay/api';
import type { App } from '@belay/controller';
import { Cache, type CustomResourceDefinition } from '@belay/k8s';
import { isEstablished } from '../crd';
import { kindKey, type InstanceAddress } from './facts';

export interface ServedKind {
  crd: CustomResourceDefinition;
  instances: Cache<Instance>;
}

export type KindName = Pick<InstanceAddress, 'kind' | 'group'>;

export function kindOf({ spec }: CustomResourceDefinition): KindName {
  return { group: spec.group, kind: spec.names.kind };
}

/**
 * A cache of instances for each CRD that the catalog made, with or without its entry. They are no part of readiness:
 * one kind that cannot be listed must not hold up the others.
 */
export class Kinds {
  private readonly watches = new Map<string, ServedKind & { stop: AbortController }>();

  constructor(
    private readonly app: App,
    crds: Cache<CustomResourceDefinition>,
    private readonly listeners: { onInstance: (address: InstanceAddress) => void; onKind: (kind: KindName) => void },
  ) {
    crds.onChange(({ type, object: crd }) => {
      const key = kindKey(kindOf(crd));
      const known = this.watches.get(key);
      const isKnown = known?.crd.metadata.uid === crd.metadata.uid;
      if (type === 'deleted' || !isEstablished(crd)) {
        if (!isKnown) return;
        known.stop.abort();
        this.watches.delete(key);
      } else if (isKnown && known.crd.metadata.generation === crd.metadata.generation) {
        known.crd = crd;
      } else {
        // A new schema also needs a new watch, since an open watch goes on pruning by the old one.
        known?.stop.abort();
        this.watches.set(key, this.watch(crd));
      }
      listeners.onKind(kindOf(crd));
    });
  }

  get(kind: KindName): ServedKind | undefined {
    return this.watches.get(kindKey(kind));
  }

  all(): ServedKind[] {
    return [...this.watches.values()];
  }

  private watch(crd: CustomResourceDefinition): ServedKind & { stop: AbortController } {
    const { client, log, clock, stopping } = this.app;
    const stop = new AbortController();
    const instances = new Cache(client, instancesOf(crd), { log, clock });
    instances.onChange(({ object: { metadata } }) =>
      this.listeners.onInstance({ ...kindOf(crd), namespace: metadata.namespace, name: metadata.name }),
    );
    void instances.synced.then(() => this.listeners.onKind(kindOf(crd)));
    void instances.run(AbortSignal.any([stop.signal, stopping]));
    return { crd, instances, stop };
  }
}
