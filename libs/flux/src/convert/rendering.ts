// The fields that decide what is rendered.
import { isValues, type Values } from '@belay/values';
import * as z from 'zod';
import { compact, type Manifest } from './conversion';
import { contentOf, find, textAt } from './known';
import type { SpecReader } from './reader';

const mapsSchema = z.array(z.custom<Values>(isValues));

export function convertRendering(
  spec: SpecReader,
  { apiVersion, metadata }: Pick<Manifest, 'apiVersion' | 'metadata'>,
  known: readonly Values[],
): Values {
  const valuesFrom = spec.parse('valuesFrom', mapsSchema)?.map(withoutEmptyText);
  valuesFrom?.forEach((entry, index) => checkTargetPath(spec, entry, index, metadata.namespace, known));
  // The beta versions went before Flux took up Helm 4, which is the first to post-render hooks.
  const strategy =
    spec.oneOf('postRenderStrategy', 'nohooks', 'combined', 'separate') ??
    (apiVersion.includes('beta') ? 'nohooks' : 'combined');
  const [onInstall, onUpgrade] = ['install', 'upgrade'].map((action) => spec.flag(`${action}.disableSchemaValidation`));
  if (onInstall !== onUpgrade)
    spec.lose(
      `${onInstall ? 'install' : 'upgrade'}.disableSchemaValidation`,
      'skipSchemaValidation is for installs and upgrades alike, so neither is validated.',
    );
  return {
    skipSchemaValidation: onInstall || onUpgrade || undefined,
    flux: compact({ originLabels: true, targetPaths: valuesFrom?.some(({ targetPath }) => targetPath) || undefined }),
    postRenderHooks: strategy !== 'nohooks' || undefined,
    commonMetadata: spec.copy('commonMetadata'),
    postRenderers: spec
      .parse('postRenderers', mapsSchema)
      ?.filter((renderer) => Object.keys(renderer).length > 0)
      .map(withOneListOfPatches),
    valuesFrom,
    values: spec.copy('values'),
  };
}

function withoutEmptyText(entry: Values): Values {
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => value !== ''));
}

/** Helm takes a 64-bit integer only on its command line, where Belay puts no value. */
function checkTargetPath(
  spec: SpecReader,
  entry: Values,
  index: number,
  namespace: string | undefined,
  known: readonly Values[],
): void {
  const name = textAt(entry, 'name');
  if (!name || !entry.targetPath || entry.literal === true) return;
  const objects = find(known, { kind: entry.kind === 'Secret' ? 'Secret' : 'ConfigMap', name, namespace });
  const contents = objects.map((object) => contentOf(object, textAt(entry, 'valuesKey') ?? 'values.yaml') ?? '');
  if (contents.some((content) => /^[-+]?[1-9]\d{6,18}$/.test(content)))
    spec.lose(
      `valuesFrom[${index}].targetPath`,
      'The content is a number of seven digits or more, which templates get as text. It prints the same, but toYaml quotes it.',
    );
}

/** The beta versions had two more lists of patches, which kustomize applies before and after `patches`. */
function withOneListOfPatches(renderer: Values): Values {
  if (!isValues(renderer.kustomize)) return renderer;
  const { patchesStrategicMerge, patchesJson6902, ...kustomize } = renderer.kustomize;
  const [merges, patches, operations] = [patchesStrategicMerge, kustomize.patches, patchesJson6902].map(
    (list) => mapsSchema.safeParse(list ?? []).data,
  );
  if (!merges || !patches || !operations) return renderer;
  const all = [
    ...merges.map((patch) => ({ patch: toJson(patch) })),
    ...patches,
    ...operations.map(({ patch, ...rest }) => ({ ...rest, patch: toJson(patch) })),
  ];
  return { ...renderer, kustomize: all.length > patches.length ? { ...kustomize, patches: all } : kustomize };
}

/** A file's 64-bit integers are BigInts, which JSON.stringify refuses. */
function toJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(toJson).join(', ')}]`;
  if (!isValues(value)) return typeof value === 'bigint' ? String(value) : JSON.stringify(value ?? null);
  return `{${Object.entries(value)
    .map(([key, child]) => `${JSON.stringify(key)}: ${toJson(child)}`)
    .join(', ')}}`;
}
