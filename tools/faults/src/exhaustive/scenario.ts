import type { ForeignMetadata } from '../objects';
import type { TestBed } from './test-bed';

/** What one run of a scenario has to work with. */
export interface ScenarioContext extends TestBed {
  /** The run's own namespace, where the `default` ServiceAccount is admin. */
  namespace: string;
  foreign: ForeignMetadata;
  /** Fields that each Release of the run has. */
  everySpec?: object;
  /** Adds a judge of what the API servers do not hold. It returns what is wrong so far. */
  judgeBy: (judge: () => string[]) => void;
}

/**
 * Sets the scenario up with no fault, and returns the action that starts it. Faults hit what Belay does in response.
 */
export type Scenario = (context: ScenarioContext) => Promise<() => Promise<unknown>>;
