import { describeObject, readManifest, readPayload } from '@belay/helm';
import {
  ApiError,
  isConflict,
  isTerminating,
  Unreachable,
  type AnyObject,
  type Draft,
  type Key,
  type Kind,
} from '@belay/k8s';
import type { Cluster } from '@belay/runtime';
import { isValues, ValuesError } from '@belay/values';
import pLimit from 'p-limit';
import * as z from 'zod';
import type { Deviation, Observed } from '../facts';
import { differences, yielding } from './difference';
import { compileRules, InvalidRule, type DesiredObject } from './target';

const PARALLEL_REQUESTS = 8;
/** An object whose controller writes its status can change between our read and our dry run. */
const ATTEMPTS = 5;

const RELEASE_NAME = 'meta.helm.sh/release-name';
const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';

/** Helm 4's own manager. Under any other, a field would outlive the chart version that drops it. */
const AS_HELM = { fieldManager: 'helm', force: true };

interface Inspection {
  cluster: Cluster;
  release: Key;
  ignoredIn: (object: DesiredObject) => string[];
  /** Only under the lock. */
  correct: boolean;
  signal: AbortSignal;
}

const pairs = z.record(z.string(), z.unknown()).nullish();
const desiredSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string(), namespace: z.string().nullish(), labels: pairs, annotations: pairs }),
});

type Stored = z.infer<typeof desiredSchema>;

/** Compares each object of the newest revision with what a server-side apply would make of it. */
export async function inspect(
  { release, claim, history }: Observed,
  how: Pick<Inspection, 'cluster' | 'correct' | 'signal'>,
): Promise<Deviation[]> {
  const newest = history.at(-1);
  const read = newest && (await readPayload(how.cluster.storage, newest, how));
  if (read?.state !== 'read') return [{ state: 'unknown', what: 'the stored manifest cannot be read' }];
  let ignoredIn: Inspection['ignoredIn'];
  let objects: Stored[];
  try {
    ignoredIn = compileRules(release.spec.driftDetection.ignore);
    objects = readManifest(read.payload.manifest).flatMap((object) => desiredSchema.safeParse(object).data ?? []);
  } catch (error) {
    if (error instanceof InvalidRule) return [{ state: 'unknown', what: error.message }];
    if (error instanceof ValuesError) return [{ state: 'unknown', what: 'the stored manifest cannot be parsed' }];
    throw error;
  }

  const inspection = { ...how, release: claim.storage, ignoredIn };
  const limit = pLimit(PARALLEL_REQUESTS);
  // Settled, so that no write is under way once the caller frees its lock.
  const results = await Promise.allSettled(objects.map((object) => limit(() => inspectObject(inspection, object))));
  return results.flatMap((result) => {
    if (result.status === 'rejected') throw result.reason;
    return result.value ?? [];
  });
}

async function inspectObject(inspection: Inspection, stored: Stored): Promise<Deviation | undefined> {
  const { cluster, release, ignoredIn, signal } = inspection;
  const kind = await cluster.client.discover(stored.apiVersion, stored.kind, { signal }).catch((error: unknown) => {
    if (!isRefusal(error)) throw error;
    return undefined;
  });
  const namespace = kind?.namespaced === false ? undefined : stored.metadata.namespace || release.namespace;
  const desired = asHelmApplies(stored, namespace, release);
  const subject = describeObject({ ...desired, name: desired.metadata.name, namespace });
  const ignored = ignoredIn(desired);
  if (ignored.includes('')) return undefined;
  if (!kind) return { state: 'unknown', what: `${subject} is of a kind that is not served now` };

  for (let attempt = 1; ; attempt++) {
    try {
      const how = await reconcile(inspection, kind, desired, ignored);
      return how === undefined
        ? how
        : { state: inspection.correct ? 'corrected' : 'drifted', what: `${subject} ${how}` };
    } catch (error) {
      if (!isRefusal(error)) throw error;
      if (isConflict(error) && attempt < ATTEMPTS) continue;
      // Not its message: a webhook may quote the object.
      const cause = error instanceof ApiError ? `${error.status} ${error.reason}` : 'no answer';
      return { state: 'unknown', what: `${subject} cannot be applied (${cause})` };
    }
  }
}

/** A broken webhook or aggregated API is reported. Thrown, it would keep a deployed Release from becoming Ready. */
function isRefusal(error: unknown): error is ApiError | Unreachable {
  return error instanceof ApiError || error instanceof Unreachable;
}

/** How the object deviates, if it does. */
async function reconcile(
  { cluster: { client }, release, correct, signal }: Inspection,
  kind: Kind<AnyObject>,
  desired: DesiredObject,
  asked: readonly string[],
): Promise<string | undefined> {
  // Kubernetes fills in the rules of an aggregated role, and would undo each correction.
  const ignored = kind.kind === 'ClusterRole' && 'aggregationRule' in desired ? [...asked, '/rules'] : asked;
  const apply = (object: DesiredObject, dryRun: boolean): Promise<AnyObject> =>
    client.apply(kind, object as Draft<AnyObject>, { ...AS_HELM, dryRun, signal });
  const live = await client.get(kind, desired.metadata, { signal });
  if (!live) {
    if (removesItself(desired)) return undefined;
    if (correct) await apply(desired, false);
    return 'is missing';
  }
  if (isTerminating(live) || isAnothers(live, release)) return undefined;

  // The version holds each apply to the object that was judged: not taken over, and with these ignored values.
  const wanted = yielding(desired, live, ignored);
  const metadata = { ...wanted.metadata, resourceVersion: live.metadata.resourceVersion };
  const paths = differences(live, await apply({ ...wanted, metadata }, true), ignored);
  if (paths.length === 0) return undefined;
  if (correct) await apply({ ...wanted, metadata }, false);
  // Deeper down, and in a Secret, keys are the user's data.
  const fields = paths.map((path) => path.slice(0, path[0] === 'spec' || path[0] === 'metadata' ? 2 : 1).join('.'));
  return `differs in ${[...new Set(fields)].slice(0, 3).join(' and ')}`;
}

/** Helm adds its marks as it applies, and does not store them. */
function asHelmApplies({ status: _, ...object }: Stored, namespace: string | undefined, release: Key): DesiredObject {
  const { labels, annotations } = object.metadata;
  return {
    ...object,
    metadata: {
      ...object.metadata,
      namespace,
      labels: { ...labels, 'app.kubernetes.io/managed-by': 'Helm' },
      annotations: { ...annotations, [RELEASE_NAME]: release.name, [RELEASE_NAMESPACE]: release.namespace },
    },
  };
}

function isAnothers({ metadata: { annotations = {} } }: AnyObject, release: Key): boolean {
  const { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace } = annotations;
  return Boolean(name && namespace) && (name !== release.name || namespace !== release.namespace);
}

/** Bringing such a Job back would run it again at every interval. */
function removesItself({ kind, spec }: DesiredObject): boolean {
  return kind === 'Job' && isValues(spec) && typeof spec.ttlSecondsAfterFinished === 'number';
}
