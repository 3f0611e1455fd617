import { CatalogEntries } from '@belay/api';
import { formatKey, isForbidden, Secrets, type Client } from '@belay/k8s';
import { kindOf, type Owner } from '../rollouts/target';

/** An entry in a file has no status, and the pins of its instances go by the one that the cluster has. */
export function withOwners(owners: readonly Owner[], rest: Pick<Client, 'get'>): Pick<Client, 'get'> {
  return {
    async get(kind, key, call) {
      const owner = owners.find(
        (each) => kindOf(each).kind === kind.kind && formatKey(each.metadata) === formatKey(key),
      );
      return owner ? kind.schema.parse(owner) : rest.get(kind, key, call);
    },
  };
}

/** A tenant may not read the credentials of a CatalogEntry. Its chart may still be open to all. */
export class WithoutCatalogCredentials {
  /** The names of the entries whose credentials were refused. */
  readonly denied = new Set<string>();

  constructor(
    private readonly source: Pick<Client, 'get'>,
    private readonly belayNamespace: string,
  ) {}

  readonly get: Client['get'] = async (kind, key, call) => {
    const found = await this.source.get(kind, key, call);
    const entry = kind.kind === CatalogEntries.kind ? CatalogEntries.schema.safeParse(found).data : undefined;
    if (!entry?.spec.chart.secretRef) return found;
    const { secretRef, ...chart } = entry.spec.chart;
    try {
      await this.source.get(Secrets, { namespace: this.belayNamespace, name: secretRef.name }, call);
      return found;
    } catch (error) {
      if (!isForbidden(error)) throw error;
      this.denied.add(key.name);
      return kind.schema.parse({ ...entry, spec: { ...entry.spec, chart } });
    }
  };
}
