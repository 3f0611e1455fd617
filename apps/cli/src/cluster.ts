import {
  Client,
  Connection,
  ignoring,
  isForbidden,
  isNotFound,
  NoCredentials,
  UnknownContext,
  Unreachable,
  type Kind,
  type KubeObject,
  type Log,
} from '@belay/k8s';
import { CommandLines } from './command-lines';
import { warn } from './terminal/output';

export const CLI_MANAGER = 'belay-cli';

/** What `clusterFlags` and `scopeFlags` parse to. */
export interface ClusterOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  allNamespaces?: boolean;
  /** Nobody can answer a credential plugin's prompt. */
  unattended?: boolean;
}

/** The cluster that a command was pointed at. */
export interface Session {
  client: Client;
  /** The namespace of the flag, else of the context, else `default`. */
  namespace: string;
  /** Where to list: `namespace`, or undefined for all. */
  scope: string | undefined;
  /** Spells commands that reach the same cluster. */
  run: CommandLines;
}

function tell({ error }: { error?: string }, message: string): void {
  warn(error ? `${message}: ${error}` : message);
}

/** Passes on to the user what a library has to warn of. */
export const userLog: Log = { debug() {}, info() {}, warn: tell, error: tell };

/** Connects as kubectl would, for as long as `work` runs. */
export async function withCluster<T>(options: ClusterOptions, work: (session: Session) => Promise<T>): Promise<T> {
  const { kubeconfig, context, allNamespaces } = options;
  const connection = connect(options);
  const namespace = options.namespace ?? connection.namespace ?? 'default';
  try {
    return await work({
      client: new Client(connection, { fieldManager: CLI_MANAGER, timeout: 15_000, log: userLog }),
      namespace,
      scope: allNamespaces ? undefined : namespace,
      run: new CommandLines([
        ...(kubeconfig ? ['--kubeconfig', kubeconfig] : []),
        ...(context ? ['--context', context] : []),
      ]),
    });
  } catch (error) {
    if (!(error instanceof Unreachable) || error instanceof NoCredentials) throw error;
    throw new Error(`${error.message}. Check that the cluster is up, and that the context is right.`, { cause: error });
  } finally {
    connection.close();
  }
}

/** The answer, or undefined if the user may not ask or the cluster has no such kind. */
export function ifReadable<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch(ignoring((error) => isForbidden(error) || isNotFound(error)));
}

/** Lists the whole cluster if the user may, because an object in another namespace may name a Helm release here. */
export async function listVisible<T extends KubeObject>(
  { client, namespace }: Session,
  kind: Kind<T>,
  labelSelector?: string,
): Promise<T[]> {
  const list = (namespace?: string): Promise<T[] | undefined> =>
    ifReadable(client.list(kind, { namespace, labelSelector }));
  return (await list()) ?? (await list(namespace)) ?? [];
}

export function mayWatch({ client }: Session, { apiVersion, plural }: Kind, namespace?: string): Promise<boolean> {
  return client.can({ verb: 'watch', group: apiVersion.replace(/\/?[^/]*$/, ''), resource: plural, namespace });
}

export function describeScope({ scope }: Session): string {
  return scope ? `namespace ${scope}` : 'all namespaces';
}

function connect({ kubeconfig = process.env.KUBECONFIG, context, unattended }: ClusterOptions): Connection {
  try {
    return Connection.load({ kubeconfig, context, attended: !unattended });
  } catch (error) {
    if (!(error instanceof UnknownContext)) throw error;
    throw new Error(`${error.message} To list them, run: kubectl config get-contexts`, { cause: error });
  }
}
