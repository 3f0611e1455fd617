import { Notifications, ReleaseSets } from '@belay/api';
import { succeeded } from '../checker/changes';
import { check, describeViolation } from '../checker/check';
import { partOf, snapshotOf, type StoredObject } from '../checker/snapshot';
import { isBelays } from '../evidence';
import { describeFailure, traceOf } from '../report';
import { untilIdle } from '../idle';
import {
  dependsOnRace,
  faultsAt,
  toWrites,
  victimsIn,
  type Fault,
  type ScenarioName,
  type NumberedWrite,
} from './fault';
import { ScenarioRun } from './scenario-run';
import type { TestBed } from './test-bed';
import type { EndState } from './state';
import { watchFor, watchOf } from './inject';

const TRIES = 3;

/** What a scenario does with no fault. */
export interface CleanRun {
  state: EndState;
  writes: NumberedWrite[];
  /** Every fault that can be injected into the scenario. */
  faults: Fault[];
  /** How many watches get no event in the scenario, so that freezing them would change nothing. */
  idleWatches: number;
}

/** Runs each scenario with no fault. Throws unless it keeps the guarantees and ends with everything at rest or gone. */
export async function recordCleanRuns(bed: TestBed, scenarios: ScenarioName[]): Promise<Map<ScenarioName, CleanRun>> {
  const lapses = (): number => bed.pods.reduce((sum, pod) => sum + pod.lapses(), 0);
  for (let tries = 0; tries < TRIES; tries++) {
    const before = lapses();
    const clean = await record(bed, scenarios);
    // A lost Lease is a fault, and no other run would make the writes that follow from it.
    if (lapses() === before) return clean;
  }
  throw new Error(`In each of ${TRIES} clean runs a replica lost its Lease. Run this on a machine that is less busy.`);
}

async function record(bed: TestBed, scenarios: ScenarioName[]): Promise<Map<ScenarioName, CleanRun>> {
  const { world, observer, pods } = bed;
  const watches = pods.flatMap(({ app, proxy }) =>
    [...new Set(proxy.requests().flatMap((request) => watchOf(request) ?? []))].sort().map((watch) => ({ app, watch })),
  );
  const runs = await ScenarioRun.prepare(bed, scenarios);
  await Promise.all(runs.map((run) => run.start()));

  const problemsOf = (run: ScenarioRun, objects: ReadonlyMap<string, StoredObject[]>): string[] => {
    const own = objects.get(run.namespace) ?? [];
    const violations = check(observer.evidence(new Map([[run.namespace, own]]), run.beganAt)).map(describeViolation);
    return [...violations, ...run.problems(), ...(isFinished(own) ? [] : ['It is not Ready, Stalled or rolled back.'])];
  };
  const { objects, isIdle } = await untilIdle(observer, pods, {
    namespaces: () => runs.map(({ namespace }) => namespace),
    isConverged: (objects) => runs.every((run) => problemsOf(run, objects).length === 0),
  });

  const entries = runs.map((run) => {
    const { scenario, namespace } = run;
    const problems = [...problemsOf(run, objects), ...(isIdle ? [] : ['Belay does not stop writing.'])];
    if (problems.length > 0) {
      throw new Error(describeFailure({ problems, replay: scenario, trace: traceOf(observer, pods, namespace) }));
    }
    const stored = run.writes().filter(succeeded);
    const isOfVictim = ({ app }: { app: string }): boolean => victimsIn(scenario).some((each) => each === app);
    const writes = toWrites(stored.filter(isBelays)).filter(
      (write) => isOfVictim(write) && !dependsOnRace(scenario, write),
    );
    const local = new Set(world.plane.writes());
    const fed = new Set(['leases', ...stored.filter((write) => local.has(write)).map(watchFor)]);
    const own = watches.filter(isOfVictim);
    const busy = own.filter(({ watch }) => fed.has(watch));
    const faults: Fault[] = [
      ...writes.flatMap((write) => faultsAt(scenario, write)),
      ...busy.map((watch) => ({ scenario, kind: 'freeze' as const, ...watch })),
    ];
    const clean = { state: run.state(objects), writes, faults, idleWatches: own.length - busy.length };
    return [scenario, clean] as const;
  });
  return new Map(entries);
}

function isFinished(objects: readonly StoredObject[]): boolean {
  const { claimants, helmReleases } = snapshotOf(objects.flatMap((stored) => partOf(stored) ?? []));
  const others = [ReleaseSets, Notifications].flatMap(({ plural, schema }) =>
    objects.flatMap(({ resource, object }) => (resource === plural ? schema.parse(object) : [])),
  );
  return [...claimants, ...helmReleases, ...others].every(({ metadata, status }) => {
    const isAtRest = status.conditions?.some(
      ({ type, status, reason }) =>
        (['Ready', 'Stalled'].includes(type) && status === 'True') || reason === 'RolledBack',
    );
    return isAtRest && status.observedGeneration === metadata.generation;
  });
}
