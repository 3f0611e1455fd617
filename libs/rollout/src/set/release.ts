// The Release that a ReleaseSet gives a cluster.
import { SET_ANNOTATION, SET_LABEL, type Release, type ReleaseSet } from '@belay/api';
import { isExactVersion } from '@belay/charts';
import type { Draft, KubeObject } from '@belay/k8s';
import { hash } from '@belay/releases';
import { isValues, mergeValues, type Values } from '@belay/values';
import { ABSENT, isHeld, memberStatusOf, type Member } from '../rules/member';
import { selects } from '../rules/selector';
import { fillSpec, fillValues, TemplateError, type Variables } from '../rules/variables';
import { parseSpec, problemOf } from '../template';
import { KUBECONFIG_KEY, secretNameOf, type Cluster } from './clusters';

/** All of a set that goes by stages. */
export interface SetTemplate {
  spec: Values;
  overrides: NonNullable<ReleaseSet['spec']['overrides']>;
}

export type Rendered = { ok: true; release: Draft<Release>; digest: string } | { ok: false; message: string };

const MAX_NAME = 63;
const LABELS = 'cluster.labels.';
const KNOWN = '${cluster.name} or ${cluster.labels.KEY}';

/** Each reconcile goes over all of a set's Releases, few of which have changed, so what is derived from one is kept. */
function memoized<K extends object, V>(derive: (key: K) => V): (key: K) => V {
  const known = new WeakMap<K, V>();
  return (key) => {
    if (!known.has(key)) known.set(key, derive(key));
    return known.get(key) as V;
  };
}

const statusOf = memoized(memberStatusOf);

export const deletionDigestOf = memoized(({ template }: ReleaseSet['spec']) => hash(template.spec.deletion ?? {}));

/** The template's chart, if it has a range of versions for the set to resolve. */
export function rangedChartOf({ spec }: Pick<ReleaseSet, 'spec'>): Release['spec']['chart'] | undefined {
  const { chart } = spec.template.spec;
  return hasRange(chart) && !JSON.stringify(chart).includes('${') ? (chart as Release['spec']['chart']) : undefined;
}

function hasRange(chart: unknown): boolean {
  return isValues(chart) && typeof chart.version === 'string' && !chart.digest && !isExactVersion(chart.version);
}

/** The version that the status has for the template's range. */
export function pinnedVersionOf(set: Pick<ReleaseSet, 'spec' | 'status'>): string | undefined {
  const { chart } = set.status;
  return chart?.source === hash(set.spec.template.spec.chart) ? chart.version : undefined;
}

/** `version` takes the place of the range. Without one the range stays, as for a preview. */
export function templateOf({ spec }: Pick<ReleaseSet, 'spec'>, version?: string): SetTemplate {
  // These two deploy nothing, and must be in force when they are needed, so they do not wait for a stage.
  const { deletion: _deletion, adopt: _adopt, suspend: _suspend, ...staged } = spec.template.spec;
  const chart = version === undefined ? staged.chart : { ...(staged.chart as Values), version };
  return { spec: { ...staged, chart }, overrides: spec.overrides ?? [] };
}

/** Why no cluster can have this template, if that is so. */
export function templateProblem(template: SetTemplate): string | undefined {
  const anyCluster = { known: KNOWN, valueOf: (name: string) => (isVariable(name) ? 'x' : undefined) };
  return problemOf(() => fillTemplate(template, anyCluster, () => true));
}

function isVariable(name: string): boolean {
  return name === 'cluster.name' || (name.startsWith(LABELS) && /^[-\w./]+$/.test(name.slice(LABELS.length)));
}

function variablesOf({ name, labels }: Cluster): Variables {
  return {
    known: KNOWN,
    valueOf(variable) {
      if (!isVariable(variable)) return undefined;
      if (variable === 'cluster.name') return name;
      const key = variable.slice(LABELS.length);
      return Object.hasOwn(labels, key) ? labels[key] : { missing: `the cluster has no label ${key}` };
    },
  };
}

