import assert from 'node:assert/strict';
import { API_VERSION, Ownerships, Releases, STORAGE_LABEL, type Ownership, type Release } from '@belay/api';
import { readHistory, type Revision } from '@belay/helm';
import { anyKind } from '@belay/k8s';
import { readyCondition } from '@belay/releases';
import * as z from 'zod';
import { ACCOUNT, NAMESPACE, type Demo } from './demo';

// The one Helm release that the demo follows, as the API server has it.

const WEB = { namespace: NAMESPACE, name: 'web' };

export function manifest(name: string, replicaCount: number): object {
  const spec = {
    releaseName: WEB.name,
    serviceAccountName: ACCOUNT,
    chart: { configMapRef: { name: 'web-chart' } },
    values: { replicaCount },
  };
  return { apiVersion: API_VERSION, kind: 'Release', metadata: { namespace: NAMESPACE, name }, spec };
}

export function findRelease({ sandbox }: Demo, name: string): Promise<Release | undefined> {
  return sandbox.client.get(Releases, { namespace: NAMESPACE, name });
}

export async function assertReason(demo: Demo, name: string, reason: string): Promise<void> {
  const release = await findRelease(demo, name);
  assert(release);
  assert.equal(release.status.observedGeneration, release.metadata.generation);
  assert.equal(readyCondition(release)?.reason, reason);
}

/** The status of each revision, oldest first. */
export async function revisions({ sandbox }: Demo): Promise<string[]> {
  return (await readHistory(sandbox.client, WEB)).map(({ status }) => status);
}

export async function newestRevision({ sandbox }: Demo): Promise<Pick<Revision, 'uid' | 'number' | 'status'>> {
  const newest = (await readHistory(sandbox.client, WEB)).at(-1);
  assert(newest);
  return { uid: newest.uid, number: newest.number, status: newest.status };
}

/** A replica that carries on a revision puts its own name on it. */
export async function resumedBy({ sandbox }: Demo): Promise<string | undefined> {
  return (await readHistory(sandbox.client, WEB)).at(-1)?.labels[STORAGE_LABEL.replica];
}

export async function migration({ sandbox }: Demo): Promise<{ uid: string; hasSucceeded: boolean } | undefined> {
  const job = await sandbox.client.get(anyKind('batch/v1', 'Job'), { namespace: NAMESPACE, name: 'migrate' });
  const statusSchema = z.object({ succeeded: z.number().optional() });
  return job && { uid: job.metadata.uid, hasSucceeded: statusSchema.parse(job.status).succeeded === 1 };
}

export async function deployment({
  sandbox: { client },
}: Demo): Promise<{ uid: string; replicas: number } | undefined> {
  const kind = await client.discover('apps/v1', 'Deployment');
  const found = kind && (await client.get(kind, WEB));
  return found && { uid: found.metadata.uid, ...z.object({ replicas: z.number() }).parse(found.spec) };
}

export async function record({ sandbox }: Demo): Promise<Ownership | undefined> {
  return (await sandbox.client.list(Ownerships)).find(({ spec }) => spec.release.name === WEB.name);
}
