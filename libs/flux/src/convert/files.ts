import { dirname, resolve, sep } from 'node:path';
import { isValues, type Values } from '@belay/values';
import type { Conversion } from './conversion';
import { convertHelmRelease, isHelmRelease } from './convert';
import { textAt } from './known';
import { convertPatch, namesChart, needsHelmChart } from './patch';

export interface ObjectInFile {
  path: string;
  object: Values;
}

export interface FileConversion extends Conversion {
  /** The HelmRelease is a kustomize patch, and so are the Release and the sources. */
  isPatch: boolean;
}

/** Converts the HelmReleases among the objects of a Git repository. The others are their sources and kustomizations. */
export function convertInFiles(objects: readonly ObjectInFile[]): Map<Values, FileConversion> {
  const roles = rolesOf(objects);
  const helmReleases = objects.filter(({ object }) => isHelmRelease(object));
  const isPatch = ({ path, object }: ObjectInFile): boolean =>
    (roles.get(resolve(path)) ?? (namesChart(object) ? 'resource' : 'patch')) === 'patch';
  const wholes = helmReleases.filter((each) => !isPatch(each));
  const bases = new Map(helmReleases.filter(isPatch).map((patch) => [patch, baseOf(patch, wholes)]));

  const all = objects.map(({ object }) => object);
  const withoutRepositories = all.filter(({ kind }) => kind !== 'HelmRepository');
  // A patch can change a HelmChart but not add one, so a base gets one if any of its patches needs it.
  const withHelmChart = new Set([...bases].flatMap(([patch, base]) => (needsHelmChart(patch.object) ? [base] : [])));
  const knownTo = (whole: ObjectInFile | undefined): Values[] => (withHelmChart.has(whole) ? withoutRepositories : all);

  return new Map(
    helmReleases.map((each) => {
      const base = bases.get(each);
      const conversion = bases.has(each)
        ? convertPatch(each.object, base?.object, knownTo(base))
        : convertHelmRelease(each.object, knownTo(each));
      return [each.object, { ...conversion, isPatch: bases.has(each) }];
    }),
  );
}

/** What the kustomizations use each file as. */
function rolesOf(objects: readonly ObjectInFile[]): Map<string, 'resource' | 'patch'> {
  const kustomizations = objects.filter(({ path }) => /(?:^|[\\/])kustomization\.ya?ml$/i.test(path));
  const listed = (field: string): string[] =>
    kustomizations.flatMap(({ path, object }) => {
      const entries: unknown[] = Array.isArray(object[field]) ? object[field] : [];
      const names = entries.map((entry) => (isValues(entry) ? entry.path : entry));
      return names.flatMap((name) => (typeof name === 'string' ? resolve(dirname(path), name) : []));
    });
  return new Map<string, 'resource' | 'patch'>([
    ...[...listed('patches'), ...listed('patchesStrategicMerge')].map((file) => [file, 'patch'] as const),
    ...listed('resources').map((file) => [file, 'resource'] as const),
  ]);
}

/** Of the HelmReleases of its name, the one whose file is nearest. */
function baseOf(patch: ObjectInFile, wholes: readonly ObjectInFile[]): ObjectInFile | undefined {
  const [name, namespace] = ['name', 'namespace'].map((key) => textAt(patch.object, `metadata.${key}`));
  const steps = resolve(patch.path).split(sep);
  const nearness = ({ path }: ObjectInFile): number =>
    [...resolve(path).split(sep), undefined].findIndex((step, index) => step === undefined || step !== steps[index]);
  const named = wholes.filter(({ object }) => textAt(object, 'metadata.name') === name);
  const isInNamespace = ({ object }: ObjectInFile): number =>
    Number(textAt(object, 'metadata.namespace') === namespace);
  return named.sort((a, b) => nearness(b) - nearness(a) || isInNamespace(b) - isInNamespace(a))[0];
}
