import type { Ownership, Release } from '@belay/api';
import { isExactVersion } from '@belay/charts';
import type { FetchFile, History } from '@belay/helm';
import { inline, type Client, type Log, type Offload } from '@belay/k8s';
import { currentReadiness, digestOf, heldInput, isAccepted, isInSync, sourceOf } from '@belay/releases';
import type { InputContext } from './chart-sources';
import { ChartResolver, type Background, type ChartResolution } from './charts';
import { lastDeployed, otherChart, vanishedSources } from './deployed';
import type { Desired, Inputs } from './desired';
import { awaitsCatalog } from './in-entry';
import { sourceId } from './labels';
import { originOf, type ChartOrigin } from './origin';
import { liveReader, type InputReader } from './reference';
import { artifactHold, chartHold, valuesHolds, type InputHold } from './rules/holds';
import { ValuesResolver, type ResolvedValues } from './values';

export interface InputRequest {
  reader: InputReader;
  release: Release;
  record: Ownership | undefined;
  history: History;
  /** Reads Helm's storage. Absent if what is stored there is not this Release's to upgrade. */
  storage: Client | undefined;
  /** A listing of the chart's source from before this time is fetched again. */
  notBefore: number;
  /** The answer may be deployed, so it must not rest on a listing that is older than the newest revision. */
  mayDeploy: boolean;
  log: Log;
}

/** Turns a Release into its chart, values and digest, and remembers them until they may have changed. */
export class InputResolver {
  private readonly charts: ChartResolver;
  private readonly values: ValuesResolver;

  /** Without `background`, `resolve` waits for the chart however long that takes. */
  constructor(
    private readonly context: InputContext,
    private readonly offloadFor: (namespace: string) => Offload = () => inline,
    background?: Background,
  ) {
    this.charts = new ChartResolver(context, background);
    this.values = new ValuesResolver(context.client, offloadFor);
  }

  async resolve(request: InputRequest): Promise<Desired> {
    const { reader, release, history, log } = request;
    const { client, settings } = this.context;
    let origin = await originOf(reader, release, settings);
    const values = await this.values.resolve(reader, release, origin.overrides);
    let chart = await this.charts.resolve(reader, release, origin, log, request.notBefore);
    if (chart.problem?.isOutdated) {
      // source-controller soon deletes an artifact that it has replaced, and the source then names the new one.
      const live = liveReader(client, (user, access) => reader.allows(user, access));
      origin = await originOf(live, release, settings);
      chart = await this.charts.resolve(reader, release, origin, log, request.notBefore);
    }
    if (!values.ok) {
      const { cause, message } = values;
      const problem = { reason: 'InvalidValues', cause, message, permanent: true } as const;
      return { problem, chartName: chart.listed?.chart.name, nextAt: chart.nextAt };
    }

    chart = onlyContent(origin.content, chart);
    let desired = await combine(request, values, chart, origin.content);
    const newest = history.at(-1);
    // The digest cannot be worked out without the entry's overrides, so a Release that was in sync counts as in sync.
    if (origin.problem && release.spec.chart.catalogRef && currentReadiness(release) === 'True')
      return { ...desired, digest: newest && digestOf(newest) };
    if (origin.problem) return desired;
    if (request.mayDeploy && newest && desired.inputs && mayBeOutdated(request, origin, desired.inputs)) {
      chart = await this.charts.resolve(reader, release, origin, log, Date.parse(newest.createdAt) + 1000);
      desired = await combine(request, values, chart);
    }

    const holds = await findHolds(request, origin, values, desired, this.offloadFor(release.metadata.namespace));
    const held = holds.flatMap(({ change }) => (change === undefined ? [] : heldInput(release, change)));
    const hold = holds.find(({ change }) => change === undefined || !isAccepted(release, heldInput(release, change)));
    if (!hold) return { ...desired, held, optionalSources: optionalSourcesOf(release, values) };

    const { reason, cause, message } = hold;
    const problem = { reason, cause: { ...cause, summary: message }, message, permanent: true, isHold: true };
    // A chart that is held back counts as unavailable, so a release that needs no other change stays in sync.
    const { digest, nextAt } = await combine(request, values, { ...chart, listed: undefined, problem });
    const chartName = chart.listed?.chart.name;
    const { isFetching } = chart;
    return { digest: cause.type === 'ChartChanged' ? digest : undefined, problem, held, chartName, isFetching, nextAt };
  }

