import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { anyKind, Client, Connection, type AnyObject } from '@belay/k8s';
import { BELAY_NAMESPACE, Installation, startWorkloads, type ControlPlane } from '@belay/sandbox';
import { expect } from 'vitest';
import { startAuditedControlPlane, withNewAuditLog, type AuditedControlPlane } from './audit';
import { databaseBytes, deleteKeys, readRevisions } from './etcd';
import { eventually } from './eventually';
import { manifestsOf, type Rendered } from './manifests';
import { runDir } from './run-dir';

/** A second administrator, for `plane.access()`. */
const OTHER_ADMIN = 'other-admin';
/** The watch cache keeps deleted objects, so an API server that has seen large ones stays large. */
const MAX_DATABASE_BYTES = 64 * 2 ** 20;

interface SharedPlane {
  plane: AuditedControlPlane;
  manifests: Rendered;
  /** What etcd held, and the API groups that were served, once the chart was installed. */
  revisions: Map<string, string>;
  groups: unknown;
}

/** What the last test file of this worker gave back. */
let idle: SharedPlane | undefined;

/**
 * Returns a control plane that has Belay's chart and nothing else. Its `stop` gives it back for the worker's next file,
 * because a start costs more CPU than the tests of many a file.
 */
export async function borrowControlPlane(): Promise<AuditedControlPlane & { manifests: Rendered }> {
  const used = idle;
  idle = undefined;
  const shared = (used && (await keepIfReusable(used))) ?? (await boot());
  try {
    // Restarted controllers have no back-off left from the last file, and the garbage collector knows Belay's kinds.
    await shared.plane.restartControllers(() => removeAdditions(shared));
  } catch (error) {
    await discard(shared);
    throw error;
  }
  // Tests keep files of their own in a control plane's directory.
  const dir = mkdtempSync(join(shared.plane.dir, 'borrowed-'));
  return {
    ...withNewAuditLog(shared.plane),
    dir,
    manifests: shared.manifests,
    async stop() {
      rmSync(dir, { recursive: true, force: true, maxRetries: 10 });
      const other = idle;
      idle = shared;
      if (other && other !== shared) await discard(other);
    },
  };
}

async function boot(): Promise<SharedPlane> {
  const manifests = await manifestsOf();
  const dir = mkdtempSync(join(runDir(), 'plane-'));
  const plane = await startAuditedControlPlane({ dir, users: [OTHER_ADMIN] });
  const workloads = startWorkloads(plane);
  await withClient(plane, async (client) => {
    await new Installation(client, BELAY_NAMESPACE).apply(manifests);
    // The chart's workloads are marked now, or the first file would count as having changed them.
    for (const kind of ['Deployment', 'StatefulSet']) {
      const unmarked = (object: AnyObject): boolean => !JSON.stringify(object.status).includes('readyReplicas');
      await eventually(async () => !(await client.list(anyKind('apps/v1', kind))).some(unmarked));
    }
  }).finally(() => workloads.stop());
  return { plane, manifests, revisions: await readRevisions(plane.etcd), groups: await groupsOf(plane) };
}

/** Only additions are undone. If a file changed or deleted an object that was there before it, the plane is stopped. */
async function keepIfReusable(shared: SharedPlane): Promise<SharedPlane | undefined> {
  const { plane, revisions } = shared;
  const live = await readRevisions(plane.etcd);
  const isIntact = [...revisions].every(([key, revision]) => live.get(key) === revision);
  if (isIntact && (await databaseBytes(plane.etcd)) < MAX_DATABASE_BYTES) return shared;
  await discard(shared);
  return undefined;
}

async function removeAdditions({ plane, revisions, groups }: SharedPlane): Promise<void> {
  await plane.startApiServer();
  // The API server registers a group again for as long as it has not noticed that the group's CRDs are gone.
  await eventually(async () => {
    const added = [...(await readRevisions(plane.etcd)).keys()].filter((key) => !revisions.has(key));
    await deleteKeys(plane.etcd, added);
    expect(added).toEqual([]);
    expect(await groupsOf(plane)).toEqual(groups);
  });
}

function groupsOf(plane: ControlPlane): Promise<unknown> {
  return withClient(plane, (client) => client.request({ method: 'GET', path: '/apis' }));
}

async function withClient<T>({ kubeconfig }: ControlPlane, work: (client: Client) => Promise<T>): Promise<T> {
  const connection = Connection.load({ kubeconfig });
  try {
    return await work(new Client(connection, { fieldManager: 'test' }));
  } finally {
    connection.close();
  }
}

async function discard({ plane }: SharedPlane): Promise<void> {
  await plane.stop();
  rmSync(plane.dir, { recursive: true, force: true, maxRetries: 10 });
}
