import { execa } from 'execa';

export interface BelayChart {
  /** The folder of Belay's chart, as `deploy/chart`. */
  chartDir: string;
  /** The helm that renders the chart. `home` is the environment that keeps it away from the user's own files. */
  helm: string;
  home?: Record<string, string>;
  namespace: string;
}

interface TemplateOptions {
  flags: string[];
  /** For `--values=-`. */
  input?: string;
  signal?: AbortSignal;
}

/** Runs `helm template` on Belay's own chart, with no kubeconfig and no plugins. Rejects with helm's reason. */
export async function templateChart(
  chart: BelayChart,
  { flags, input = '', signal }: TemplateOptions,
): Promise<string> {
  const { chartDir, helm, home, namespace } = chart;
  const run = await execa(helm, ['template', 'belay', chartDir, `--namespace=${namespace}`, ...flags], {
    input,
    env: { PATH: process.env.PATH, ...home, KUBECONFIG: '/dev/null' },
    extendEnv: false,
    reject: false,
    cancelSignal: signal,
  });
  signal?.throwIfAborted();
  if (!run.failed) return run.stdout;
  if (run.code) throw new Error(`Cannot run ${helm} (${run.code}). Set BELAY_HELM to Helm 3.17 or later.`);
  const reason = run.stderr.replace(/^(WARNING:|Use --debug flag).*$/gm, '').trim();
  throw new Error(reason || `${helm} ended with ${run.exitCode ?? run.signal}, and gave no reason.`);
}
