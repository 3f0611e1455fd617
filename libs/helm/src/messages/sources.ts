import type { Key } from '@belay/k8s';
import type { MessageSources } from './known-text';

/** The files whose text can end up in a manifest or an error, in a chart and its subcharts. */
const SOURCE_FILE = /(?:^|\/)(?:templates\/.*|(?:Chart|requirements|values)\.yaml|values\.schema\.json)$/;

/** The template functions that read the cluster, or make a password or a key. */
const MAKES_SECRETS =
  /\b(?:lookup|rand(?:Alpha|AlphaNum|Ascii|Numeric|Bytes|Int)|uuidv4|gen(?:PrivateKey|CA|SelfSignedCert|SignedCert)\w*)\b/;

export interface RunInputs {
  release: Key;
  /** The files of the chart, by path. */
  files: ReadonlyMap<string, Buffer>;
  values?: unknown;
  /** Those of `values` that came from Secrets. */
  secrets?: readonly string[];
  /** Whatever else is no secret, such as post-renderers and the names of objects. */
  clear?: unknown;
}

export function sourcesOf({ release, files, values, secrets = [], clear }: RunInputs): MessageSources {
  // The chart's name is no secret, since the Release's status shows it.
  const chartName = /^name: *["']?([\w.-]+)/m.exec(files.get('Chart.yaml')?.toString() ?? '')?.[1];
  const others = textsIn([clear, release.name, release.namespace, chartName]);
  const texts = [...files].filter(([path]) => SOURCE_FILE.test(path));
  return {
    files: new Map(texts.map(([path, content]) => [path, withoutComments(path, content.toString())])),
    clear: textsIn(values).keys.concat(clearScalars(values, secrets), others.keys, others.scalars),
    secrets,
  };
}

/** The strings and numbers of the values, but for those that came from Secrets. */
export function clearScalars(values: unknown, secrets: readonly string[]): string[] {
  const secret = new Set(secrets);
  return textsIn(values).scalars.filter((text) => !secret.has(text.replace(/^-(?=\d)/, '')) && !secret.has(text));
}

/** Whether rendering can bring a secret into an error at all. A chart can run a value or any file through `tpl`. */
export function canHoldSecrets({ files, values, secrets = [] }: RunInputs): boolean {
  const texts = [...[...files.values()].map((content) => content.toString('latin1')), ...textsIn(values).scalars];
  return secrets.length > 0 || texts.some((text) => text.includes('{{') && MAKES_SECRETS.test(text));
}

/** Collects the keys and scalars of values. It uses no recursion, because values can nest arbitrarily deep. */
export function textsIn(values: unknown): { keys: string[]; scalars: string[] } {
  const keys: string[] = [];
  const scalars: string[] = [];
  const queue = [values];
  for (const value of queue) {
    if (typeof value === 'string' || typeof value === 'number') scalars.push(String(value));
    if (typeof value !== 'object' || value === null || Buffer.isBuffer(value)) continue;
    for (const [key, child] of Object.entries(value)) {
      if (!Array.isArray(value)) keys.push(key);
      queue.push(child);
    }
  }
  return { keys, scalars };
}

/** The comments of a values file are never rendered, and their examples are the passwords that people choose. */
function withoutComments(path: string, text: string): string {
  return /(?:^|\/)values\.yaml$/.test(path) ? text.replace(/^[ \t]*#.*/gm, '') : text;
}
