import type { Observer } from '../evidence';
import type { ApiProxy, Flux, TestCluster, World } from '../harness';
import type { AppPod } from '../pods';

export interface TestBed {
  world: World;
  flux: Flux;
  pods: readonly AppPod[];
  observer: Observer;
  /** The second cluster, if a scenario needs it. All apps reach it through this one proxy. */
  remote: { cluster: TestCluster; proxy: ApiProxy } | undefined;
}
