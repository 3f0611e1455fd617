import type { App } from '@belay/controller';
import type { Helm } from '@belay/helm';
import type { Caches, Loop, Operations } from '@belay/releases';
import type { Changes } from './dependencies';
import type { Drifts } from './drift/drifts';
import type { Charts } from './inputs/charts';
import type { Origins } from './inputs/origins';
import type { ReleaseValues } from './inputs/values';

/** What the deployer's passes and actions work with. */
export interface Deployer {
  app: App;
  caches: Caches;
  helm: Helm;
  origins: Origins;
  charts: Charts;
  values: ReleaseValues;
  /** Of each Release's inputs. Its dependencies' sources are asked again after one. */
  changes: Changes;
  /** Of the dependents that wait for each Release. Its own source is asked again after one. */
  waits: Changes;
  drifts: Drifts;
  operations: Operations;
  loop: Loop;
}
