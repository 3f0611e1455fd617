import { Member } from '../crew';
import type { Flux, World } from '../harness';
import { describeWrite, isBelays, runOf } from '../record';
import { describeFailure, say, trailOf, type Failure } from '../report';
import { rest, WHOLE_LEASE } from '../rest';
import { recordCleanRuns } from './clean-runs';
import { nameOf, SCENARIO_NAMES } from './fault';
import type { Stage } from './run';
import { isPartOf, select, TRIES, type Selection } from './select';
import { toWaves, Waves, type Result } from './wave';

const APPS = ['ownership', 'deployer', 'finalizer', 'plunger'] as const;

/** By the faults' names. */
export interface Tally {
  passed: string[];
  neverFired: string[];
  failures: Failure[];
}

export async function sweep(world: World, flux: Flux, selection: Selection): Promise<Tally> {
  const scenarios = SCENARIO_NAMES.filter((scenario) => selection.names.some((name) => isPartOf(scenario, name)));
  if (scenarios.some((scenario) => scenario.startsWith('flux-'))) await flux.start();
  const stage = { world, flux, crew: await Promise.all(APPS.map((app) => Member.start(world, app))) };
  const clean = await recordCleanRuns(stage, scenarios);
  for (const [scenario, { writes, faults, idleWatches }] of clean) {
    const watches = faults.filter(({ kind }) => kind === 'freeze').length;
    say(`${scenario}: ${writes.length} writes; ${watches} watches with events, and ${idleWatches} with none to hold`);
  }

  const offered = [...clean.values()].flatMap(({ faults }) => faults);
  let open = select(offered, selection);
  const total = open.length;
  const results: Result[] = [];
  for (let round = 0; round < TRIES && open.length > 0; round++) {
    // A sample draws another fault instead.
    const isSlow = round > 0 && selection.sample === undefined;
    for await (const wave of new Waves(stage, clean, isSlow).run(
      toWaves(open.flatMap((tries) => tries[round] ?? [])),
    )) {
      results.push(...wave);
      for (const { failure } of wave) if (failure) say(describeFailure(failure));
      const { passed, failures, neverFired } = tally(results);
      say(`${passed.length} of ${total} passed, ${failures.length} failed, ${neverFired.length} did not fire`);
    }
    const decided = new Set(results.filter(isDecided).map(({ fault }) => fault));
    open = open.filter((tries) => !tries.some((fault) => decided.has(fault)));
  }

  if (selection.sample === undefined) await restartAll(stage, results);
  failThoseWrittenAgain(stage, results);
  return tally(results);
}

/** The last runs, and so any replay, would otherwise meet no restart and no expiry of a Lease after their rest. */
async function restartAll({ world, crew }: Stage, results: readonly Result[]): Promise<void> {
  await Promise.all(crew.map((member) => member.replica.crash().then(() => member.restart())));
  // Only time has to pass, so one run is enough to wait for.
  const namespaces = results.flatMap(({ run, failure }) => (failure ? [] : run.namespace)).slice(-1);
  await rest(world, crew, { namespaces: () => namespaces, isConverged: () => true, renewals: WHOLE_LEASE });
}

/** Every run was left standing, through all the crashes and restarts that came after it. */
function failThoseWrittenAgain({ world, crew }: Stage, results: readonly Result[]): void {
  const writes = world.plane.writes();
  const lastPlaces = new Map(writes.flatMap((write, place) => (isBelays(write) ? [[runOf(write), place]] : [])));
  for (const result of results.filter(({ failure }) => !failure)) {
    const { namespace } = result.run;
    const place = lastPlaces.get(namespace) ?? 0;
    const write = place >= result.restedAt && writes[place];
    if (!write) continue;
    const problems = [`Belay wrote again after the run had come to rest: ${describeWrite(write)}`];
    result.failure = { problems, replay: nameOf(result.fault), trail: trailOf(world, crew, namespace) };
    say(describeFailure(result.failure));
  }
}

function isDecided({ hasFired, failure }: Result): boolean {
  return hasFired || failure !== undefined;
}

function tally(results: readonly Result[]): Tally {
  const namesOf = (some: readonly Result[]): string[] => [...new Set(some.map(({ fault }) => nameOf(fault)))];
  const failures = results.flatMap(({ failure }) => failure ?? []);
  const decided = new Set(namesOf(results.filter(isDecided)));
  return {
    passed: [...decided].filter((name) => !failures.some(({ replay }) => replay === name)),
    neverFired: namesOf(results).filter((name) => !decided.has(name)),
    failures,
  };
}
