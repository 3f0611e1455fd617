import { inline, type Key, type Offload } from '@belay/k8s';
import { areSmall, clearValuesOf, composeValues, secretsOf, type ValuesSource } from '@belay/values';
import { cleanLine } from '../messages/clean';
import { explainFailure, type HelmError } from '../messages/failure';
import type { MessageSources } from '../messages/known-text';
import { canHoldSecrets, clearScalars, sourcesOf } from '../messages/sources';
import { kustomizeInput, withCommonMetadata, withKustomized } from '../post-render/release';
import { flatten, packOutline } from './chart-files';
import type { RenderRequest } from './commands';
import { redirectReferences } from './schema-references';
import { binaryValues, encodeValues } from './values';

// What these cost depends on a tenant's chart and values, so the deployer runs them in a worker thread.

/** What went into a run. */
export type Run = Pick<RenderRequest, 'chart' | 'values' | 'postRenderers'> & { release: Key };

/** The characters of the values that a message may quote. They are few, because an operation keeps them while it waits. */
const MAX_QUOTABLE = 32 * 1024;

/** Where to work on these values. Small ones are not worth a thread, or the wait for one. */
export function offloadUnlessSmall(sources: readonly ValuesSource[], offload: Offload): Offload {
  return areSmall(sources) ? inline : offload;
}

/** The values as helm is given them. */
export function valuesFiles(sources: readonly ValuesSource[]): { file: Buffer; binary: [string, Buffer][] } {
  const values = composeValues(sources);
  return { file: Buffer.from(encodeValues(values)), binary: binaryValues(values) };
}

/** The values that the API server's answers may show: those that came from no Secret, the shortest first. */
export function quotableValues(sources: readonly ValuesSource[]): string[] {
  const scalars = [...new Set(clearScalars(clearValuesOf(sources), secretsOf(sources)))];
  let size = 0;
  return scalars.sort((a, b) => a.length - b.length).filter((text) => (size += text.length) <= MAX_QUOTABLE);
}

/** What storage may hold of a revision if other people read it: no value from a Secret, and no notes that show one. */
export function withoutSecrets(sources: readonly ValuesSource[], notes?: string): { config?: string; notes?: string } {
  const config = JSON.stringify(clearValuesOf(sources), function (this: Record<string, unknown>, key, value: unknown) {
    // A Buffer stands for a string that is not UTF-8.
    return Buffer.isBuffer(this[key]) ? this[key].toString() : value;
  });
  const showsSecret = secretsOf(sources).some((secret) => secret !== '' && notes?.includes(secret));
  return { config: config === '{}' ? undefined : config, notes: showsSecret ? undefined : notes };
}

export async function explainRun(stderr: string, run: Run): Promise<HelmError | undefined> {
  return explainFailure(stderr, await sourcesFor(run));
}

export async function cleanError(text: string, run: Run): Promise<string> {
  return cleanLine(text, await sourcesFor(run));
}

/** The sources against which a run's error is redacted, or undefined if no secret can have gone into the run. */
async function sourcesFor({ release, chart, values, postRenderers }: Run): Promise<MessageSources | undefined> {
  // Helm cannot render a chart that cannot be unpacked.
  const unpacked = await flatten(chart, () => true).catch(() => []);
  const files = new Map(unpacked.map(({ path, content }) => [path, content]));
  const inputs = { release, files, values: composeValues(values), secrets: secretsOf(values), clear: postRenderers };
  return canHoldSecrets(inputs) ? sourcesOf(inputs) : undefined;
}

export const helmTasks = {
  valuesFiles,
  quotableValues,
  withoutSecrets,
  explainRun,
  cleanError,
  packOutline,
  redirectReferences,
  kustomizeInput,
  withKustomized,
  withCommonMetadata,
};
