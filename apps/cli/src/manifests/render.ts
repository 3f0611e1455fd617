import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { templateChart } from '@belay/helm';
import { messageOf } from '@belay/k8s';
import { writeChart } from '../chart';

export interface ValuesFile {
  /** The path that the user gave, for error messages. */
  name: string;
  text: string;
}

export interface ManifestOptions {
  helm: string;
  namespace: string;
  /** Lowest precedence first. */
  values: ValuesFile[];
  /** Such as `--set=a=b`. They override `values`. */
  flags: string[];
  signal: AbortSignal;
}

/** What `helm template` makes of Belay's chart. Its errors name the user's files, not the copies. */
export function renderChart({ helm, namespace, values, flags, signal }: ManifestOptions): Promise<string> {
  return withChart(async (chartDir, dir) => {
    // Helm gets copies of the files, because it cannot open a shell's <(...) and splits a path at commas.
    const files = values.map((file, index) => ({ ...file, path: join(dir, `values-${index}.yaml`) }));
    for (const { path, text } of files) await writeFile(path, text);
    const valuesFlags = files.map(({ path }) => `--values="${path.replaceAll('"', '""')}"`);
    const chart = { chartDir, helm, home: { HOME: dir }, namespace };
    try {
      return `${(await templateChart(chart, { flags: [...valuesFlags, ...flags], signal })).trimEnd()}\n`;
    } catch (error) {
      const message = files.reduce((text, { path, name }) => text.replaceAll(path, () => name), messageOf(error));
      throw new Error(withoutNoise(message), { cause: error });
    }
  });
}

export async function withChart<T>(work: (chart: string, dir: string) => Promise<T>): Promise<T> {
  const dir = await mkdtemp(resolve(tmpdir(), 'belay-manifests-'));
  try {
    return await work(writeChart(dir), dir);
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** Removes helm's references to templates and schemas, which the user of `belay manifests` cannot look into. */
function withoutNoise(reason: string): string {
  return reason
    .replace(/^Error: (execution error at \(.*?\): )?/m, '')
    .replace(/values don't meet the specifications of the schema.*\nbelay:/, 'These values do not fit the chart:')
    .trim();
}