  /**
   * Brings back the archive of the chart that `resolve` last gave, if it has left the cache. Returns false if a deploy
   * would have to wait for it, and `resolve` then says why.
   */
  loadArchive(release: Release, log: Log): Promise<boolean> {
    return this.charts.loadArchive(release, log);
  }

  /** For `HelmTarget.fetch`. */
  schemaFetcher(namespace: string): FetchFile {
    return this.charts.sources.schemaFetcher(namespace);
  }

  forget(key: string): void {
    this.charts.forget(key);
    this.values.forget(key);
  }
}

async function combine(
  { record }: InputRequest,
  values: ResolvedValues,
  { source, listed, problem, awaited, isFetching, nextAt }: ChartResolution,
  content?: string,
): Promise<Desired> {
  const recorded = record?.spec.chart;
  // An entry's revision names its chart by content, which counts even before the record has the Release's new source.
  const pinned = recorded && (recorded.source === source || recorded.digest === content) ? recorded : undefined;
  // While the source is down, what another replica deployed may be newer than what this one remembers.
  const chart = problem && pinned && pinned.digest !== listed?.chart.digest ? undefined : listed?.chart;
  const chartDigest = (chart ?? pinned)?.digest;
  const digest = chartDigest && (await values.digest(chartDigest));
  const inputs = chart && digest ? { chart, source, values: values.sources, digest } : undefined;
  return { inputs, digest, problem, awaited, isFetching, nextAt };
}

/** Another replica may have made the newest revision from a newer listing. Acting on ours would undo its work. */
function mayBeOutdated({ record, history }: InputRequest, origin: ChartOrigin, inputs: Inputs): boolean {
  const version = origin.chart?.version;
  if (version === undefined || origin.chart?.digest || isInSync(history, inputs.digest)) return false;
  const pinned = record?.spec.chart;
  return !isExactVersion(version) || (pinned?.source === inputs.source && pinned.digest !== inputs.chart.digest);
}

async function findHolds(
  { release, record, history, storage }: InputRequest,
  origin: ChartOrigin,
  values: ResolvedValues,
  { inputs, digest }: Desired,
  offload: Offload,
): Promise<InputHold[]> {
  const revision = lastDeployed(history);
  if (!storage || !revision) return [];
  const deployed = { storage, revision, pinned: record?.spec.chart, offload };
  const isUnchanged = digest !== undefined && digest === digestOf(revision);
  const holds = valuesHolds(release, await vanishedSources(deployed, release, values, isUnchanged));
  // A chart in a ConfigMap, or one that a digest pins, is the one that its user chose, so it has no range to hold to.
  const range = origin.chart?.digest ? undefined : (origin.range ?? origin.chart?.version)?.trim();
  const source = sourceOf(release);
  if (isUnchanged || !inputs || (range === undefined && !source)) return holds;
  const other = await otherChart(deployed, release, inputs.chart);
  const hold =
    other &&
    (source
      ? artifactHold(release, { source, range: origin.range }, inputs.chart, other)
      : chartHold(release, range ?? '', inputs.chart, other));
  return hold ? [...holds, hold] : holds;
}

function optionalSourcesOf({ metadata, spec }: Release, { missing }: ResolvedValues): string[] {
  return (spec.valuesFrom ?? []).flatMap((entry, index) =>
    entry.optional && !missing.includes(index) ? sourceId(metadata.namespace, entry) : [],
  );
}

/** A chart that has replaced another in an entry's ConfigMap reaches a Release only with the entry's rollout. */
function onlyContent(content: string | undefined, resolution: ChartResolution): ChartResolution {
  if (content === undefined || !resolution.listed || resolution.listed.chart.digest === content) return resolution;
  const message =
    "The chart in the CatalogEntry's ConfigMap has been replaced, and the entry's rollout has not brought the new one " +
    'to this Release. Nothing is deployed until it has.';
  return { ...resolution, listed: undefined, awaited: undefined, ...awaitsCatalog(message) };
}
