import { setTimeout as sleep } from 'node:timers/promises';
import { APP_NAMES, Releases } from '@belay/api';
import { healthyCondition } from '@belay/releases';
import type { Belay } from '../belay';
import { requestsSoFar, type BenchKey } from '../cluster';
import { digits, timed, type Figure } from '../figure';
import { total } from '../metrics';
import { memoryOf } from '../processes';

/** This is three times BELAY_RECHECK, so that every periodic reconcile has run. */
const REST = 30_000;
const WRITES = new Set(['POST', 'PUT', 'PATCH', 'APPLY', 'DELETE', 'DELETECOLLECTION']);

/** At each size, times the installs of the last releases and then their deletions. The large cluster rests in between. */
export async function measureScale(belay: Belay, small: number, large: number): Promise<Figure[]> {
  const batch = Math.ceil(small / 2);
  const install = async (prefix: string, count: number): Promise<{ keys: BenchKey[]; ms: number }> => {
    const keys = await belay.prepareKeys(prefix, count);
    const ms = await timed(await belay.deploy(keys, 1));
    // Following health is part of an install, and must not spill into what is measured next.
    const isHealthy = (key: BenchKey): Promise<void> =>
      belay.until(key, (release) => release !== undefined && healthyCondition(release)?.status === 'True');
    await Promise.all(keys.map(isHealthy));
    return { keys, ms };
  };

  await install('small', small - batch);
  const first = await install('first', batch);
  const firstDeletions = await timed(() => belay.remove(first.keys));
  await install('large', large - small);
  const last = await install('last', batch);
  const figures = await atRest(belay);
  const lastDeletions = await timed(() => belay.remove(last.keys));

  const growth = (what: string, from: number, to: number): Figure => ({
    measure: `From ${digits(small)} to ${digits(large)} releases: time for each ${what}`,
    value: to / from,
    unit: '×',
    target: { atMost: 1.2 },
    detail: `${digits(to / batch)} ms against ${digits(from / batch)} ms`,
  });
  return [growth('install', first.ms, last.ms), growth('deletion', firstDeletions, lastDeletions), ...figures];
}

async function atRest(belay: Belay): Promise<Figure[]> {
  const when = `At rest with ${digits((await belay.cluster.client.list(Releases)).length)} releases`;
  const writes = async (): Promise<number> =>
    total(
      (await requestsSoFar(belay.cluster)).filter(
        // A review is sent as a POST, and stores nothing.
        ({ labels: { verb = '', resource = '' } }) => WRITES.has(verb) && !/^leases$|reviews$/.test(resource),
      ),
    );
  await sleep(REST / 6);
  const before = { writes: await writes(), runs: await belay.helmRuns() };
  await sleep(REST);
  const none = { unit: '', target: { atMost: 0 }, detail: `in ${REST / 1000} s` };
  return [
    { ...none, measure: `${when}: helm runs`, value: (await belay.helmRuns()) - before.runs },
    { ...none, measure: `${when}: writes but for Leases`, value: (await writes()) - before.writes },
    ...APP_NAMES.map((name) => {
      const { now, peak } = memoryOf(belay.sandbox.app(name).pid);
      const detail = `${digits(peak)} MB at its peak`;
      return { measure: `${when}: ${name}`, value: now, unit: ' MB', target: { atMost: 150 }, detail };
    }),
  ];
}
