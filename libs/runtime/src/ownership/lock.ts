import { Ownerships, type Lock, type Ownership } from '@belay/api';
import type { App } from '@belay/controller';
import type { Client } from '@belay/k8s';
import { isLockedBy } from '@belay/releases';

/**
 * Changes the record if `replica` still holds its lock, and returns it. It goes by name: a record that was lost
 * and rebuilt during the operation has another UID. A `guess` at the record saves a read, and is safe however
 * stale: only a write on top of it counts.
 */
export async function changeWhileLocked(
  client: Client,
  name: string,
  replica: string,
  change: (live: Ownership) => Ownership | undefined,
  guess?: Ownership,
): Promise<Ownership | undefined> {
  const edit = (live: Ownership): Ownership | undefined => (isLockedBy(live, replica) ? change(live) : undefined);
  const guessed = guess && (await client.patch(Ownerships, guess, edit));
  if (guessed?.outcome === 'written') return guessed.object;
  const record = await client.get(Ownerships, { name });
  if (!record) return undefined;
  const written = await client.patch(Ownerships, record, edit);
  return 'object' in written ? written.object : undefined;
}

/** The lock, if a live replica holds it. A dead one's stays on the record until the next taker replaces it. */
export async function liveLock({ replicas }: App, record: Ownership | undefined): Promise<Lock | undefined> {
  const lock = record?.spec.lock;
  return lock && (lock.replica === replicas.self || (await replicas.isAlive(lock.replica))) ? lock : undefined;
}
