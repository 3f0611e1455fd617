import type { Approval, ReleaseSet } from '@belay/api';
import type { App, OwnNamespace } from '@belay/controller';
import type { Cache } from '@belay/k8s';
import type { ChartVersions } from './chart-versions';
import type { Clusters } from './clusters';
import type { MemberRelease } from './facts';
import type { Renderings } from './renderings';

export interface Fleet {
  app: App;
  sets: Cache<ReleaseSet>;
  approvals: Cache<Approval>;
  /** The cached Releases that have the label of the set with this key. */
  releasesOf: (key: string) => MemberRelease[];
  clusters: Clusters;
  versions: ChartVersions;
  renderings: Renderings;
  /** By UID, the generation that this replica's last write gave a Release. */
  written: Map<string, number | undefined>;
  /** By a set's UID, the revisions for which this replica has pruned its templates. */
  pruned: Map<string, string>;
  ownNamespace: OwnNamespace;
}