function fillTemplate(
  { spec, overrides }: SetTemplate,
  variables: Variables,
  applies: (override: SetTemplate['overrides'][number]) => boolean,
): Values {
  const filled = fillSpec(spec, variables, 'spec.template.spec');
  for (const [index, override] of overrides.entries()) {
    if (!applies(override)) continue;
    const values = fillValues(override.values, variables, `spec.overrides[${index}].values`);
    filled.values = mergeValues((filled.values as Values | undefined) ?? {}, values);
  }
  return filled;
}

/** The Release, without a stamp, and without what a person has set on one that exists. */
export function releaseFor(
  set: Pick<ReleaseSet, 'metadata' | 'spec'>,
  template: SetTemplate,
  cluster: Cluster,
): Rendered {
  try {
    return render(set, template, cluster);
  } catch (error) {
    if (error instanceof TemplateError) return { ok: false, message: error.message };
    throw error;
  }
}

function render(set: Pick<ReleaseSet, 'metadata' | 'spec'>, template: SetTemplate, cluster: Cluster): Rendered {
  const { namespace, name } = set.metadata;
  const filled = fillTemplate(template, variablesOf(cluster), ({ selector }) => selects(selector, cluster.labels));
  if (hasRange(filled.chart) && JSON.stringify(template.spec.chart).includes('${'))
    throw new TemplateError('spec.template.spec.chart has a variable, so it needs an exact version or a digest.');

  const kubeConfig = { secretRef: { name: secretNameOf(cluster), key: KUBECONFIG_KEY } };
  const staged = { releaseName: name, ...filled, kubeConfig };
  const { deletion, adopt } = set.spec.template.spec;
  const spec = parseSpec(set.metadata, { ...staged, deletion, adopt });
  // The digest is taken before the defaults, so that a new default of Belay's starts no rollout.
  const digest = hash(staged);
  const metadata = {
    namespace,
    name: releaseNameOf(name, cluster.name),
    labels: { [SET_LABEL.set]: name, [SET_LABEL.cluster]: shortened(cluster.name, cluster.name) },
    annotations: {
      [SET_ANNOTATION.cluster]: cluster.name,
      [SET_ANNOTATION.clusterUid]: cluster.uid,
      [SET_ANNOTATION.digest]: digest,
      [SET_ANNOTATION.deletion]: deletionDigestOf(set.spec),
    },
  };
  return { ok: true, release: { metadata, spec }, digest };
}

/** `SET.CLUSTER`, with a hash wherever two pairs could otherwise get one name. */
export function releaseNameOf(set: string, cluster: string): string {
  return shortened(`${set}.${cluster}`, [set, cluster], set.includes('.'));
}

function shortened(name: string, identity: unknown, needsHash = false): string {
  if (name.length <= MAX_NAME && !needsHash) return name;
  return `${name.slice(0, MAX_NAME - 11).replace(/[-.]+$/, '')}-${hash(identity).slice(0, 10)}`;
}

/** The set and the cluster that a Release was made for. The labels alone prove nothing, since people copy them. */
export function setLinkOf({ metadata }: KubeObject): { set: string; cluster: string } | undefined {
  const [set, cluster] = [metadata.labels?.[SET_LABEL.set], metadata.annotations?.[SET_ANNOTATION.cluster]];
  return set && cluster && metadata.name === releaseNameOf(set, cluster) ? { set, cluster } : undefined;
}

/** A selected cluster as a member of its set's rollout. */
export function memberOf(
  { name, labels }: Cluster,
  rendered: { ok: true; digest: string } | { ok: false; message: string },
  release: Release | undefined,
): Member {
  const status = release ? statusOf(release) : ABSENT;
  const isUpdated = rendered.ok && !!release && !isHeld(release) && digestOf(release) === rendered.digest;
  return { ...status, name, labels, isUpdated, ...(!rendered.ok && { state: 'blocked', message: rendered.message }) };
}

export function digestOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[SET_ANNOTATION.digest];
}
