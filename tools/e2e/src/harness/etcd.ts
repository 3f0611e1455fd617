import * as z from 'zod';

/** etcd's limit for one transaction. */
const MAX_OPERATIONS = 128;
/** The API server maintains these itself: its identity's Lease, and the bitmap of node ports. */
const BOOKKEEPING = /^\/registry\/(leases\/kube-system\/apiserver-|ranges\/)/;

const rangeSchema = z.object({ kvs: z.array(z.object({ key: z.string(), mod_revision: z.string() })) });
const statusSchema = z.object({ dbSize: z.coerce.number() });

/** Returns the key of each Kubernetes object, with the revision of its last change. */
export async function readRevisions(etcd: string): Promise<Map<string, string>> {
  const range = { key: btoa('/registry/'), range_end: btoa('/registry0'), keys_only: true };
  const { kvs } = rangeSchema.parse(await call(etcd, 'kv/range', range));
  const entries = kvs.map(({ key, mod_revision }) => [atob(key), mod_revision] as const);
  return new Map(entries.filter(([key]) => !BOOKKEEPING.test(key)));
}

/** No finalizer or webhook has a say in this. The API server's watches see an ordinary deletion. */
export async function deleteKeys(etcd: string, keys: readonly string[]): Promise<void> {
  for (let start = 0; start < keys.length; start += MAX_OPERATIONS) {
    const batch = keys.slice(start, start + MAX_OPERATIONS);
    await call(etcd, 'kv/txn', { success: batch.map((key) => ({ request_delete_range: { key: btoa(key) } })) });
  }
}

export async function databaseBytes(etcd: string): Promise<number> {
  return statusSchema.parse(await call(etcd, 'maintenance/status', {})).dbSize;
}

async function call(etcd: string, method: string, body: object): Promise<unknown> {
  const reply = await fetch(`${etcd}/v3/${method}`, { method: 'POST', body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(`etcd answered ${method} with ${reply.status}: ${await reply.text()}`);
  return reply.json();
}
