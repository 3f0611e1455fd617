import { setTimeout as sleep } from 'node:timers/promises';
import { APP_NAMES, Releases } from '@belay/api';
import { bundleOf } from '@belay/programs';
import { execa } from 'execa';
import pLimit from 'p-limit';
import { APPS_DIR, type Belay } from '../belay';
import { digits, median, timed, type Figure } from '../figure';
import { eventually } from '../harness';
import { total, type MetricSample } from '../metrics';
import { memoryOf } from '../processes';
import { PARALLEL, PER_NAMESPACE, requestsSoFar } from '../cluster';
import type { Throughput } from './throughput';

/** This is three times BELAY_RECHECK, so that every periodic reconcile has run. */
const REST = 30_000;
/** Deletions that are timed at each size. */
const DELETIONS = 40;
const WRITES = new Set(['POST', 'PUT', 'PATCH', 'APPLY', 'DELETE', 'DELETECOLLECTION']);

/** Grows the cluster of the throughput run from `small` to `large` releases, and measures what that changes. */
export async function measureScale(
  belay: Belay,
  throughput: Throughput,
  small: number,
  large: number,
): Promise<Figure[]> {
  const before = { doctor: (await doctor(belay)) / small, deletion: await deletion(belay, 'first') };
  const keys = await belay.prepareKeys('fleet', large - small);
  const install = (await timed(await belay.deploy(keys, 1))) / keys.length;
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
    growth('time per install', 1000 / throughput.rate.installs, install),
    growth('time per deletion', before.deletion, after.deletion),
    growth('doctor -A, per release', before.doctor, after.doctor),
    ...atRest,
    ...memory(belay, size),
    // Each namespace's releases share a chart, which a new process has to read once.
    ...(await quiet(belay, `On restart ${size}`, large, () => restart(belay), Math.ceil(large / PER_NAMESPACE))),
  ];
}

async function doctor({ cluster }: Belay): Promise<number> {
  const args = [bundleOf(APPS_DIR, 'cli'), 'doctor', '-A'];
  const samples: number[] = [];
  for (let run = 0; run < 3; run++) {
    samples.push(await timed(() => execa(process.execPath, args, { env: cluster.env, extendEnv: false })));
  }
  return median(samples);
}

/** Creates some Releases, deletes them together, and returns the milliseconds per deletion. */
async function deletion(belay: Belay, prefix: string): Promise<number> {
  const keys = await belay.prepareKeys(prefix, DELETIONS);
  await timed(await belay.deploy(keys, 1));
  const ms = await timed(async () => {
    await pLimit(PARALLEL).map(keys, (key) => belay.cluster.client.delete(Releases, key));
    await Promise.all(keys.map((key) => belay.until(key, (release) => !release)));
  });
  return ms / DELETIONS;
}

/** Restarts every app. Resolves with 0, the count of helm runs that new processes begin with. */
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

/** Counts the cluster's requests during `begin` and for a while after. `begin` gives the helm runs so far. */
async function quiet(
  belay: Belay,
  when: string,
  releases: number,
  begin: () => Promise<number>,
  unreadCharts = 0,
): Promise<Figure[]> {
  await sleep(REST / 6);
  const before = await requestsSoFar(belay.cluster);
  const runsBefore = await begin();
  await sleep(REST);
  const after = await requestsSoFar(belay.cluster);
  const count = (which: (labels: MetricSample['labels']) => boolean): number => {
    const among = (samples: MetricSample[]): number =>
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

/** Reads the peak memory of the processes that have deployed all the releases. */
function memory({ sandbox }: Belay, size: string): Figure[] {
  return APP_NAMES.map((name) => {
    const { now, peak } = memoryOf(sandbox.app(name).pid);
    const measure = `Peak memory ${size}: ${name}`;
    return { measure, value: peak, unit: ' MB', target: { atMost: 150 }, detail: `${digits(now)} MB at rest` };
  });
}
