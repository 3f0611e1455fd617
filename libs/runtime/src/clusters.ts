import { LOCAL_CLUSTER, type Access } from '@belay/api';
import type { ReleaseClients } from '@belay/engine';
import { causeOfError } from '@belay/helm';
import {
  AddressGuard,
  ApiError,
  Client,
  Connection,
  formatKey,
  ignoring,
  InvalidKubeconfig,
  InvalidObject,
  isForbidden,
  messageOf,
  metadataOnly,
  Namespaces,
  Secrets,
  ServerRefused,
  Unreachable,
  type ObjectRef,
} from '@belay/k8s';
import { asAccessDenied, hash, isTrusted, sentence, type Failure, type Location, type Tenancy } from '@belay/releases';
import { LRUCache } from 'lru-cache';
import type { HeldLock } from './operations';

/** Short, so that a dead cluster is found out before it is given a helm process. */
const REMOTE_TIMEOUT = 10_000;
const IDLE_CONNECTION = 30 * 60_000;

/** One cluster, as one identity sees it. */
export interface Cluster extends ReleaseClients {
  id: string;
  access: Access;
}

type KubeConfigRef = NonNullable<Access['kubeConfig']>;

export type ClusterResult<T> = ({ ok: true } & T) | { ok: false; failure: Failure };

/** A cluster that cannot be used, for a reason that the user must fix. */
class ClusterProblem extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

/** Turns a release's access into clients, and keeps one connection for each remote kubeconfig. */
export class Clusters {
  private readonly connections = new LRUCache<string, Client>({
    max: 10_000,
    ttl: IDLE_CONNECTION,
    updateAgeOnGet: true,
  });
  private localUid?: string;
  private person?: { source: Pick<Client, 'get'> };

  constructor(
    private readonly local: Client,
    private readonly fieldManager: string,
    private readonly tenancy: Tenancy,
    private readonly guard = new AddressGuard(),
  ) {}

  /** For a command that a person runs. `source` reads the Secrets of kubeconfigs, which may be in files. */
  static forPerson(local: Client, source: Pick<Client, 'get'>, tenancy: Tenancy): Clusters {
    const clusters = new Clusters(local, 'belay-cli', tenancy);
    clusters.person = { source };
    return clusters;
  }

  /** Runs `work` in the location's cluster. A failure that the user must fix is returned, and any other is thrown. */
  async use<T extends object>(
    { access, cluster }: Location,
    work: (cluster: Cluster) => Promise<T>,
  ): Promise<ClusterResult<T>> {
    try {
      const opened = await this.open(access, cluster);
      return { ok: true, ...(await work(opened).catch((error: unknown) => rethrowAsProblem(access, error))) };
    } catch (error) {
      if (error instanceof ClusterProblem) return { ok: false, failure: error.failure };
      throw error;
    }
  }

  /** A remote cluster is asked who it is each time, so nothing is ever done to the wrong one. */
  private async open(access: Access, expected: string | undefined): Promise<Cluster> {
    if (!access.kubeConfig) {
      if (!access.user) throw new Error('refusing to act in the local cluster as Belay itself');
      return { id: LOCAL_CLUSTER, access, client: this.local.as(access.user), storage: this.local };
    }
    const remote = await this.connect(access.kubeConfig);
    this.localUid ??= await uidOf(this.local).catch(
      // A tenant may not read kube-system, and then goes by what the Release is bound to.
      ignoring((error) => this.person !== undefined && isForbidden(error)),
    );
    const uid = await identify(remote).catch((error: unknown) =>
      rethrowAsProblem({ ...access, user: undefined }, error),
    );
    const isLocal = this.localUid === undefined ? expected === LOCAL_CLUSTER : uid === this.localUid;
    const id = isLocal ? LOCAL_CLUSTER : uid;
    if (expected !== undefined && id !== expected) {
      throw new ClusterProblem({
        reason: 'ClusterChanged',
        cause: { type: 'ClusterChanged', object: secretOf(access.kubeConfig) },
        message:
          `The kubeconfig in ${describeSecret(access.kubeConfig)} now reaches cluster ${id}, but the release is in cluster ${expected}. ` +
          'Put the old kubeconfig back, or delete the Release with deletion.policy Orphan and create it again.',
      });
    }
    const client = remote.as(access.user);
    return { id, access, client, storage: client };
  }

