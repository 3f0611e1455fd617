import type { Release } from '@belay/api';
import {
  causeOfError,
  cleanLine,
  describeObject,
  isCrd,
  readManifest,
  type CrdFile,
  type HelmResult,
} from '@belay/helm';
import {
  ApiError,
  CustomResourceDefinitions,
  isAlreadyExists,
  messageOf,
  Unreachable,
  withDeadline,
  type Client,
  type Clock,
  type Key,
} from '@belay/k8s';
import { ValuesError } from '@belay/values';
import * as z from 'zod';

const POLL = 100;
/** Several API servers hold a new CRD back for five seconds. Helm waits this long. */
const SERVED_WITHIN = 60_000;

/** Helm takes objects of any kind from `crds/`. */
const objectSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string(), namespace: z.string().nullish() }),
});

const definesSchema = z.object({
  group: z.string(),
  names: z.object({ kind: z.string() }),
});

type ChartObject = z.infer<typeof objectSchema>;

export interface CrdWork {
  /** With the identity that helm runs as. */
  client: Client;
  release: Key;
  clock: Clock;
  signal: AbortSignal;
}

/** A fault of the chart or the cluster, which the user must fix. */
class CrdProblem extends Error {}

/** Creates what `crds/` holds, or replaces it, and waits until the kinds are served. Helm would only on an install. */
export function installCrds(work: CrdWork, files: CrdFile[], policy: Release['spec']['crds']): Promise<HelmResult> {
  return asResult(work, async () => {
    const objects = files.flatMap(objectsIn);
    const written: ChartObject[] = [];
    for (const crd of objects.filter(isCrd)) {
      // Discovery is open to all, so a tenant needs no permission on CRDs that an administrator has installed.
      if (policy === 'Create' && (await isKnown(work, crd))) continue;
      await write(work, crd, policy);
      written.push(crd);
    }
    for (const crd of written) await untilServed(work, crd);
    for (const object of objects.filter((object) => !isCrd(object))) await write(work, object, policy);
  });
}

function objectsIn({ path, content }: CrdFile): ChartObject[] {
  const source = `the chart's file ${path.replaceAll('.tgz.d/', '.tgz/')}`;
  try {
    const parsed = z.array(objectSchema).safeParse(readManifest(content));
    if (!parsed.success) throw new ValuesError('an object lacks its apiVersion, kind or name');
    return parsed.data;
  } catch (error) {
    throw error instanceof ValuesError ? new CrdProblem(error.in(source)) : error;
  }
}

async function isKnown({ client, signal }: CrdWork, { spec }: ChartObject): Promise<boolean> {
  const defines = definesSchema.safeParse(spec).data;
  return (
    defines !== undefined &&
    (await client.discoverAnyVersion(defines.group, defines.names.kind, { signal })) !== undefined
  );
}

async function write({ client, release, signal }: CrdWork, object: ChartObject, policy: string): Promise<void> {
  const kind = await client.discover(object.apiVersion, object.kind, { signal });
  const { name } = object.metadata;
  if (!kind) {
    const subject = describeObject({ ...object, name });
    throw new CrdProblem(`${subject} in crds/ is written for ${object.apiVersion}, which the cluster does not serve`);
  }
  const namespace = kind.namespaced ? object.metadata.namespace || release.namespace : undefined;
  const draft = { ...object, metadata: { ...object.metadata, namespace } };
  const replace = async (): Promise<boolean> => (await client.replace(kind, draft, {}, { signal })).outcome !== 'gone';
  if (policy === 'CreateReplace' && (await replace())) return;
  try {
    await client.create(kind, draft, { signal });
  } catch (error) {
    if (!isAlreadyExists(error)) throw error;
    // Another release was quicker.
    if (policy === 'CreateReplace') await replace();
  }
}

async function untilServed({ client, clock, signal }: CrdWork, { metadata: { name } }: ChartObject): Promise<void> {
  const error = (): Error =>
    new CrdProblem(`CRD ${name} is not served after a minute. See: kubectl describe crd ${name}`);
  await withDeadline({ clock, after: SERVED_WITHIN, error, signal }, async (signal) => {
    for (; ; await clock.sleep(POLL, signal)) {
      const live = await client.get(CustomResourceDefinitions, { name }, { signal });
      const conditions = live?.status?.conditions ?? [];
      const refusal = conditions.find(({ type, status }) => type === 'NamesAccepted' && status === 'False');
      if (refusal) throw new CrdProblem(`the names of CRD ${name} clash with another's: ${refusal.message}`);
      if (!live || !conditions.some(({ type, status }) => type === 'Established' && status === 'True')) continue;
      const { group, names, versions } = live.spec;
      const kinds = versions
        .filter(({ served }) => served)
        .map((version) => client.discover(`${group}/${version.name}`, names.kind, { signal }));
      if ((await Promise.all(kinds)).every(Boolean)) return;
    }
  });
}

/** Gives a result like helm's, so that a failure is counted, reported and retried like one of its own. */
async function asResult({ signal }: CrdWork, work: () => Promise<void>): Promise<HelmResult> {
  try {
    await work();
    return { ok: true };
  } catch (error) {
    if (signal.aborted)
      return { ok: false, aborted: true, message: 'the work on CRDs was stopped', cause: { type: 'HelmFailed' } };
    if (!(error instanceof CrdProblem || error instanceof ApiError || error instanceof Unreachable)) throw error;
    const message = messageOf(error);
    return { ok: false, aborted: false, message: cleanLine(message), cause: causeOfError(error) };
  }
}
