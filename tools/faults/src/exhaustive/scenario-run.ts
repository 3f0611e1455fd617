import type { StoredObject } from '../checker/snapshot';
import type { AppPod } from '../pods';
import { foreignMetadata } from '../objects';
import type { AuditedWrite, Flux, World } from '../harness';
import { runOf } from '../evidence';
import { untilIdle } from '../idle';
import type { ScenarioName } from './fault';
import { SCENARIOS } from './scenarios';
import { stateOf, type EndState } from './state';

export interface TestBed {
  world: World;
  flux: Flux;
  pods: readonly AppPod[];
}

/** One run of a scenario, in a namespace of its own. */
export class ScenarioRun {
  private before: readonly StoredObject[] = [];
  private actedAt = 0;

  private constructor(
    private readonly world: World,
    readonly scenario: ScenarioName,
    readonly namespace: string,
    /** The length of the audit log before the run was set up. */
    readonly beganAt: number,
    private readonly act: () => Promise<unknown>,
  ) {}

  /** Sets up a run of each scenario, and waits until Belay is idle. */
  static async prepare({ world, flux, pods }: TestBed, scenarios: readonly ScenarioName[]): Promise<ScenarioRun[]> {
    const beganAt = world.plane.writes().length;
    const runs = await Promise.all(
      scenarios.map(async (scenario) => {
        const namespace = await world.namespace({ tenant: true });
        const act = await SCENARIOS[scenario]({
          world,
          flux,
          namespace,
          foreign: await foreignMetadata(world, namespace),
        });
        return new ScenarioRun(world, scenario, namespace, beganAt, act);
      }),
    );
    const namespaces = runs.map(({ namespace }) => namespace);
    const { objects } = await untilIdle(world, pods, { namespaces: () => namespaces, isConverged: () => true });
    for (const run of runs) run.before = objects.get(run.namespace) ?? [];
    return runs;
  }

  async start(): Promise<void> {
    this.actedAt = this.world.plane.writes().length;
    await this.act();
  }

  /** Returns everybody's writes to this run since `start`. */
  writes(): AuditedWrite[] {
    const since = this.world.plane.writes().slice(this.actedAt);
    return since.filter((write) => runOf(write) === this.namespace);
  }

  state(objects: ReadonlyMap<string, StoredObject[]>): EndState {
    const { namespace, before } = this;
    return stateOf({ namespace, before, after: objects.get(namespace) ?? [], writes: this.writes() });
  }
}
