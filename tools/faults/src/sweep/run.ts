import type { Stored } from '../checker/scene';
import type { Member } from '../crew';
import { foreignMetadata } from '../foreign';
import type { AuditedWrite, Flux, World } from '../harness';
import { runOf } from '../record';
import { rest } from '../rest';
import type { ScenarioName } from './fault';
import { SCENARIOS } from './scenarios';
import { stateOf, type State } from './state';

export interface Stage {
  world: World;
  flux: Flux;
  crew: readonly Member[];
}

/** One scenario, played once in a namespace of its own. */
export class Run {
  private before: readonly Stored[] = [];
  private actedAt = 0;

  private constructor(
    private readonly world: World,
    readonly scenario: ScenarioName,
    readonly namespace: string,
    /** Its place in the audit log. */
    readonly beganAt: number,
    private readonly act: () => Promise<unknown>,
  ) {}

  /** Sets the scene for each, and waits until Belay has finished with that. */
  static async prepare({ world, flux, crew }: Stage, scenarios: readonly ScenarioName[]): Promise<Run[]> {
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
        return new Run(world, scenario, namespace, beganAt, act);
      }),
    );
    const namespaces = runs.map(({ namespace }) => namespace);
    const { objects } = await rest(world, crew, { namespaces: () => namespaces, isConverged: () => true });
    for (const run of runs) run.before = objects.get(run.namespace) ?? [];
    return runs;
  }

  async play(): Promise<void> {
    this.actedAt = this.world.plane.writes().length;
    await this.act();
  }

  /** Everybody's, since the act. */
  writes(): AuditedWrite[] {
    const since = this.world.plane.writes().slice(this.actedAt);
    return since.filter((write) => runOf(write) === this.namespace);
  }

  state(objects: ReadonlyMap<string, Stored[]>): State {
    const { namespace, before } = this;
    return stateOf({ namespace, before, after: objects.get(namespace) ?? [], writes: this.writes() });
  }
}
