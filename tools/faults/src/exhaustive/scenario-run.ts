import { messageOf } from '@belay/k8s';
import type { StoredObject } from '../checker/snapshot';
import { foreignMetadata } from '../objects';
import type { AuditedWrite } from '../harness';
import { runOf, type Observer } from '../evidence';
import { describeFailure, traceOf } from '../report';
import { untilIdle } from '../idle';
import type { ScenarioName } from './fault';
import { SCENARIOS } from './scenarios';
import { stateOf, type EndState } from './state';
import type { TestBed } from './test-bed';

/** One run of a scenario, in a namespace of its own. */
export class ScenarioRun {
  private before: readonly StoredObject[] = [];
  private actedAt = 0;

  private constructor(
    private readonly observer: Observer,
    readonly scenario: ScenarioName,
    readonly namespace: string,
    /** The length of the audit log before the run was set up. */
    readonly beganAt: number,
    private readonly act: () => Promise<unknown>,
    private readonly judges: readonly (() => string[])[],
  ) {}

  /** Sets up a run of each scenario, and waits until Belay is idle. */
  static async prepare(bed: TestBed, scenarios: readonly ScenarioName[]): Promise<ScenarioRun[]> {
    const { world, pods, observer } = bed;
    const beganAt = observer.writes().length;
    const runs = await Promise.all(
      scenarios.map(async (scenario) => {
        const namespace = await world.namespace({ tenant: true });
        const foreign = await foreignMetadata(world, namespace);
        const judges: (() => string[])[] = [];
        const act = await SCENARIOS[scenario]({
          ...bed,
          namespace,
          foreign,
          judgeBy: (judge) => judges.push(judge),
        }).catch((cause: unknown) => {
          const problems = [`It could not be set up: ${messageOf(cause)}`];
          throw new Error(describeFailure({ problems, replay: scenario, trace: traceOf(observer, pods, namespace) }), {
            cause,
          });
        });
        return new ScenarioRun(observer, scenario, namespace, beganAt, act, judges);
      }),
    );
    const namespaces = runs.map(({ namespace }) => namespace);
    const { objects } = await untilIdle(observer, pods, { namespaces: () => namespaces, isConverged: () => true });
    for (const run of runs) run.before = objects.get(run.namespace) ?? [];
    return runs;
  }

  async start(): Promise<void> {
    this.actedAt = this.observer.writes().length;
    await this.act();
  }

  /** Returns everybody's writes to this run since `start`. */
  writes(): AuditedWrite[] {
    const since = this.observer.writes().slice(this.actedAt);
    return since.filter((write) => runOf(write) === this.namespace);
  }

  /** What the scenario's own judges find wrong. */
  problems(): string[] {
    return this.judges.flatMap((judge) => judge());
  }

  state(objects: ReadonlyMap<string, StoredObject[]>): EndState {
    const { namespace, before } = this;
    return stateOf({ namespace, before, after: objects.get(namespace) ?? [], writes: this.writes() });
  }
}
