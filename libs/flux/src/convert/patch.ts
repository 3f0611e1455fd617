// A kustomize patch of a HelmRelease is converted by what it does: its base is converted with and without it, and the
// difference is the new patch.
import { isDeepStrictEqual } from 'node:util';
import { isValues, mergeValues, readDocuments, ValuesError, type Values } from '@belay/values';
import { SOURCE_API } from '../chart-source';
import { compact, unknownField, type Conversion, type Loss, type Manifest } from './conversion';
import { convertHelmRelease } from './convert';
import { textAt } from './known';
import { valueAt } from './reader';

/** These are converted alike whatever the base has. */
const INDEPENDENT = `values valuesFrom postRenderers commonMetadata dependsOn driftDetection interval timeout suspend
  maxHistory releaseName serviceAccountName kubeConfig`.split(/\s+/);

const UNKNOWN_BASE = {
  chart: { spec: { chart: 'base', sourceRef: { kind: 'HelmRepository', name: 'base' } } },
};
const UNKNOWN_REPOSITORY = {
  apiVersion: SOURCE_API,
  kind: 'HelmRepository',
  metadata: { name: 'base' },
  spec: { url: 'https://base.invalid' },
};

/** Whether a HelmRelease says where its chart is, as one that is only a patch seldom does. */
export function namesChart(helmRelease: Values): boolean {
  const has = (path: string): boolean => textAt(helmRelease, `spec.${path}`) !== undefined;
  return (
    (has('chartRef.kind') && has('chartRef.name')) || (has('chart.spec.chart') && has('chart.spec.sourceRef.name'))
  );
}

/** Whether a patch sets something for which its base needs a HelmChart. */
export function needsHelmChart(patch: Values): boolean {
  const paths = ['metadata', 'spec.sourceRef', 'spec.valuesFiles', 'spec.valuesFile', 'spec.verify'];
  return paths.some((path) => valueAt(patch, `spec.chart.${path}`) !== undefined);
}

/** The strategic merge patches of HelmReleases that a kustomization holds as text, also inside a patch of another. */
export function inlinePatchesIn(value: unknown): { patch: Values; target: unknown }[] {
  if (Array.isArray(value)) return value.flatMap(inlinePatchesIn);
  if (!isValues(value) || value.kind === 'HelmRelease') return [];
  if (typeof value.patch !== 'string') return Object.values(value).flatMap(inlinePatchesIn);
  try {
    return readDocuments(value.patch).flatMap((patch) =>
      isValues(patch) && patch.kind === 'HelmRelease' ? { patch, target: value.target } : inlinePatchesIn(patch),
    );
  } catch (error) {
    if (error instanceof ValuesError) return [];
    throw error;
  }
}

/** The patches, of the Release and of its HelmChart, that do what this one does to `base`, if that is known. */
export function convertPatch(patch: Values, base: Values | undefined, known: readonly Values[]): Conversion {
  const { apiVersion, kind, metadata, spec: given, ...directives } = patch;
  const spec = isValues(given) ? given : {};
  const assumed = { apiVersion, kind, metadata, spec: spec.chartRef ? { chartRef: {} } : UNKNOWN_BASE };
  const under = base ?? assumed;
  const convert = (fields: unknown): Conversion =>
    convertHelmRelease({ ...under, spec: fields }, base ? known : [UNKNOWN_REPOSITORY]);
  const baseSpec = isValues(under.spec) ? under.spec : {};
  const [before, after] = [convert(baseSpec), convert(mergeValues(baseSpec, spec))];
  // A patch that repeats its base may undo another patch, so what it sets is also compared with its absence.
  const without = convert(withoutSettings(baseSpec, spec));
  const patchOf = (pick: (conversion: Conversion) => Values | undefined): Values | undefined =>
    compact(mergeValues(difference(pick(without), pick(after), false), difference(pick(before), pick(after), true)));

  const losses = after.losses.filter(({ field }) => !before.losses.some((loss) => loss.field === field));
  const lose = (field: string, message: string): void => void losses.push({ type: 'Unsupported', field, message });
  for (const key of Object.keys(directives)) if (key !== '$patch') losses.push(unknownField(key));
  if (!base) losses.push(...Object.keys(spec).flatMap((key) => (INDEPENDENT.includes(key) ? [] : lacksBase(key))));

  const [[earlier], [helmChart]] = [before.sources, after.sources];
  const isSameObject = (one?: Manifest, other?: Manifest): boolean =>
    one?.metadata.name === other?.metadata.name && one?.metadata.namespace === other?.metadata.namespace;
  const isNew = helmChart !== undefined && !isSameObject(earlier, helmChart);
  if (isNew)
    lose('spec.chart', 'It needs a new HelmChart, which a patch cannot add. Move that to a file in resources.');
  const { $patch } = directives;
  const ofChart = helmChart && patchOf(({ sources }) => sources[0]?.spec);
  const hasNewMetadata = !isDeepStrictEqual(earlier?.metadata, helmChart?.metadata);
  const patchesChart = helmChart && (ofChart || hasNewMetadata || $patch === 'delete');
  const ofRelease = { ...patchOf(({ release }) => release.spec), ...('values' in spec && { values: spec.values }) };
  const directive = compact({ $patch });
  return {
    release: { ...after.release, metadata: metadata as Manifest['metadata'], spec: ofRelease, ...directive },
    sources: patchesChart ? [isNew ? helmChart : { ...helmChart, spec: ofChart ?? {}, ...directive }] : [],
    losses,
    notes: after.notes.filter(({ type }) => !before.notes.some((note) => note.type === type)),
  };
}

function lacksBase(key: string): Loss {
  const message =
    'This is a patch, and its base is in none of the files, so a base with the defaults was assumed. Give both with -f.';
  return { type: 'Unsupported', field: `spec.${key}`, message };
}

/** The base without what the patch sets. The fields that name the chart stay, since all else depends on them. */
function withoutSettings(base: Values, patch: Values): Values {
  const entries = Object.entries(base).flatMap(([key, value]): [string, unknown][] => {
    if (!Object.hasOwn(patch, key) || key === 'sourceRef' || (key === 'chart' && !isValues(value)))
      return [[key, value]];
    const over = patch[key];
    return isValues(value) && isValues(over) ? [[key, withoutSettings(value, over)]] : [];
  });
  return Object.fromEntries(entries);
}

/** A merge patch from one to the other, which `removes` fields with a null or leaves them. */
function difference(from: Values = {}, to: Values = {}, removes: boolean): Values {
  const entries = Object.keys({ ...to, ...from }).flatMap((key): [string, unknown][] => {
    const [was, is] = [from[key], to[key]];
    if (isDeepStrictEqual(was, is)) return [];
    if (is === undefined) return removes ? [[key, null]] : [];
    if (!isValues(was) || !isValues(is)) return [[key, is]];
    const inner = compact(difference(was, is, removes));
    return inner ? [[key, inner]] : [];
  });
  return Object.fromEntries(entries);
}
