import { setTimeout as sleep } from 'node:timers/promises';
import { DEFINITIONS } from '@belay/api';
import {
  anyKind,
  ignoring,
  isNotFound,
  Namespaces,
  ServiceAccounts,
  type Client,
  type ResourceAttributes,
} from '@belay/k8s';
import { accountUser } from './chart/grants';

export const BELAY_NAMESPACE = 'belay-system';

const RBAC = 'rbac.authorization.k8s.io';
const WAIT_DEADLINE = 60_000;
const POLL = 25;

export async function untilDefinitionsAreServed(client: Client, signal?: AbortSignal): Promise<void> {
  for (const { kind } of DEFINITIONS) {
    const isServed = async (): Promise<unknown> =>
      (await client.list(kind, { signal }).catch(ignoring(isNotFound))) &&
      client.discover(kind.apiVersion, kind.kind, { signal });
    await until(`${kind.plural} to be served`, isServed, signal);
  }
}

/** Makes a ServiceAccount the admin of its namespace, which is what a Release that runs as it needs. */
export async function makeTenant(client: Client, namespace: string, name: string, signal?: AbortSignal): Promise<void> {
  const account = { namespace, name };
  // Kubernetes creates the `default` ServiceAccount itself.
  if (name !== 'default') await client.apply(ServiceAccounts, { metadata: account }, { force: true, signal });
  await client.apply(
    anyKind(`${RBAC}/v1`, 'RoleBinding'),
    {
      metadata: { namespace, name: `${name}-admin` },
      roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'admin' },
      subjects: [{ kind: 'ServiceAccount', ...account }],
    },
    { force: true, signal },
  );
  const permission = { verb: 'create', group: '', resource: 'secrets', namespace };
  await untilAllowed(client, accountUser(account), permission, signal);
}

/** Creates a namespace, and waits for its `default` ServiceAccount, without which no Pod is admitted. */
export async function createNamespace(client: Client, name: string): Promise<void> {
  await client.create(Namespaces, { metadata: { name } });
  await until(`the ServiceAccount of ${name}`, () => client.get(ServiceAccounts, { namespace: name, name: 'default' }));
}

export function untilAllowed(
  client: Client,
  user: string,
  permission: ResourceAttributes,
  signal?: AbortSignal,
): Promise<void> {
  const what = `${user} to be allowed to ${permission.verb} ${permission.resource}`;
  return until(what, () => client.allows(user, permission, { signal }), signal);
}

async function until(what: string, check: () => Promise<unknown>, signal?: AbortSignal): Promise<void> {
  const deadline = performance.now() + WAIT_DEADLINE;
  while (!(await check())) {
    if (performance.now() > deadline) throw new Error(`The sandbox gave up waiting for ${what}.`);
    await sleep(POLL, undefined, { signal });
  }
}
