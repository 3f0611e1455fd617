import { AppPod } from '../pods';
import { startProxy, type Flux, type World } from '../harness';
import { describeWrite, isBelays, Observer, runOf } from '../evidence';
import { describeFailure, print, traceOf, type FailedRun } from '../report';
import { untilIdle, WHOLE_LEASE } from '../idle';
import { recordCleanRuns } from './clean-runs';
import { CORE_APPS, nameOf, SCENARIO_NAMES, victimsIn, type ScenarioName } from './fault';
import type { TestBed } from './test-bed';
import { isPartOf, select, type FaultSelection } from './select';
import { isDecided, TRIES, tryUntilFired } from './tries';
import { toBatches, Batches, type FaultResult } from './batches';

/** Lists faults by their names. */
export interface FaultSummary {
  passed: string[];
  failures: FailedRun[];
}

export async function runExhaustiveFaults(world: World, flux: Flux, selection: FaultSelection): Promise<FaultSummary> {
  const scenarios = SCENARIO_NAMES.filter((scenario) => selection.names.some((name) => isPartOf(scenario, name)));
  if (scenarios.some((scenario) => scenario.startsWith('flux-'))) await flux.start();
  const cluster = scenarios.some((scenario) => /^(remote|set)-/.test(scenario)) ? await world.remote() : undefined;
  const apps = new Set([...CORE_APPS, ...scenarios.flatMap(victimsIn)]);
  const pods = await Promise.all([...apps].map((app) => AppPod.start(world, app)));
  const remote = cluster && { cluster, proxy: await startProxy(cluster.plane) };
  try {
    return await runOn({ world, flux, pods, remote, observer: new Observer(world, cluster) }, scenarios, selection);
  } finally {
    await remote?.proxy.stop();
  }
}

async function runOn(bed: TestBed, scenarios: ScenarioName[], selection: FaultSelection): Promise<FaultSummary> {
  const clean = await recordCleanRuns(bed, scenarios);
  for (const [scenario, { writes, faults, idleWatches }] of clean) {
    const watches = faults.filter(({ kind }) => kind === 'freeze').length;
    print(`${scenario}: ${writes.length} writes; ${watches} watches with events, and ${idleWatches} with none to hold`);
  }

  const offered = [...clean.values()].flatMap(({ faults }) => faults);
  const faults = select(offered, selection);
  const results: FaultResult[] = [];
  const neverFired = await tryUntilFired(faults, async (open, isSlow) => {
    if (isSlow) print(['In slow motion:', ...open.map(nameOf)].join('\n  '));
    const from = results.length;
    for await (const batch of new Batches(bed, clean, isSlow).run(toBatches(open))) {
      results.push(...batch);
      for (const { failure } of batch) if (failure) print(describeFailure(failure));
      const { passed, failures } = summarize(results);
      print(`${passed.length} of ${faults.length} passed, ${failures.length} failed`);
    }
    return results.slice(from);
  });
  for (const result of neverFired) fail(bed, result, `The fault fired in none of ${TRIES} runs, so it tested nothing.`);

  if (selection.sample === undefined) await restartAll(bed, results);
  failThoseWrittenAgain(bed, results);
  return summarize(results);
}

/** Crashes every app and waits out a lease. Without that, the last runs would never be tested against a restart. */
async function restartAll({ observer, pods }: TestBed, results: readonly FaultResult[]): Promise<void> {
  await Promise.all(pods.map((pod) => pod.replica.crash().then(() => pod.restart())));
  // Only time has to pass, so one run is enough to wait for.
  const namespaces = results.flatMap(({ run, failure }) => (failure ? [] : run.namespace)).slice(-1);
  await untilIdle(observer, pods, { namespaces: () => namespaces, isConverged: () => true, renewals: WHOLE_LEASE });
}

/** Fails each run that Belay wrote to after it had become idle. Runs stay in the cluster through all later crashes. */
function failThoseWrittenAgain(bed: TestBed, results: readonly FaultResult[]): void {
  const writes = bed.observer.writes();
  const lastPlaces = new Map(writes.flatMap((write, place) => (isBelays(write) ? [[runOf(write), place]] : [])));
  for (const result of results.filter(({ failure }) => !failure)) {
    const { namespace } = result.run;
    const place = lastPlaces.get(namespace) ?? 0;
    const write = place >= result.idleAt && writes[place];
    if (write) fail(bed, result, `Belay wrote again after the run had become idle: ${describeWrite(write)}`);
  }
}

function fail({ observer, pods }: TestBed, result: FaultResult, problem: string): void {
  const trace = traceOf(observer, pods, result.run.namespace);
  result.failure = { problems: [problem], replay: nameOf(result.fault), trace };
  print(describeFailure(result.failure));
}

function summarize(results: readonly FaultResult[]): FaultSummary {
  const namesOf = (some: readonly FaultResult[]): string[] => [...new Set(some.map(({ fault }) => nameOf(fault)))];
  const failures = results.flatMap(({ failure }) => failure ?? []);
  const decided = new Set(namesOf(results.filter(isDecided)));
  return {
    passed: [...decided].filter((name) => !failures.some(({ replay }) => replay === name)),
    failures,
  };
}
