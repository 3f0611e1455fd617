import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { abortable } from './abort';
import { backoff } from './backoff';
import type { Client } from './client/client';
import { systemClock, type Clock } from './clock';
import { ApiError, isAlreadyExists, isForbidden, isNotFound, messageOf, Unreachable } from './errors';
import { Events, type KubeEvent } from './kinds';
import type { Log } from './log';
import { formatKey, withMetadata, type Draft, type ObjectRef } from './object';

export interface EventOccurrence {
  /** `kubectl describe` finds an object's events by its UID: give it where it is known. */
  object: ObjectRef & { uid?: string };
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  labels?: Record<string, string>;
  /** Annotations do not count when repeats are merged. The merged Event gets the newest ones. */
  annotations?: Record<string, string>;
  /** Receives the warning if the Event cannot be written. It replaces the recorder's own log. */
  log?: Log;
}

export interface RecorderOptions {
  component: string;
  instance: string;
  log: Log;
  clock?: Clock;
}

/** Repeats of one occurrence that are still to be written. */
interface Batch extends EventOccurrence {
  name: string;
  count: number;
  first: number;
  last: number;
}

export const MAX_WAITING = 1000;
export const MAX_EVENT_MESSAGE = 1024;
const TRIES = 4;
const RETRY = { base: 500, max: 2000 };

/** Writes Kubernetes Events in the background, one at a time. They are best effort, and are dropped under pressure. */
export class EventRecorder {
  readonly #clock: Clock;
  readonly #waiting = new Map<string, Batch>();
  /** The Event that each occurrence was last written to. */
  readonly #written = new LRUCache<string, KubeEvent>({ max: 1000 });
  #working?: Promise<void>;
  #dropped = 0;

  constructor(
    private readonly client: Client,
    private readonly options: RecorderOptions,
  ) {
    this.#clock = options.clock ?? systemClock;
  }

  /** Never blocks or throws. A repeat raises the count of the earlier Event. */
  record(occurrence: EventOccurrence): void {
    const { object, type, reason } = occurrence;
    const message = shortened(occurrence.message);
    const id = JSON.stringify([object.apiVersion, object.kind, formatKey(object), object.uid, type, reason, message]);
    const earlier = this.#waiting.get(id);
    if (!earlier && this.#waiting.size >= MAX_WAITING) {
      this.#dropped++;
      return;
    }
    const last = this.#clock.now();
    const { name, first, count } = earlier ?? { name: eventName(object), first: last, count: 0 };
    this.#waiting.set(id, { ...occurrence, message, name, first, last, count: count + 1 });
    this.#working ??= this.#work();
  }

  /** Resolves when nothing is left to write, or when the signal aborts. */
  async flush(signal?: AbortSignal): Promise<void> {
    if (this.#working) await abortable(this.#working, signal).catch(() => {});
  }

  async #work(): Promise<void> {
    // A Map's iterator also visits what is added while it runs.
    for (const [id, batch] of this.#waiting) {
      this.#waiting.delete(id);
      await this.#deliver(id, batch);
      if (this.#dropped > 0)
        this.options.log.warn({ count: this.#dropped }, 'Dropped Kubernetes Events: too many wait');
      this.#dropped = 0;
    }
    this.#working = undefined;
  }

  async #deliver(id: string, batch: Batch): Promise<void> {
    for (let failures = 1; ; failures++) {
      try {
        const merged = await this.#addToEarlier(this.#written.get(id), batch);
        this.#written.set(id, merged ?? (await this.client.create(Events, this.#draft(batch))));
        return;
      } catch (error) {
        // The name is random, so the existing Event is from an earlier try whose response was lost.
        if (isAlreadyExists(error)) return;
        if (failures >= TRIES || !isTransient(error)) {
          const { object, reason, log = this.options.log } = batch;
          const fields = { object: formatKey(object), reason, error: messageOf(error) };
          return log[isNamespaceDeleted(error) ? 'debug' : 'warn'](fields, 'Cannot record a Kubernetes Event');
        }
      }
      await this.#clock.sleep(backoff(failures, RETRY));
    }
  }

  /** Undefined if there is no earlier Event, or it has expired. */
  async #addToEarlier(earlier: KubeEvent | undefined, batch: Batch): Promise<KubeEvent | undefined> {
    if (!earlier) return undefined;
    const result = await this.client.patch(Events, earlier, (live) => ({
      ...withMetadata(live, { annotations: { ...live.metadata.annotations, ...batch.annotations } }),
      count: (earlier.count ?? 1) + batch.count,
      lastTimestamp: new Date(batch.last).toISOString(),
    }));
    return result.outcome === 'gone' ? undefined : result.object;
  }

  #draft({ object, name, labels, annotations, first, last, type, reason, message, count }: Batch): Draft<KubeEvent> {
    const { component, instance } = this.options;
    const { apiVersion, kind, namespace, uid } = object;
    return {
      // The server accepts the Events of cluster-scoped objects only in the namespace `default`.
      metadata: { name, namespace: namespace || 'default', labels, annotations },
      involvedObject: { apiVersion, kind, namespace, name: object.name, uid },
      type,
      reason,
      message,
      count,
      firstTimestamp: new Date(first).toISOString(),
      lastTimestamp: new Date(last).toISOString(),
      source: { component },
      reportingComponent: component,
      reportingInstance: instance,
    };
  }
}

function eventName({ name }: ObjectRef): string {
  const stem =
    name
      .toLowerCase()
      .match(/[a-z\d]+/g)
      ?.join('-') ?? 'event';
  return `${stem.slice(0, 200).replace(/-$/, '')}.${randomBytes(8).toString('hex')}`;
}

function isTransient(error: unknown): boolean {
  return error instanceof Unreachable || (error instanceof ApiError && (error.status === 429 || error.status >= 500));
}

function isNamespaceDeleted(error: unknown): boolean {
  return isNotFound(error) || (isForbidden(error) && error.message.includes('being terminated'));
}

/** The cut is marked: a command that ends in half a name would act on another object. */
function shortened(message: string): string {
  return message.length > MAX_EVENT_MESSAGE ? `${message.slice(0, MAX_EVENT_MESSAGE - 3)}...` : message;
}
