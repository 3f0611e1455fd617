import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { writeChart } from '../chart';

export interface ValuesFile {
  /** What the user calls it. */
  name: string;
  text: string;
}

export interface Rendering {
  helm: string;
  namespace: string;
  /** Lowest precedence first. */
  values: ValuesFile[];
  /** Such as `--set=a=b`. They override `values`. */
  flags: string[];
  signal: AbortSignal;
}

/** What `helm template` makes of Belay's chart. helm sees no kubeconfig, and none of the user's plugins. */
export function renderChart({ helm, namespace, values, flags, signal }: Rendering): Promise<string> {
  return withChart(async (chart, dir) => {
    // Copies, because helm cannot open a shell's <(...), and splits a path at commas.
    const files = values.map((file, index) => ({ ...file, path: join(dir, `values-${index}.yaml`) }));
    for (const { path, text } of files) await writeFile(path, text);
    const valuesFlags = files.map(({ path }) => `--values="${path.replaceAll('"', '""')}"`);
    const result = await execa(
      helm,
      ['template', 'belay', chart, `--namespace=${namespace}`, ...valuesFlags, ...flags],
      {
        extendEnv: false,
        env: { PATH: process.env.PATH, HOME: dir, KUBECONFIG: '/dev/null' },
        stdin: 'ignore',
        cancelSignal: signal,
        reject: false,
      },
    );
    if (!result.failed) return `${result.stdout.trimEnd()}\n`;
    if (result.code) throw new Error(`Cannot run ${helm} (${result.code}). Set BELAY_HELM to Helm 3.17 or later.`);
    const said = files.reduce((text, { path, name }) => text.replaceAll(path, () => name), result.stderr);
    throw new Error(
      withoutNoise(said) || `${helm} ended with ${result.exitCode ?? result.signal}, and gave no reason.`,
    );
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

/** The user did not run helm, and has no templates to look into. */
function withoutNoise(stderr: string): string {
  return stderr
    .replace(/^(WARNING:|Use --debug flag).*$/gm, '')
    .replace(/^Error: (execution error at \(.*?\): )?/m, '')
    .replace(/values don't meet the specifications of the schema.*\nbelay:/, 'These values do not fit the chart:')
    .trim();
}
