// What a revision was made from is on the revision itself, so that it outlives a restart and a lost record.
import { CHART_DIGEST_LABEL, OPTIONAL_VALUES_LABEL, SECRET_VALUES_LABEL, type ValuesReference } from '@belay/api';
import type { Revision } from '@belay/helm';
import { hash, isMadeByBelay } from '@belay/releases';
import { secretPathsOf, type ValuesSource } from '@belay/values';

/** A label holds 63 characters. */
const IDS_IN_A_LABEL = 7;
const DIGEST_LENGTH = 40;
const NONE = 'none';

type Labels = Record<string, string>;

export function sourceId(namespace: string, { kind, name, valuesKey }: ValuesReference): string {
  return hash([kind, namespace, name, valuesKey]).slice(0, 8);
}

/** A label that is not full ends the list, so further ones that Helm copies from an earlier revision do not count. */
export function optionalValuesLabels(ids: readonly string[]): Labels {
  const sorted = [...new Set(ids)].sort();
  const labels: Labels = {};
  for (let index = 0; index * IDS_IN_A_LABEL <= sorted.length; index++) {
    const some = sorted.slice(index * IDS_IN_A_LABEL, (index + 1) * IDS_IN_A_LABEL);
    labels[`${OPTIONAL_VALUES_LABEL}${index}`] = some.join('.') || NONE;
  }
  return labels;
}

/** The ids of the optional sources that a revision used. Undefined if it does not say. */
export function optionalValuesOf({ labels }: Pick<Revision, 'labels'>): string[] | undefined {
  const ids: string[] = [];
  for (let index = 0; ids.length === index * IDS_IN_A_LABEL; index++) {
    const label = labels[`${OPTIONAL_VALUES_LABEL}${index}`];
    if (label === undefined) return undefined;
    if (label !== NONE) ids.push(...label.split('.'));
  }
  return ids;
}

export function chartLabels(digest: string): Labels {
  return { [CHART_DIGEST_LABEL]: digest.slice(0, DIGEST_LENGTH) };
}

/** Whether a revision was made from a chart with this content. Undefined if it does not say. */
export function hasChart({ labels }: Pick<Revision, 'labels'>, digest: string): boolean | undefined {
  const label = labels[CHART_DIGEST_LABEL];
  return label === undefined ? undefined : digest.startsWith(label);
}

/** By this label `belay diff` knows which of a revision's values it may show. It holds nothing of their content. */
export function secretValuesLabels(sources: readonly ValuesSource[]): Labels {
  return { [SECRET_VALUES_LABEL]: idOfPaths(secretPathsOf(sources)) };
}

/** Whether the revision is known to have taken exactly the values at these paths from Secrets. */
export function hasSecretPaths(revision: Revision, paths: readonly string[][]): boolean {
  return isMadeByBelay(revision) && revision.labels[SECRET_VALUES_LABEL] === idOfPaths(paths);
}

function idOfPaths(paths: readonly string[][]): string {
  return paths.length === 0 ? NONE : hash(paths.map((path) => JSON.stringify(path)).sort()).slice(0, DIGEST_LENGTH);
}
