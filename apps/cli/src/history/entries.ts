// Who made each revision, and what it changed. No value and no field of an object leaves this file: only their names.
import { createHash } from 'node:crypto';
import { REDEPLOY_LABEL } from '@belay/api';
import { NAME_LABEL } from '@belay/flux';
import {
  exactInteger,
  objectId,
  readManifest,
  type Revision,
  type RevisionStatus,
  type StoredRelease,
} from '@belay/helm';
import { parseJson, type ObjectRef } from '@belay/k8s';
import { isMadeByBelay, rollbackRequestOf } from '@belay/releases';
import { isValues, readDocuments, ValuesError } from '@belay/values';
import * as z from 'zod';
import { candidateOf } from './target';

export interface Changes<T> {
  added: T[];
  changed: T[];
  removed: T[];
}

/** What `belay history -o` prints of a revision. */
export interface HistoryEntry {
  revision: number;
  status: RevisionStatus;
  createdAt: string;
  madeBy: 'Belay' | 'Flux' | 'helm' | 'unknown';
  /** The command of Belay's that asked for it. */
  request?: 'rollback' | 'redeploy';
  rollback?: { to?: number };
  /** Absent if the revision cannot be decoded. */
  chart?: Chart;
  /** Against the stored revision before it, if both can be read. `chart` is the one that it had. */
  changes?: { since: number; chart?: Chart; values: Changes<string>; objects: Changes<ObjectRef> };
}

type Chart = z.infer<typeof chartSchema>['metadata'];

/** Things by their id, each with its name and a hash of its content. */
type Hashes<T> = Map<string, { name: T; hash: string }>;

export interface Fingerprint extends Pick<HistoryEntry, 'chart' | 'rollback'> {
  revision: Revision;
  hasFluxLabels?: boolean;
  content?: { values: Hashes<string>; objects: Hashes<ObjectRef> };
}

const chartSchema = z.object({ metadata: z.object({ name: z.string(), version: z.string() }) });
const objectSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ name: z.string(), namespace: z.string().nullish() }),
});

export function fingerprint(revision: Revision, stored: StoredRelease | undefined): Fingerprint {
  const { rollback } = candidateOf(revision, stored);
  if (!stored) return { revision, rollback };
  const chart = chartSchema.safeParse(parseJson(stored.json.chart ?? '')).data?.metadata;
  const known = { revision, rollback, chart, hasFluxLabels: stored.manifest.includes(NAME_LABEL) };
  try {
    const [values] = readDocuments(stored.json.config ?? '{}', exactInteger);
    return { ...known, content: { values: new Map(leavesOf(values ?? {}, '')), objects: objectsOf(revision, stored) } };
  } catch (error) {
    if (error instanceof ValuesError) return known;
    throw error;
  }
}

export function toEntries(all: readonly Fingerprint[]): HistoryEntry[] {
  return all.map((each, at) => {
    const { revision, rollback, chart, content } = each;
    const before = all[at - 1];
    const hasNewChart = before?.chart?.name !== chart?.name || before?.chart?.version !== chart?.version;
    return {
      revision: revision.number,
      status: revision.status,
      createdAt: revision.createdAt,
      madeBy: makerOf(each, all.slice(0, at)),
      request: requestOf(each, all.slice(0, at)),
      rollback,
      chart,
      changes: before?.content &&
        content && {
          since: before.revision.number,
          chart: hasNewChart ? before.chart : undefined,
          values: compare(before.content.values, content.values),
          objects: compare(before.content.objects, content.objects),
        },
    };
  });
}

/** Flux labels the objects that it renders. A rollback copies those labels, whoever runs it. */
function makerOf(
  { revision, rollback, hasFluxLabels }: Fingerprint,
  earlier: readonly Fingerprint[],
): HistoryEntry['madeBy'] {
  if (isMadeByBelay(revision)) return 'Belay';
  if (hasFluxLabels === undefined) return 'unknown';
  if (!rollback) return hasFluxLabels ? 'Flux' : 'helm';
  const driver = earlier.findLast((each) => isMadeByBelay(each.revision) || (each.hasFluxLabels && !each.rollback));
  return (driver ? !isMadeByBelay(driver.revision) : hasFluxLabels) ? 'unknown' : 'helm';
}

/** Every revision after a redeploy has its label too, so only the first one that has it answers the request. */
function requestOf({ revision, rollback }: Fingerprint, earlier: readonly Fingerprint[]): HistoryEntry['request'] {
  if (rollbackRequestOf(revision)) return 'rollback';
  const label = revision.labels[REDEPLOY_LABEL];
  const isFirst = earlier.length > 0 && earlier.every((each) => each.revision.labels[REDEPLOY_LABEL] !== label);
  return label && isFirst && !rollback && isMadeByBelay(revision) ? 'redeploy' : undefined;
}

/** A list is one value, as it is when Helm merges values. */
function leavesOf(value: unknown, path: string): [string, { name: string; hash: string }][] {
  if (!isValues(value) || (path && Object.keys(value).length === 0))
    return [[path, { name: path, hash: hashOf(value) }]];
  return Object.entries(value).flatMap(([key, inner]) =>
    leavesOf(inner, `${path && `${path}.`}${key.replaceAll('.', '\\.')}`),
  );
}

function objectsOf({ release }: Revision, { manifest }: StoredRelease): Hashes<ObjectRef> {
  const objects: Hashes<ObjectRef> = new Map();
  for (const object of readManifest(manifest, exactInteger)) {
    const head = objectSchema.safeParse(object).data;
    if (!head) continue;
    const { name, namespace } = head.metadata;
    const isElsewhere = namespace && namespace !== release.namespace;
    const ref = { apiVersion: head.apiVersion, kind: head.kind, name, ...(isElsewhere && { namespace }) };
    objects.set(objectId(ref), { name: ref, hash: hashOf(object) });
  }
  return objects;
}

function hashOf(value: unknown): string {
  const text = JSON.stringify(value, (_, each: unknown) => {
    if (typeof each === 'bigint') return { integer: String(each) };
    return isValues(each) ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each;
  });
  return createHash('sha256').update(text).digest('base64');
}

function compare<T>(before: Hashes<T>, after: Hashes<T>): Changes<T> {
  const only = (one: Hashes<T>, other: Hashes<T>): T[] =>
    [...one].filter(([id]) => !other.has(id)).map(([, { name }]) => name);
  const changed = [...after].filter(([id, { hash }]) => before.has(id) && before.get(id)?.hash !== hash);
  return { added: only(after, before), changed: changed.map(([, { name }]) => name), removed: only(before, after) };
}
