import { succeeded } from '../checker/changes';
import { check, describeViolation } from '../checker/check';
import { partOf, sceneOf, type Stored } from '../checker/scene';
import { evidenceOf, isBelays } from '../record';
import { describeFailure, trailOf } from '../report';
import { rest } from '../rest';
import { faultsAt, toWrites, type Fault, type ScenarioName, type Write } from './fault';
import { Run, type Stage } from './run';
import type { State } from './state';
import { watchFor, watchOf } from './traps';

/** What a scenario does with no fault. */
export interface CleanRun {
  state: State;
  writes: Write[];
  /** Every fault that it has a place for. */
  faults: Fault[];
  /** How many watches it gives no event, so that freezing them would change nothing. */
  idleWatches: number;
}

/** Throws unless each keeps the guarantees, and ends with everything `Ready` or gone. */
export async function recordCleanRuns(stage: Stage, scenarios: ScenarioName[]): Promise<Map<ScenarioName, CleanRun>> {
  const { world, crew } = stage;
  const watches = crew.flatMap(({ app, proxy }) =>
    [...new Set(proxy.requests().flatMap((request) => watchOf(request) ?? []))].sort().map((watch) => ({ app, watch })),
  );
  const runs = await Run.prepare(stage, scenarios);
  await Promise.all(runs.map((run) => run.play()));

  const problemsOf = (run: Run, objects: ReadonlyMap<string, Stored[]>): string[] => {
    const own = objects.get(run.namespace) ?? [];
    const violations = check(evidenceOf(world, new Map([[run.namespace, own]]), run.beganAt)).map(describeViolation);
    return isFinished(own) ? violations : [...violations, 'It is not Ready.'];
  };
  const { objects, isQuiet } = await rest(world, crew, {
    namespaces: () => runs.map(({ namespace }) => namespace),
    isConverged: (objects) => runs.every((run) => problemsOf(run, objects).length === 0),
  });

  const entries = runs.map((run) => {
    const { scenario, namespace } = run;
    const problems = [...problemsOf(run, objects), ...(isQuiet ? [] : ['Belay does not stop writing.'])];
    if (problems.length > 0) {
      throw new Error(describeFailure({ problems, replay: scenario, trail: trailOf(world, crew, namespace) }));
    }
    const stored = run.writes().filter(succeeded);
    const writes = toWrites(stored.filter(isBelays));
    const fed = new Set(['leases', ...stored.map(watchFor)]);
    const busy = watches.filter(({ watch }) => fed.has(watch));
    const faults: Fault[] = [
      ...writes.flatMap((write) => faultsAt(scenario, write)),
      ...busy.map((watch) => ({ scenario, kind: 'freeze' as const, ...watch })),
    ];
    const clean = { state: run.state(objects), writes, faults, idleWatches: watches.length - busy.length };
    return [scenario, clean] as const;
  });
  return new Map(entries);
}

function isFinished(objects: readonly Stored[]): boolean {
  const { claimants, helmReleases } = sceneOf(objects.flatMap((stored) => partOf(stored) ?? []));
  return [...claimants, ...helmReleases].every(({ metadata, status }) => {
    const isReady = status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
    return isReady && status.observedGeneration === metadata.generation;
  });
}
