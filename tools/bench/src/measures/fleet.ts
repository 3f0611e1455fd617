import { setTimeout as sleep } from 'node:timers/promises';
import { APP_NAMES, Releases } from '@belay/api';
import { bundleOf } from '@belay/programs';
import { execa } from 'execa';
import pLimit from 'p-limit';
import { APPS_DIR, type Belay } from '../belay';
import { digits, median, timed, type Figure } from '../figure';
import { eventually } from '../harness';
import { total, type Sample } from '../metrics';
import { memoryOf } from '../processes';
import { PARALLEL, PER_NAMESPACE, requestsSoFar } from '../site';
import type { Heat } from './throughput';

/** Three times BELAY_RECHECK, so that whatever looks again by itself has. */
const REST = 30_000;
/** Deletions that are timed at each size. */
const DELETIONS = 40;
const WRITES = new Set(['POST', 'PUT', 'PATCH', 'APPLY', 'DELETE', 'DELETECOLLECTION']);

/** Grows a cluster that has the `small` releases of a heat to `large`, and sees what that changes. */
export async function measureFleet(belay: Belay, heat: Heat, small: number, large: number): Promise<Figure[]> {
  const before = { doctor: (await doctor(belay)) / small, deletion: await deletion(belay, 'first') };
  const places = await belay.makePlaces('fleet', large - small);
  const install = (await timed(await belay.deploy(places, 1))) / places.length;
  const after = { doctor: (await doctor(belay)) / large, deletion: await deletion(belay, 'last') };
  const growth = (what: string, from: number, to: number): Figure => ({
    measure: `From ${digits(small)} to ${digits(large)} releases: ${what}`,
    value: to / from,
    unit: '×',
    target: { atMost: 1.3 },
    detail: `${digits(to)} ms against ${digits(from)} ms`,
  });
  const size = `with ${digits(large)} releases`;
  const atRest = await quiet(belay, `At rest ${size}`, large, () => belay.helmRuns());
  return [
    growth('time per install', 1000 / heat.rate.installs, install),
    growth('time per deletion', before.deletion, after.deletion),
    growth('doctor -A, per release', before.doctor, after.doctor),
    ...atRest,
    ...memory(belay, size),
    // Each namespace's releases share a chart, which a new process has to read once.
    ...(await quiet(belay, `On restart ${size}`, large, () => restart(belay), Math.ceil(large / PER_NAMESPACE))),
  ];
}

async function doctor({ site }: Belay): Promise<number> {
  const args = [bundleOf(APPS_DIR, 'cli'), 'doctor', '-A'];
  const samples: number[] = [];
  for (let run = 0; run < 3; run++) {
    samples.push(await timed(() => execa(process.execPath, args, { env: site.env, extendEnv: false })));
  }
  return median(samples);
}

/** Milliseconds for each of some Releases that are made for it, and deleted together. */
async function deletion(belay: Belay, prefix: string): Promise<number> {
  const places = await belay.makePlaces(prefix, DELETIONS);
  await timed(await belay.deploy(places, 1));
  const ms = await timed(async () => {
    await pLimit(PARALLEL).map(places, (place) => belay.site.client.delete(Releases, place));
    await Promise.all(places.map((place) => belay.until(place, (release) => !release)));
  });
  return ms / DELETIONS;
}

/** Resolves with the helm runs that the new processes began with, which is none. */
async function restart({ sandbox }: Belay): Promise<number> {
  await Promise.all(
    APP_NAMES.map(async (name) => {
      const old = sandbox.app(name);
      await old.stop();
      await eventually(() => sandbox.app(name) !== old);
      await sandbox.app(name).ready();
    }),
  );
  return 0;
}

/** What the whole cluster does during `begin` and for a while after. `begin` gives the helm runs so far. */
async function quiet(
  belay: Belay,
  when: string,
  releases: number,
  begin: () => Promise<number>,
  unreadCharts = 0,
): Promise<Figure[]> {
  await sleep(REST / 6);
  const before = await requestsSoFar(belay.site);
  const runsBefore = await begin();
  await sleep(REST);
  const after = await requestsSoFar(belay.site);
  const count = (which: (labels: Sample['labels']) => boolean): number => {
    const among = (samples: Sample[]): number =>
      total(samples.filter(({ labels }) => labels.resource && labels.resource !== 'leases' && which(labels)));
    return among(after) - among(before);
  };
  // A review is sent as a POST, and stores nothing.
  const writes = count(({ verb = '', resource = '' }) => WRITES.has(verb) && !resource.endsWith('reviews'));
  const requests = count(() => true);
  const charts = Math.min(
    count(({ verb, resource }) => verb === 'GET' && resource === 'configmaps'),
    unreadCharts,
  );
  const none = { unit: '', target: { atMost: 0 }, detail: `in ${REST / 1000} s` };
  return [
    { ...none, measure: `${when}: helm runs`, value: (await belay.helmRuns()) - runsBefore },
    { ...none, measure: `${when}: writes but for Leases`, value: writes },
    {
      measure: `${when}: requests per release`,
      value: (requests - charts) / releases,
      unit: '',
      // Lists come in pages, so their number does grow, by one in 500 for each watch.
      target: { atMost: 0.1 },
      detail: `${digits(requests - charts)} in all, and ${digits(charts)} reads of charts`,
    },
  ];
}

/** Of the processes that have deployed all those releases. */
function memory({ sandbox }: Belay, size: string): Figure[] {
  return APP_NAMES.map((name) => {
    const { now, peak } = memoryOf(sandbox.app(name).pid);
    const measure = `Peak memory ${size}: ${name}`;
    return { measure, value: peak, unit: ' MB', target: { atMost: 150 }, detail: `${digits(now)} MB at rest` };
  });
}
