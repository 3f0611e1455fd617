import { isDeepStrictEqual } from 'node:util';
import type { App } from '@belay/controller';
import {
  abortable,
  isForbidden,
  messageOf,
  objectMetaSchema,
  withDeadline,
  type Key,
  type Kind,
  type Log,
} from '@belay/k8s';
import * as z from 'zod';
import { managedFieldsSchema, type Admitted } from '../admission/review';

/** The API server gives up on a write after 34 seconds. */
const LONGEST_WRITE = 35_000;
/** The watch starts after the write, because it costs the API server more and misses nothing by starting late. */
const WATCH_DELAY = 20;
/** Each write that awaits confirmation holds a watch. */
const MOST_AWAITED = 100;
/** How long a shutdown waits for confirmations. Most writes that are still awaited by then were refused. */
const DRAIN_WAIT = 1_000;

const versionSchema = z.object({ metadata: objectMetaSchema.extend({ managedFields: managedFieldsSchema }) });
type WrittenVersion = z.infer<typeof versionSchema>;

export interface AdmittedWrite {
  kind: Omit<Kind, 'schema'>;
  key: Key;
  /** The version that it is to replace. */
  replaces: Admitted['metadata'];
  metadata: Admitted['metadata'];
  /** The log of the review that admitted the write. */
  log: Log;
  onStored(): void;
}

interface PendingWatch {
  writes: AdmittedWrite[];
  ended: Promise<unknown>;
}

/**
 * Finds out whether an admitted write was stored. It may still fail validation, lose a race or be tried again, and
 * the webhook is never told. But it can only be stored directly on top of the version that it was admitted against.
 */
export class WriteConfirmations {
  readonly #watches = new Map<string, PendingWatch>();

  constructor(private readonly app: App) {}

  expect(write: AdmittedWrite): void {
    const id = `${write.replaces.uid}/${write.replaces.resourceVersion}`;
    let pending = this.#watches.get(id);
    if (!pending) {
      if (this.#watches.size >= MOST_AWAITED) return this.#giveUp(write, 'too many writes are awaited at once');
      pending = this.#begin(write);
      this.#watches.set(id, pending);
      void pending.ended.then(() => this.#watches.delete(id));
    }
    if (pending.writes.push(write) > MOST_AWAITED) pending.writes.shift();
  }

  async drain(deadline: AbortSignal): Promise<void> {
    const ends = Promise.all([...this.#watches.values()].map(({ ended }) => ended));
    await abortable(Promise.race([ends, this.app.clock.sleep(DRAIN_WAIT)]), deadline).catch(() => undefined);
  }

  #begin(first: AdmittedWrite): PendingWatch {
    const { client, clock } = this.app;
    const kind: Kind<WrittenVersion> = { ...first.kind, schema: versionSchema, partial: true };
    const writes: AdmittedWrite[] = [];
    const overdue = new Error('No write followed');
    const { resourceVersion = '' } = first.replaces;

    const watch = async (): Promise<void> => {
      await clock.sleep(WATCH_DELAY);
      const deadline = { clock, after: LONGEST_WRITE, error: () => overdue };
      const next = await withDeadline(deadline, (signal) =>
        client.nextVersion(kind, { ...first.key, resourceVersion }, signal),
      );
      // Of several tries against one version, only one can have been stored.
      if (next) writes.findLast((write) => isOutcomeOf(write, next))?.onStored();
    };
    const ended = watch().catch((error: unknown) => {
      if (error === overdue) return;
      this.#giveUp(first, isForbidden(error) ? `let the guard list and watch ${kind.plural}` : messageOf(error));
    });
    return { writes, ended };
  }

  #giveUp({ log }: AdmittedWrite, cause: string): void {
    log.warn({ cause }, 'metadata was kept, but there will be no event: cannot tell whether the write is stored');
  }
}

/** `managedFields` say who wrote what and when, and later webhooks, which may add labels, leave them alone. */
function isOutcomeOf({ metadata: admitted, replaces }: AdmittedWrite, { metadata: next }: WrittenVersion): boolean {
  const includes = (map: 'labels' | 'annotations'): boolean =>
    Object.entries(admitted[map] ?? {}).every(([key, value]) => next[map]?.[key] === value);
  return (
    next.deletionTimestamp === replaces.deletionTimestamp &&
    isDeepStrictEqual(writersOf(next), writersOf(admitted)) &&
    (admitted.finalizers ?? []).every((finalizer) => next.finalizers?.includes(finalizer)) &&
    includes('labels') &&
    includes('annotations')
  );
}

/** Leaves out writers of the status, because for a long unchanged object the watch may skip to after a status write. */
function writersOf({ managedFields }: Pick<Admitted['metadata'], 'managedFields'>): unknown[] {
  return managedFields?.filter(({ subresource }) => subresource !== 'status') ?? [];
}
