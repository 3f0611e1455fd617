import type { PinnedChart, Release } from '@belay/api';
import type { Chart } from '@belay/charts';
import { readPayload, withRelease, type History, type Payload, type Revision } from '@belay/helm';
import type { Client, Offload } from '@belay/k8s';
import { digestOf, hasNoRelease, isMadeByBelay, sinceInstall } from '@belay/releases';
import type { ValuesSource } from '@belay/values';
import { LRUCache } from 'lru-cache';
import { hasChart, optionalValuesOf, sourceId } from './labels';
import { postRenderingOf } from './post-rendering';
import { digestSources, haveAllValues } from './tasks';
import type { ResolvedValues } from './values';

/** By the UID of a revision's Secret. Every reconcile during an upgrade asks, and a payload can be 20 MiB. */
const charts = new LRUCache<string, Payload['chart']>({ max: 1000 });

/** The revision that new inputs are compared with. Belay undoes a person's, so that counts only if Belay has made none. */
export function lastDeployed(history: History): Revision | undefined {
  if (hasNoRelease(history)) return undefined;
  const good = sinceInstall(history).filter(({ status }) => status === 'deployed' || status === 'superseded');
  return good.findLast(isMadeByBelay) ?? good.at(-1);
}

export interface DeployedRevision {
  /** Reads Helm's storage. */
  storage: Client;
  revision: Revision;
  /** The chart on the Ownership record. */
  pinned: PinnedChart | undefined;
  offload: Offload;
}

/** The indexes of the optional entries of `valuesFrom` that are missing, and that the revision used. */
export async function vanishedSources(
  { storage, revision, offload }: DeployedRevision,
  { metadata, spec }: Release,
  values: ResolvedValues,
  isUnchanged: boolean,
): Promise<readonly number[]> {
  const { missing } = values;
  if (missing.length === 0) return [];
  const used = optionalValuesOf(revision);
  if (used) {
    const ids = (spec.valuesFrom ?? []).map((entry) => sourceId(metadata.namespace, entry));
    return missing.filter((index) => used.includes(ids[index] ?? ''));
  }
  // Revisions from before the labels do not say. A value that is gone or changed may have come from a missing source.
  if (isUnchanged || !isMadeByBelay(revision)) return [];
  const before = [await storedValues(storage, revision), ...values.inlineSources];
  return (await offload(haveAllValues, await values.sources(), before)) ? [] : missing;
}

/** The revision's chart, unless that is known to be `chart` itself. */
export async function otherChart(
  deployed: DeployedRevision,
  release: Release,
  chart: Chart,
): Promise<(Payload['chart'] & { hasOtherContent: boolean }) | undefined> {
  const { storage, revision } = deployed;
  const isLabelled = hasChart(revision, chart.digest);
  if (isLabelled) return undefined;
  let stored = charts.get(revision.uid);
  if (!stored) {
    const read = await readPayload(storage, revision);
    if (read.state !== 'read') return undefined;
    charts.set(revision.uid, (stored = read.payload.chart));
  }
  const isKnownToDiffer = isLabelled === false;
  const hasOtherContent =
    stored.version !== chart.version || isKnownToDiffer || (await differsUnlabelled(deployed, release, chart));
  return { ...stored, hasOtherContent };
}

/** For a revision from before the labels. Of one that Belay did not make, the content is not known. */
async function differsUnlabelled(
  { storage, revision, pinned, offload }: DeployedRevision,
  release: Release,
  chart: Chart,
): Promise<boolean> {
  if (!isMadeByBelay(revision)) return false;
  if (pinned?.name === chart.name && pinned.version === chart.version) return pinned.digest !== chart.digest;
  const digest = digestOf(revision);
  if (digest === undefined) return false;
  const values = [await storedValues(storage, revision)];
  return (await offload(digestSources, chart.digest, values, postRenderingOf(release))) !== digest;
}

/** Helm stores no values as null. */
async function storedValues(storage: Client, revision: Revision): Promise<ValuesSource> {
  const config = await withRelease(storage, revision, {}, ({ json }) => json.config);
  return { content: config?.startsWith('{') ? config : '{}', format: 'json' };
}
