import type { App } from '@belay/controller';
import type { Helm } from '@belay/helm';
import type { Fleet, Loop, Operations } from '@belay/releases';
import type { Charts } from './inputs/charts';

/** What the deployer's passes and actions work with. */
export interface Deployer {
  app: App;
  fleet: Fleet;
  helm: Helm;
  charts: Charts;
  operations: Operations;
  loop: Loop;
}
