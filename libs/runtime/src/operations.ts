import { randomUUID } from 'node:crypto';
import { Ownerships, type Lock, type Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import type { BelayEvent } from '@belay/events';
import { backoff, messageOf, onAbort, Slots, type Cache, type Log } from '@belay/k8s';
import { hasLostLock, isLockedBy, locked, unlocked, withSpec, type SpecChange } from '@belay/releases';
import { logFieldsOf } from './log-fields';
import { changeWhileLocked } from './ownership/lock';

/** Work on one Helm release that needs its lock. */
export interface Operation {
  /** The record as it was when the work was decided on. */
  record: Ownership;
  lock: Omit<Lock, 'replica' | 'since'>;
  log: Log;
  /** Written together with the lock. */
  onLock?: SpecChange;
  /** It waits for one of these before it takes the lock. By default, operations only take turns to start. */
  slots?: Slots;
  /** Says why the work must stop, if it must. It is asked periodically and after `review`, and must read live. */
  stopReason?: () => Promise<string | undefined>;
  /** It must read again whatever it relies on, because all that was seen before the lock may be stale. */
  work: (held: HeldLock) => Promise<OperationResult | undefined>;
  /** Called once the lock is free again, however the work ended. */
  onEnd: () => void;
}

export interface HeldLock {
  /** The record as taking the lock left it. It is as good as a read under the lock. */
  record: Ownership;
  /** Aborts when the work is no longer wanted, or no longer safe. */
  signal: AbortSignal;
  update: (change: SpecChange) => Promise<void>;
  /** Throws once another replica may have the lock, even if this process was frozen and has run no timer since. */
  assertHeld: () => void;
  /** Lets the next operation start. The slot is freed anyway when the work ends. */
  freeSlot: () => void;
}

export interface OperationResult {
  /** Written together with the unlock. */
  record?: SpecChange;
  /** Published after the unlock, so that a controller that reacts to one finds the lock free. */
  events?: BelayEvent[];
}

/** Thousands of operations may be due at once. Only `count` start together, and each frees its slot within `time`. */
const STARTS = { count: 16, time: 1000 };

const RECORD_POLL = 200;

interface Running {
  ownerUid: string;
  /** The `onEnd` of each owner that has asked for an operation meanwhile, by its UID. */
  listeners: Map<string, () => void>;
  isLockLost?: boolean;
  /** It waits for one of the operation's own `slots`. */
  isQueued?: boolean;
  hasHadTurn?: boolean;
  stop: AbortController;
  review: AbortController;
  ended: Promise<void>;
}

/**
 * Runs operations in the background, so that a long wait holds no worker and reconciles go on reporting on it.
 *
 * Guarantees: work starts only under the lock; it is aborted when the lock or this replica's Lease is lost, and at
 * shutdown; and a lock in this replica's name is freed once it has no running work.
 * Assumes: work ends soon after its signal aborts.
 */
export class Operations {
  private readonly running = new Map<string, Running>();
  /** By record: how many operations in a row have thrown, and the message of the last. */
  private readonly errors = new Map<string, { count: number; cause: string }>();
  private readonly starts = new Slots(STARTS.count);
  private readonly abandon = new AbortController();

  constructor(
    private readonly app: App,
    private readonly records: Cache<Ownership>,
  ) {
    records.onChange(({ type, object: { metadata, spec } }) => {
      if (type === 'deleted') return void this.errors.delete(metadata.name);
      if (spec.lock?.replica !== app.replicas.self) this.review(metadata.name);
      this.freeIdleLock(metadata.name);
    });
    app.onDrain((deadline) => this.drain(deadline));
  }

  isRunning(name: string): boolean {
    return this.running.has(name);
  }

  /** Whether an operation has been started, and has yet to ask for the lock. */
  awaitsTurn(name: string): boolean {
    return this.running.has(name) && !this.running.get(name)?.hasHadTurn;
  }

  /** A record can get a new owner while the work for the last one still waits for its slot. */
  isRunningFor(name: string, ownerUid: string): boolean {
    return this.running.get(name)?.ownerUid === ownerUid;
  }

  /** The error that the last operation on a record threw, if it threw one. */
  lastError(name: string | undefined): string | undefined {
    return name === undefined ? undefined : this.errors.get(name)?.cause;
  }

  /** If this replica already has an operation on the record, it starts nothing, and calls `onEnd` when that one ends. */
  start(operation: Operation): void {
    const { name } = operation.record.metadata;
    const ownerUid = operation.record.spec.owner.uid;
    this.running.get(name)?.listeners.set(ownerUid, operation.onEnd);
    if (this.running.has(name) || this.app.stopping.aborted) return;
    const running: Running = {
      ownerUid,
      listeners: new Map([[ownerUid, operation.onEnd]]),
      stop: new AbortController(),
      review: new AbortController(),
      ended: Promise.resolve(),
    };
    this.running.set(name, running);
    running.ended = this.run(operation, running).finally(() => {
      this.running.delete(name);
      this.freeIdleLock(name);
      for (const onEnd of running.listeners.values()) onEnd();
    });
  }

  /** Has a running operation check now whether it should stop. */
  review(name: string | undefined): void {
    if (name !== undefined) this.running.get(name)?.review.abort();
  }

  /** Ends an operation that still waits for one of its `slots`. It has no lock yet, and has changed nothing. */
  withdraw(name: string | undefined): void {
    const running = name === undefined ? undefined : this.running.get(name);
    if (running?.isQueued) running.stop.abort(new Error('it was withdrawn'));
  }

  private async run(operation: Operation, running: Running): Promise<void> {
    const { record, lock, log, slots } = operation;
    const { name } = record.metadata;
    const { clock, stopping, settings } = this.app;
    try {
      running.isQueued = slots !== undefined;
      const unwanted = AbortSignal.any([stopping, running.stop.signal]);
      const freeSlot = await (slots ?? this.starts).acquire(record.spec.owner.namespace, unwanted);
      running.isQueued = false;
      running.hasHadTurn = true;
      const cancel = slots ? undefined : clock.timer(STARTS.time, freeSlot);
      await this.lockAndWork(operation, running, freeSlot).finally(() => {
        cancel?.();
        freeSlot();
      });
      this.errors.delete(name);
    } catch (error) {
      if (stopping.aborted || running.stop.signal.aborted) return;
      const count = (this.errors.get(name)?.count ?? 0) + 1;
      this.errors.set(name, { count, cause: messageOf(error) });
      log.warn({ operation: lock.operation, error: messageOf(error) }, 'operation failed; it will be tried again');
      await clock.sleep(backoff(count, { base: 250, max: settings.recheck }), stopping).catch(() => undefined);
    }
  }

  private async lockAndWork(operation: Operation, running: Running, freeSlot: () => void): Promise<void> {
    const { client, replicas, events, clock, stopping } = this.app;
    const { record: seen, onLock, log } = operation;
    const { name } = seen.metadata;
    const tenure = replicas.tenure();
    const signal = AbortSignal.any([running.stop.signal, tenure, stopping]);
    if (signal.aborted) throw new Error("this replica's Lease has lapsed");

    const finished = new AbortController();
    let conclusion: OperationResult | undefined;
    let mayHold = true;
    try {
      const lock = { replica: replicas.self, since: new Date(clock.now()).toISOString(), ...operation.lock };
      const written = await client.patch(Ownerships, seen, (live) => {
        const mine = locked(live, seen, lock);
        return mine && withSpec(mine, onLock?.(live.spec) ?? {});
      });
      mayHold = written.outcome !== 'gone' && isLockedBy(written.object, replicas.self);
      if (!mayHold || written.outcome === 'gone') return;
      log.debug({ operation: lock.operation }, 'locked');
      void this.supervise(operation, running, finished.signal);
      const assertHeld = (): void => {
        replicas.tenure();
        tenure.throwIfAborted();
        if (running.isLockLost) throw new Error(`the lock of Ownership ${name} was lost`);
      };
      const update = (change: SpecChange): Promise<void> => this.update(name, change, signal);
      conclusion = await operation.work({ record: written.object, signal, update, assertHeld, freeSlot });
    } finally {
      finished.abort();
      // A request for the lock that failed may have been written all the same.
      if (mayHold) await this.unlock(name, conclusion?.record, log);
    }
    for (const event of conclusion?.events ?? []) events.publish(event, log);
  }

  /** Waits for a record that was deleted, because it is rebuilt within moments with the lock of its pending revision. */
  private async update(name: string, change: SpecChange, signal: AbortSignal): Promise<void> {
    const { client, replicas, clock, settings } = this.app;
    const edit = (live: Ownership): Ownership => withSpec(live, change(live.spec));
    const write = (): Promise<Ownership | undefined> =>
      changeWhileLocked(client, name, replicas.self, edit, this.records.cached({ name }));
    let record = await write();
    for (const until = clock.monotonic() + settings.lease; !record && clock.monotonic() < until; record = await write())
      await clock.sleep(RECORD_POLL, signal);
    if (!isLockedBy(record, replicas.self)) throw new Error(`the lock of Ownership ${name} was lost`);
  }

  /** Retries until it succeeds, because nobody else may free the lock of a live replica. */
  private async unlock(name: string, change: SpecChange | undefined, log: Log, isDue = () => true): Promise<void> {
    const { client, replicas, clock, settings } = this.app;
    const free = (live: Ownership): Ownership | undefined =>
      isDue() ? withSpec(live, { ...change?.(live.spec), ...unlocked(live.spec, clock.now()) }) : undefined;
    for (let failures = 1; ; failures++) {
      try {
        await changeWhileLocked(client, name, replicas.self, free, this.records.cached({ name }));
        return;
      } catch (error) {
        log.warn({ ownership: name, error: messageOf(error) }, 'cannot free the lock yet');
        if (this.abandon.signal.aborted) return;
        await clock.sleep(backoff(failures, { base: 100, max: Math.min(settings.recheck, 5000) }));
      }
    }
  }

  /**
   * Frees a lock in this replica's name that has no running work. The ownership manager rebuilds a lost record with
   * the lock of its pending revision, and that work may have ended just before.
   */
  private freeIdleLock(name: string): void {
    const isIdle = (): boolean => !this.running.has(name);
    const spec = this.records.cached({ name })?.spec;
    if (spec?.lock?.replica !== this.app.replicas.self || !isIdle()) return;
    const log = this.app.log.child({ ...logFieldsOf(spec.owner, spec.release), reconcileId: randomUUID() });
    void this.unlock(name, undefined, log, isIdle);
  }

  private async supervise(operation: Operation, running: Running, finished: AbortSignal): Promise<void> {
    const { client, replicas, clock, settings } = this.app;
    const period = Math.min(settings.recheck, settings.lease / 3);
    while (!running.stop.signal.aborted) {
      await clock.sleep(period, AbortSignal.any([running.review.signal, finished])).catch(() => undefined);
      if (finished.aborted) return;
      running.review = new AbortController();
      try {
        const record = await client.get(Ownerships, operation.record.metadata);
        running.isLockLost = hasLostLock(record, replicas.self);
        const reason = running.isLockLost ? 'the lock was lost' : await operation.stopReason?.();
        if (reason === undefined || finished.aborted) continue;
        operation.log.info({ operation: operation.lock.operation, reason }, 'stopping the operation');
        running.stop.abort(new Error(reason));
      } catch (error) {
        // If the API server stays away, the Lease lapses and that stops the work.
        operation.log.debug({ error: messageOf(error) }, 'cannot check on the operation');
      }
    }
  }

  private async drain(deadline: AbortSignal): Promise<void> {
    onAbort(deadline, () => this.abandon.abort());
    await Promise.all([...this.running.values()].map(({ ended }) => ended));
  }
}
