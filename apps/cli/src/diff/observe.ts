import { Approvals, CatalogEntries, LOCAL_CLUSTER, Ownerships, type Ownership, type Release } from '@belay/api';
import { readHistory, type History } from '@belay/helm';
import { isForbidden, Secrets, type Client, type Key } from '@belay/k8s';
import {
  claimOf,
  isOwner,
  ownsStorage,
  recordNameOf,
  withoutStaleOwnerLabels,
  type Claim,
  type Tenancy,
} from '@belay/releases';
import { Clusters, type Cluster } from '@belay/runtime';
import { ifReadable } from '../cluster';

/** What is stored of a Release's Helm release, as far as the user may read it. */
export interface Stored {
  cluster: Cluster;
  claim: Claim;
  record: Ownership | undefined;
  history: History;
  /** Where that is, if Flux keeps it apart from the objects. */
  storedAt?: Required<Key>;
  /** Whether what Helm has stored is the Release's to upgrade. */
  isOwn: boolean;
  approvedPlan: string | undefined;
  warnings: string[];
}

/** The local cluster is used as the user, and a remote one through the Release's kubeconfig, as the deployer does. */
export async function observe(
  client: Client,
  source: Pick<Client, 'get'>,
  release: Release,
  tenancy: Tenancy,
): Promise<Stored> {
  const declared = claimOf(release, tenancy);
  const read = async (cluster: Cluster): Promise<{ cluster: Cluster; history: History }> => ({
    cluster,
    history: await readHistory(cluster.storage, declared.storage),
  });
  const found = declared.access.kubeConfig
    ? await Clusters.forPerson(client, source, tenancy).use(declared, read)
    : { ok: true as const, ...(await read({ id: LOCAL_CLUSTER, access: {}, client, storage: client })) };
  if (!found.ok) throw new Error(found.failure.message.replace('; Belay keeps trying', ''));

  const { cluster } = found;
  const claim = { ...declared, cluster: cluster.id };
  const warnings: string[] = [];
  const recordOf = (each: Claim): Promise<Ownership | undefined> =>
    client.get(Ownerships, { name: recordNameOf(each) ?? '' });
  // The name of a remote release's record depends on whether its namespace is trusted, which the user may not know.
  const otherScope = { ...claim, scope: claim.scope ? undefined : claim.owner.namespace };
  const record = await recordOf(claim)
    .then((first) => first ?? (claim.access.kubeConfig && recordOf(otherScope)))
    .catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
      warnings.push(
        "You may not read Ownership records, so this goes by Helm's storage alone. It may miss objects that are still to be pruned, and another Release that owns this one.",
      );
      return undefined;
    });
  const history = withoutStaleOwnerLabels(found.history, record);
  const approval =
    release.spec.approval === 'Automatic' ? undefined : await ifReadable(client.get(Approvals, release.metadata));
  const isOwn = isOwner(record, claim) || ownsStorage(claim.ownerHash, history, record);
  return { cluster, claim, record, history, isOwn, approvedPlan: approval?.spec.plan, warnings };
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
