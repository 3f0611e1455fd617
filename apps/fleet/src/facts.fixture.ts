import { Releases, ReleaseSets, type Release, type ReleaseSet } from '@belay/api';
import { statusFor, type StatusUpdate } from '@belay/releases';
import { matchingClusters, releaseFor, templateOf, type Cluster, type Stamp } from '@belay/rollout';
import { withoutBulk, type Facts, type MemberRelease } from './facts';
import { Rendering } from './renderings';
import { stamped } from './rules/spec';

export const NOW = Date.parse('2030-01-01T00:00:00Z');
export const CHART = { repository: 'https://charts.invalid', name: 'web', version: '1.0.0' };
export const SELECTOR = { matchLabels: { env: 'prod' } };
export const DELETED = { deletionTimestamp: '2029-06-01T00:00:00Z' };
const STORED = { uid: 'uid', resourceVersion: '1', generation: 1, creationTimestamp: '2029-01-01T00:00:00Z' };

/** A set whose stage `canary` has the cluster `a`. */
export function setOf({ template = {}, status = {}, metadata = {}, ...spec } = {}): ReleaseSet {
  return ReleaseSets.schema.parse({
    metadata: { namespace: 'shop', name: 'web', ...STORED, ...metadata },
    spec: {
      clusters: { selector: SELECTOR },
      template: { spec: { chart: CHART, values: { v: 1 }, ...template } },
      rollout: { stages: [{ name: 'canary', selector: { matchLabels: { name: 'a' } } }] },
      ...spec,
    },
    status,
  });
}

export const cluster = (name: string, labels = {}, uid = `uid-${name}`): Cluster => ({
  kind: 'Secret',
  name,
  uid,
  labels: { env: 'prod', name, ...labels },
});

export interface ReleaseScene {
  /** The set that wrote it. */
  of?: ReleaseSet;
  stamp?: Stamp;
  isHeld?: boolean;
  spec?: object;
  metadata?: object;
  annotations?: object;
  /** The cause of a failure. Without one it is available. */
  cause?: string;
  isRolledBack?: boolean;
}

export const rollbackAt = (generation: number): Record<string, string> => ({
  'belay.dev/rollback': JSON.stringify({ to: 1, uid: 'uid', generation, id: '0123456789ab' }),
});

export function releaseOf(name: string, scene: ReleaseScene = {}): MemberRelease {
  const { of = setOf(), stamp, isHeld = false, cause, isRolledBack } = scene;
  const rendered = releaseFor(of, templateOf(of), cluster(name));
  if (!rendered.ok) throw new Error(rendered.message);
  const { metadata, spec } = stamped(rendered.release, stamp, isHeld);
  const annotations = { ...metadata.annotations, ...scene.annotations, ...(isRolledBack && rollbackAt(1)) };
  const release: Release = Releases.schema.parse({
    metadata: { ...metadata, ...STORED, annotations, ...scene.metadata },
    spec: { ...spec, ...scene.spec },
  });
  const healthy = { status: 'True', reason: 'Healthy', message: 'It is healthy.' };
  const update = cause
    ? { state: 'retrying', reason: 'UpgradeFailed', message: `${cause}.`, cause: { type: cause } }
    : { state: 'ready', reason: 'Deployed', message: 'It is deployed.', healthy };
  return withoutBulk({ ...release, status: statusFor(release, update as StatusUpdate, NOW) });
}

export function factsOf(set: ReleaseSet, candidates: Cluster[], releases: Record<string, ReleaseScene> = {}): Facts {
  const rendering = new Rendering(set, undefined);
  const { template, revision } = rendering;
  const clusters = rendering.outcomes(matchingClusters(set, candidates), NOW);
  return {
    set,
    candidates,
    releases: new Map(Object.entries(releases).map(([name, scene]) => [name, releaseOf(name, scene)])),
    target: { ok: true, template, revision, pin: undefined, clusters },
    approvedPlan: undefined,
    isAsWritten: () => false,
    now: NOW,
  };
}
