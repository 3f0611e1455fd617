import { anyObjectSchema, type AnyObject } from '@belay/k8s';
import * as z from 'zod';
import type { AuditedWrite } from '../harness';

/** One write that changed a stored object. Times are milliseconds on the API server's clock. */
export interface ObjectChange {
  /** The write took effect between `at` and `done`. */
  at: number;
  done: number;
  /** The app whose credentials made the write. Undefined for anybody else. */
  app: string | undefined;
  /** The write is a PUT of an object that was built from scratch, not read back first. */
  isRebuilt: boolean;
  resource: string;
  before: AnyObject | undefined;
  after: AnyObject | undefined;
}

const deletionSchema = z.object({ kind: z.literal('Status'), details: z.object({ uid: z.string() }) });
const readBackSchema = z.object({ metadata: z.object({ generation: z.number() }) });

/** In a remote cluster all apps have the identity of the Release's kubeconfig, so only the user agent names one. */
export function appOf({
  user = '',
  userAgent,
}: Pick<AuditedWrite, 'userAgent'> & { user?: string }): string | undefined {
  // The CLI acts for a person.
  const app = /(?:^|:)belay-(?!cli$)([a-z-]+)$/;
  return (app.exec(user) ?? app.exec(userAgent))?.[1];
}

export function succeeded({ status, dryRun }: AuditedWrite): boolean {
  return status < 300 && !dryRun;
}

/**
 * The audit log is in the order in which replies ended, so an effect can stand before its cause. A cause is always
 * received first, and the versions of one object say in which order the writes to it took effect.
 */
export function toChanges(writes: readonly AuditedWrite[]): ObjectChange[] {
  const byUid = new Map<string, VersionedWrite[]>();
  for (const entry of writes.filter(succeeded).flatMap(toEntry)) {
    const entries = byUid.get(entry.uid) ?? [];
    entries.push(entry);
    byUid.set(entry.uid, entries);
  }
  return [...byUid.values()].flatMap(changesOfOneObject).sort((a, b) => a.at - b.at);
}

interface VersionedWrite {
  write: AuditedWrite;
  uid: string;
  /** Undefined if the write removed the object. */
  object: AnyObject | undefined;
  version: number;
}

function toEntry(write: AuditedWrite): VersionedWrite[] {
  const removal = { write, object: undefined, version: Number.MAX_SAFE_INTEGER };
  const deletion = deletionSchema.safeParse(write.reply).data;
  if (deletion) return [{ ...removal, uid: deletion.details.uid }];
  const object = anyObjectSchema.safeParse(write.reply).data;
  if (!object) return [];
  const { uid, resourceVersion, deletionTimestamp, finalizers = [] } = object.metadata;
  const isGone = (write.verb === 'delete' || deletionTimestamp !== undefined) && finalizers.length === 0;
  return [isGone ? { ...removal, uid } : { write, uid, object, version: Number(resourceVersion) }];
}

function changesOfOneObject(entries: VersionedWrite[]): ObjectChange[] {
  const changes: ObjectChange[] = [];
  entries.sort((a, b) => a.version - b.version || timeOf(a.write.received) - timeOf(b.write.received));
  for (const [index, { write, object, version }] of entries.entries()) {
    if (version === entries[index - 1]?.version) continue;
    const previous = changes.at(-1);
    changes.push({
      at: Math.max(timeOf(write.received), previous?.at ?? 0),
      done: timeOf(write.time),
      app: appOf(write),
      isRebuilt: write.verb === 'update' && !readBackSchema.safeParse(write.body).success,
      resource: write.resource,
      before: previous?.after,
      after: object?.kind === 'PartialObjectMetadata' ? { ...previous?.after, metadata: object.metadata } : object,
    });
  }
  return changes;
}

/** `Date.parse` alone drops the microseconds. */
function timeOf(timestamp: string): number {
  return Date.parse(timestamp) + Number(/\.\d{3}(\d{3})Z$/.exec(timestamp)?.[1] ?? 0) / 1000;
}
