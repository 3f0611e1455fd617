import { Releases, type Release, type ReleaseSet } from '@belay/api';
import type { Kind, KubeObject } from '@belay/k8s';
import { hash } from '@belay/releases';
import type { Cluster, SetTemplate, Stamp } from '@belay/rollout';

/** A Release without the bulk of its spec, of which a thousand copies would fill the memory. */
export type MemberRelease = Release & { specHash: string };

export const MemberReleases: Kind<MemberRelease> = { ...Releases, schema: Releases.schema.transform(withoutBulk) };

export function withoutBulk(release: Release): MemberRelease {
  const { values: _values, valuesYaml: _valuesYaml, postRenderers: _postRenderers, ...spec } = release.spec;
  return { ...release, spec, specHash: specHashOf(release) };
}

/** Leaves out the fields that a person may set on one Release. */
export function specHashOf({ spec }: Pick<Release, 'spec'>): string {
  const { suspend: _suspend, adopt: _adopt, approval: _approval, deletion: _deletion, ...ofTemplate } = spec;
  return hash(ofTemplate);
}

/** What the template gives a cluster, in short, or why that is no Release. */
export type RenderOutcome =
  { ok: true; digest: string; specHash: string } | { ok: false; message: string; isRefusal?: boolean };

/** The exact version that the set has resolved its chart's range to. */
export type PinnedVersion = ReleaseSet['status']['chart'];

/** What the set asks for today. */
export type Target =
  | {
      ok: true;
      template: SetTemplate;
      revision: string;
      pin: PinnedVersion;
      /** Why a newer version of the chart may have gone unseen. */
      caveat?: string;
      clusters: { cluster: Cluster; outcome: RenderOutcome }[];
    }
  | { ok: false; type: 'InvalidTemplate' | 'ChartUnavailable' | 'ChartSlow'; message: string };

export interface Facts {
  set: ReleaseSet;
  /** The Releases that were made for a set of this name, by their cluster's name. */
  releases: ReadonlyMap<string, MemberRelease>;
  /** Every Secret and Cluster of the namespace, selected or not. */
  candidates: readonly Cluster[];
  target: Target;
  approvedPlan: string | undefined;
  /** Whether the Release still has the spec that this replica's last write left, which admission may have changed. */
  isAsWritten: (release: MemberRelease) => boolean;
  now: number;
}

export interface DeletionFacts extends Pick<Facts, 'set' | 'releases'> {
  /** The CRD of ReleaseSets, read live and after the set. */
  crd: KubeObject | undefined;
  /** Whether the set's stored templates, read live and after the set, have lost their owner reference. */
  areTemplatesOrphaned: boolean;
}

/** One write to one Release. All but `create` are made only if the Release is still as it was read. */
export type Step =
  | { action: 'create'; cluster: Cluster; stamp: Stamp; isHeld: boolean }
  /** Gives it today's template. Without a stamp, it keeps the one that it has. */
  | { action: 'update'; cluster: Cluster; release: MemberRelease; stamp?: Stamp; isHeld: boolean }
  /** Changes only what does not go by stages. */
  | { action: 'patch'; release: MemberRelease; wanted: MemberRelease }
  /** `wanted` has the deletion policy that it is to go by. */
  | { action: 'delete'; release: MemberRelease; wanted: MemberRelease };
