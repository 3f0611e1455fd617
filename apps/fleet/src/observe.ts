import { Approvals, crdName, ReleaseSets, SET_LABEL, type ReleaseSet } from '@belay/api';
import { CustomResourceDefinitions, formatKey, metadataOnly, type Log, type ReadFrom } from '@belay/k8s';
import { approvalNameOf, matchingClusters, rangedChartOf, setLinkOf, type Cluster } from '@belay/rollout';
import type { Fleet } from './context';
import { MemberReleases, type DeletionFacts, type Facts, type PinnedVersion, type Target } from './facts';
import { pinFor } from './rules/pin';
import { areTemplatesOrphaned } from './templates';

export interface Observed extends Facts {
  /** When the repository is next asked, or a refused Release tried again. */
  nextAt: number;
}

/** The set must have been read before this is called. */
export async function observe(fleet: Fleet, set: ReleaseSet, from: ReadFrom, log: Log): Promise<Observed> {
  const { app, approvals, clusters, written } = fleet;
  const { namespace, name } = set.metadata;
  const approvalKey = { namespace, name: approvalNameOf(ReleaseSets.kind, name) };
  // A soak that has ended by this time must have ended before the Releases are read.
  const now = app.clock.now();
  const [releases, candidates, approval] = await Promise.all([
    releasesOf(fleet, set, from),
    clusters.in(namespace, from),
    from === 'live' ? app.client.get(Approvals, approvalKey) : approvals.cached(approvalKey),
  ]);
  return {
    set,
    releases,
    candidates,
    ...(await targetOf(fleet, set, releases, candidates, log)),
    approvedPlan: approval?.spec.plan,
    isAsWritten: ({ metadata }) => written.get(metadata.uid) === metadata.generation,
    now,
  };
}

export async function observeDeletion(fleet: Fleet, set: ReleaseSet, from: ReadFrom): Promise<DeletionFacts> {
  const releases = await releasesOf(fleet, set, from);
  const crd = await fleet.app.client.get(metadataOnly(CustomResourceDefinitions), { name: crdName(ReleaseSets) });
  return { set, releases, crd, areTemplatesOrphaned: await areTemplatesOrphaned(fleet.app.client, set) };
}

async function releasesOf(fleet: Fleet, { metadata }: ReleaseSet, from: ReadFrom): Promise<Facts['releases']> {
  const selection = { namespace: metadata.namespace, labelSelector: `${SET_LABEL.set}=${metadata.name}` };
  const labelled =
    from === 'live'
      ? await fleet.app.client.listIfServed(MemberReleases, selection)
      : fleet.releasesOf(formatKey(metadata));
  return new Map(
    (labelled ?? []).flatMap((release) => {
      const link = setLinkOf(release);
      return link ? [[link.cluster, release] as const] : [];
    }),
  );
}

async function targetOf(
  fleet: Fleet,
  set: ReleaseSet,
  releases: Facts['releases'],
  candidates: readonly Cluster[],
  log: Log,
): Promise<Pick<Observed, 'target' | 'nextAt'>> {
  const { pin, caveat, problem, nextAt } = await resolveRange(fleet, set, releases, log);
  if (problem) return { target: problem, nextAt };
  const rendering = fleet.renderings.of(set, pin?.version);
  if (rendering.problem) return { target: { ok: false, type: 'InvalidTemplate', message: rendering.problem }, nextAt };

  // Once a cluster has a Release, that says itself what is wrong with the kubeconfig.
  const matching = matchingClusters(set, candidates);
  const joining = matching.filter(({ name }) => !releases.has(name));
  const selected = [
    ...matching.filter(({ name }) => releases.has(name)),
    ...(await fleet.clusters.withKubeconfig(set.metadata.namespace, joining)),
  ];
  const now = fleet.app.clock.now();
  const { template, revision } = rendering;
  const clusters = rendering.outcomes(selected, now);
  return {
    target: { ok: true, template, revision, pin, caveat, clusters },
    nextAt: Math.min(nextAt, rendering.retryAt(now)),
  };
}

interface ResolvedRange {
  pin?: PinnedVersion;
  caveat?: string;
  problem?: Target & { ok: false };
  nextAt: number;
}

async function resolveRange(
  fleet: Fleet,
  set: ReleaseSet,
  releases: Facts['releases'],
  log: Log,
): Promise<ResolvedRange> {
  const chart = rangedChartOf(set);
  if (!chart) {
    fleet.versions.forget(formatKey(set.metadata));
    return { nextAt: Infinity };
  }
  const { inputs, problem, awaited, nextAt } = await fleet.versions.resolve(set, chart, log);
  const { pin, caveat } = pinFor(set, chart, inputs?.chart.version, releases.values());
  const unchecked = problem && `The chart's source cannot be checked for changes: ${problem.message}`;
  if (pin) return { pin, caveat: caveat ?? unchecked, nextAt };
  const { cause, message = 'Waiting for the chart.' } = problem ?? awaited ?? {};
  return {
    problem: { ok: false, type: cause?.type === 'ChartUnavailable' ? cause.type : 'ChartSlow', message },
    nextAt,
  };
}
