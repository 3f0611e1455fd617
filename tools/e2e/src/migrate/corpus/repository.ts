// Reads the HelmReleases of a GitOps repository as Flux would get them, without building its kustomizations.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inlinePatchesIn, isHelmRelease, type ObjectInFile } from '@belay/flux';
import { isValues, mergeValues, readDocuments, ValuesError, type Values } from '@belay/values';

export interface Repository {
  objects: ObjectInFile[];
  /** The files with a HelmRelease that cannot be read. */
  unreadable: string[];
  /** How many patches for every HelmRelease were applied. */
  generalPatches: number;
}

const HELM_RELEASE = /^kind: *["']?HelmRelease\b/m;

export function readRepository(folder: string): Repository {
  const paths = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && /\.ya?ml$/.test(entry.name))
    .map((entry) => join(entry.parentPath, entry.name));
  const [objects, unreadable]: [ObjectInFile[], string[]] = [[], []];
  for (const path of paths.sort()) {
    const file = readFileSync(path, 'utf8');
    if (!/HelmRelease|HelmRepository/.test(file) && !/kustomization\.ya?ml$/.test(path)) continue;
    const text = path.includes('/templates/') ? withoutActions(file) : file;
    for (const document of withVariables(text).split(/^---.*/m)) {
      const object = read(document);
      if (object) objects.push({ path, object });
      else if (HELM_RELEASE.test(document)) unreadable.push(path);
    }
  }
  const patches = [
    ...new Set(objects.flatMap(({ object }) => generalPatchesIn(object)).map((each) => JSON.stringify(each))),
  ];
  const patched = (object: Values): Values =>
    patches.reduce((result, spec) => mergeValues(result, { spec: JSON.parse(spec) as Values }), object);
  return {
    objects: objects.map(({ path, object }) => ({ path, object: isHelmRelease(object) ? patched(object) : object })),
    unreadable,
    generalPatches: patches.length,
  };
}

function read(document: string): Values | undefined {
  try {
    return readDocuments(document).find(isValues);
  } catch (error) {
    if (error instanceof ValuesError) return undefined;
    throw error;
  }
}

/** A variable gets its default, or else a word that fits where it stands. */
function withVariables(text: string): string {
  return text.replace(/\$\{\w+(?::?[=-]([^}]+))?[^}]*\}/g, (_, fallback?: string) => fallback ?? 'x');
}

/** Every branch of a Helm template is taken, and each action gives a word. The values, which are only copied, go. */
function withoutActions(template: string): string {
  return (
    template
      // What precedes the first object defines templates for its values.
      .replace(/^[^]*?(?=(?<=^|\n)apiVersion:)/, '')
      .replace(/\{\{-? *\/\*[^]*?\*\/ *-?\}\}/g, '')
      .replace(/^ *\{\{[^]*?\}\} *$/gm, '')
      .replace(/^( *(?:timeout|interval|retryInterval): *)["']?\{\{.*/gm, '$11m')
      .replace(/\{\{.*?\}\}/g, 'x')
      .replace(/^ {2}values:.*\n(?: {3}.*\n| *\n)*/gm, '')
  );
}

/** The specs of the inline patches whose target is every HelmRelease. */
function generalPatchesIn(object: Values): unknown[] {
  return inlinePatchesIn(object).flatMap(({ patch, target }) =>
    isValues(target) && !target.name ? [patch.spec ?? {}] : [],
  );
}