  private async connect(ref: KubeConfigRef): Promise<Client> {
    const invalid = (cause: string): ClusterProblem => invalidKubeconfig(ref, cause);
    const secret = await (this.person?.source ?? this.local).get(Secrets, ref);
    if (!secret) throw invalid(`does not exist. Create it with a kubeconfig under the key ${ref.key}`);
    const encoded = Object.hasOwn(secret.data ?? {}, ref.key) ? secret.data?.[ref.key] : undefined;
    if (!encoded) throw invalid(`has no key ${ref.key}. Add it, or correct kubeConfig.secretRef.key`);

    // The namespace is part of the key, so that tenants share no connection, discovery cache or socket limit.
    const key = hash([ref.namespace, encoded]);
    const known = this.connections.get(key);
    if (known) return known;
    try {
      const guard = !isTrusted(ref.namespace, this.tenancy) && this.guard;
      const connection = Connection.fromUntrusted(Buffer.from(encoded, 'base64').toString(), { guard });
      const client = new Client(connection, { fieldManager: this.fieldManager, timeout: REMOTE_TIMEOUT });
      // The cache drops an idle entry only when its key is asked for, and that of a rotated kubeconfig never is.
      this.connections.purgeStale();
      this.connections.set(key, client);
      return client;
    } catch (error) {
      throw error instanceof InvalidKubeconfig ? invalid(`is refused: ${error.message}`) : error;
    }
  }
}

/**
 * The cluster for work under a lock. A replica can be frozen between any two requests, so each write checks that the
 * lock is still held.
 */
export function fenced(cluster: Cluster, { assertHeld }: HeldLock): Cluster {
  return { ...cluster, client: cluster.client.fencedBy(assertHeld) };
}

export function kubeconfigOf({ client, access }: Cluster): Promise<string> {
  return client.connection.toKubeconfig({ impersonate: access.user });
}

/** What a remote cluster's error means for the user. The local cluster's errors are Belay's own to retry. */
function rethrowAsProblem(access: Access, error: unknown): never {
  if (!access.kubeConfig || !(error instanceof ApiError || error instanceof Unreachable)) throw error;
  if (error instanceof ServerRefused) throw invalidKubeconfig(access.kubeConfig, `is refused: ${error.message}`);
  throw new ClusterProblem(
    asAccessDenied(causeOfError(error)) ?? {
      reason: 'ClusterUnreachable',
      cause: { type: 'ClusterUnreachable', object: secretOf(access.kubeConfig) },
      message:
        `The cluster of the kubeconfig in ${describeSecret(access.kubeConfig)} cannot be reached: ` +
        `${sentence(messageOf(error))} Check that it runs and that the kubeconfig is current.`,
    },
  );
}

function invalidKubeconfig(ref: KubeConfigRef, cause: string): ClusterProblem {
  return new ClusterProblem({
    reason: 'InvalidKubeConfig',
    cause: { type: 'InvalidKubeConfig', object: secretOf(ref) },
    message: `${describeSecret(ref)} ${sentence(cause)}`,
  });
}

/**
 * The first request to a server that a user named. Until it has answered this one, it may be any private service, so
 * of its answer only the status code is told, or the permission that RBAC names.
 */
async function identify(client: Client): Promise<string> {
  try {
    return await uidOf(client);
  } catch (error) {
    const { server } = client.connection;
    if (error instanceof InvalidObject) throw new Unreachable(`${server} is not a Kubernetes API server`);
    // The message of a 401 is Belay's own.
    if (!(error instanceof ApiError) || error.status === 401 || causeOfError(error).permission) throw error;
    throw new Unreachable(`${server} answered a request for the namespace kube-system with the status ${error.status}`);
  }
}

async function uidOf(client: Client): Promise<string> {
  const namespace = await client.get(metadataOnly(Namespaces), { name: 'kube-system' });
  const uid = namespace?.metadata.uid ?? '';
  // The UID is checked because it comes from a user's server, and goes into records and messages.
  if (!/^[0-9a-f-]{36}$/.test(uid)) throw new Unreachable('the server has no namespace kube-system with a UID');
  return uid;
}

function secretOf({ namespace, name }: KubeConfigRef): ObjectRef {
  return { apiVersion: 'v1', kind: 'Secret', namespace, name };
}

function describeSecret(ref: KubeConfigRef): string {
  return `Secret ${formatKey(ref)}`;
}
