import type { PackagedChart } from '../harness/charts';

export type HelmProgram = 'helm3' | 'helm4';

/** The oracle's clusters refuse a Lease of this name, though not in a dry run. So an apply can fail halfway. */
export const REFUSED = 'refused';

export type Step = (
  | {
      do: 'install' | 'upgrade';
      chart: PackagedChart;
      values?: Record<string, unknown>;
      /** For the revision's Secret. */
      labels?: Record<string, string>;
    }
  | { do: 'rollback'; to: number }
  | { do: 'test' | 'uninstall' }
) & {
  /** The name of a Job, a Pod or a Deployment that fails if this step starts it. */
  fails?: string;
  /** The helm that takes this step on both clusters, so that it takes turns with the engine on one of them. */
  by?: HelmProgram;
};

/** The life of one release. */
export interface Scenario {
  steps: Step[];
  /** What the engine is compared with: Helm 4, or Helm 3 for a chart that only a client-side apply gets right. */
  reference?: HelmProgram;
  /** `web` by default. */
  release?: string;
  maxHistory?: number;
  /** In milliseconds, for each hook and each wait. */
  timeout?: number;
}
