import { Releases, type Release } from '@belay/api';
import { Cache, systemClock } from '@belay/k8s';
import { userLog, type Session } from '../cluster';
import { byName } from '../read/releases';
import { hasAnswered, summarizeRelease } from '../status/summary';
import { fail, note, say } from '../terminal/output';
import { roughly } from '../terminal/time';
import type { Judge, Outcome } from './outcomes';
import { commandOn, nameOf } from './request';

export interface Awaited {
  release: Release;
  judge: Judge;
}

/** Prints each Release's progress and outcome, and sets the exit status to 1 unless all have worked in time. */
export async function awaitOutcomes(session: Session, all: readonly Awaited[], timeout: number): Promise<void> {
  const [first] = all;
  if (!first) return;
  // The list that it starts with is read after the requests were written, so no version of it is older than they are.
  const cache = new Cache(session.client, Releases, {
    log: userLog,
    optional: true,
    namespace: session.scope,
    ...byName(all.length === 1 ? first.release.metadata.name : undefined),
  });
  const open = new Map(all.map((each) => [each.release.metadata.uid, each]));
  const shown = new Map<string, string>();
  const stop = new AbortController();

  const end = ({ release }: Awaited, { isSuccess, message }: Outcome): void => {
    if (isSuccess) say({ text: `${nameOf(release)}: `, tone: 'good' }, message);
    else fail(`${nameOf(release)}: ${message}`);
    open.delete(release.metadata.uid);
    if (open.size === 0) stop.abort();
  };
  const see = (uid: string, live: Release | undefined): void => {
    const awaited = open.get(uid);
    const outcome = awaited?.judge(live);
    if (awaited && outcome) return end(awaited, outcome);
    if (!awaited || !live || !hasAnswered(live)) return;
    const { state, message } = summarizeRelease(live);
    if (state === 'paused' || shown.get(uid) === message) return;
    shown.set(uid, message);
    note({ text: all.length > 1 ? `${nameOf(live)}: ${message}` : message, tone: 'faint' });
  };

  cache.onChange(({ type, object }) => see(object.metadata.uid, type === 'deleted' ? undefined : object));
  void cache.synced.then(() => {
    for (const [uid, { release }] of open)
      if (cache.cached(release.metadata)?.metadata.uid !== uid) see(uid, undefined);
  });
  const cancel = systemClock.timer(timeout, () => stop.abort());
  await cache.run(stop.signal).finally(cancel);

  for (const awaited of open.values()) {
    const why = commandOn(session, 'why', awaited.release);
    const message = `There is no outcome after ${roughly(timeout)}. The request stands. To see what it waits for, run: ${why}`;
    end(awaited, { isSuccess: false, message });
  }
}
