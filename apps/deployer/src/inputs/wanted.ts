import { STORAGE_LABEL, type Ownership, type Release } from '@belay/api';
import { isExactVersion } from '@belay/charts';
import type { History } from '@belay/helm';
import type { Client, Log } from '@belay/k8s';
import { heldInput, isAccepted, isInSync, readyCondition, type ReadFrom } from '@belay/releases';
import type { Deployer } from '../context';
import type { Inputs, Wanted } from '../facts';
import type { Resolution } from './charts';
import { lastDeployed, otherChart, vanishedSources, type Deployed } from './deployed';
import { inputDigest } from './digest';
import { chartHold, valuesHolds, type Hold } from './holds';
import { sourceId } from './labels';
import type { Origin } from './origins';
import type { ComposedValues } from './values';

export interface Question {
  source: ReadFrom;
  release: Release;
  record: Ownership | undefined;
  history: History;
  /** Reads Helm's storage. Absent if what is stored there is not this Release's to upgrade. */
  storage: Client | undefined;
  /** A listing of the chart's source from before this time is fetched again. */
  notBefore: number;
  log: Log;
}

/** What the Release asks for today, or why that cannot be deployed. */
export async function findWanted(deployer: Deployer, question: Question): Promise<Wanted> {
  const { source, release, record, history, storage, log } = question;
  const origin = await deployer.origins.of(source, release);
  const composed = await deployer.values.resolve(source, release, origin.overrides);
  const resolve = (notBefore: number): Promise<Resolution> =>
    deployer.charts.resolve(source, release, origin, log, notBefore);
  let resolution = await resolve(question.notBefore);
  const chartName = resolution.listed?.chart.name;
  if (!composed.ok) {
    const problem = { reason: 'InvalidValues', message: composed.message, permanent: true } as const;
    return { problem, chartName, nextAt: resolution.nextAt };
  }

  let wanted = wantedFrom(question, composed, resolution);
  const newest = history.at(-1);
  // Without its entry's overrides the digest cannot be made again. Nothing is deployed without an entry.
  if (origin.error) return isStillReady(release) ? { ...wanted, digest: newest?.labels[STORAGE_LABEL.digest] } : wanted;
  if (source === 'live' && newest && wanted.inputs && mayBeOutdated(question, origin, wanted.inputs)) {
    resolution = await resolve(Date.parse(newest.createdAt) + 1000);
    wanted = wantedFrom(question, composed, resolution);
  }

  const revision = lastDeployed(history);
  const deployed = storage && revision && { storage, revision, pinned: record?.spec.chart };
  const holds = deployed ? await findHolds(deployed, release, origin, composed, wanted) : [];
  const held = holds.flatMap(({ change }) => (change === undefined ? [] : heldInput(release, change)));
  const hold = holds.find(({ change }) => change === undefined || !isAccepted(release, heldInput(release, change)));
  if (!hold) return { ...wanted, held, optionalSources: optionalSourcesOf(release, composed) };

  // A chart that is held back is unavailable, so a release that needs no other change stays in sync.
  const error = { message: hold.message, permanent: true };
  const { digest, secrets, nextAt } = wantedFrom(question, composed, { ...resolution, listed: undefined, error });
  return {
    digest: hold.reason === 'ChartUnavailable' ? digest : undefined,
    problem: { ...error, reason: hold.reason, isHold: true },
    held,
    secrets,
    chartName,
    nextAt,
  };
}

function wantedFrom(
  { release, record }: Question,
  { values, secrets }: ComposedValues,
  { source, listed, error, nextAt }: Resolution,
): Wanted {
  const pinned = record?.spec.chart?.source === source ? record.spec.chart : undefined;
  // While the source is down, what another replica deployed may be newer than what this one remembers.
  const chart = error && pinned && pinned.digest !== listed?.chart.digest ? undefined : listed?.chart;
  const chartDigest = (chart ?? pinned)?.digest;
  const digest = chartDigest && inputDigest(chartDigest, values, release.spec.postRenderers);
  return {
    inputs: chart && digest ? { chart, source, values, digest } : undefined,
    digest,
    secrets,
    problem: error && { reason: 'ChartUnavailable', ...error },
    nextAt,
  };
}

/** Another replica may have made the newest revision from a newer listing. Acting on ours would undo its work. */
function mayBeOutdated({ record, history }: Question, origin: Origin, inputs: Inputs): boolean {
  const version = origin.chart?.version;
  if (version === undefined || isInSync(history, inputs.digest)) return false;
  const pinned = record?.spec.chart;
  return !isExactVersion(version) || (pinned?.source === inputs.source && pinned.digest !== inputs.chart.digest);
}

async function findHolds(
  deployed: Deployed,
  release: Release,
  origin: Origin,
  composed: ComposedValues,
  { inputs, digest }: Wanted,
): Promise<Hold[]> {
  const isUnchanged = digest !== undefined && digest === deployed.revision.labels[STORAGE_LABEL.digest];
  const holds = valuesHolds(release, await vanishedSources(deployed, release, composed, isUnchanged));
  // Only a chart in a repository has a range. One in a ConfigMap is whatever its user put there.
  const range = origin.chart?.version?.trim();
  if (isUnchanged || !inputs || range === undefined) return holds;
  const other = await otherChart(deployed, release, inputs.chart);
  const hold = other && chartHold(release, range, inputs.chart, other);
  return hold ? [...holds, hold] : holds;
}

function optionalSourcesOf({ metadata, spec }: Release, { missing }: ComposedValues): string[] {
  return (spec.valuesFrom ?? []).flatMap((entry, index) =>
    entry.optional && !missing.includes(index) ? sourceId(metadata.namespace, entry) : [],
  );
}

function isStillReady(release: Release): boolean {
  return (
    release.status.observedGeneration === release.metadata.generation && readyCondition(release)?.status === 'True'
  );
}
