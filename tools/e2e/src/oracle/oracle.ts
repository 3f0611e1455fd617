import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Helm } from '@belay/helm';
import { silentLog, type Key } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { createNamespace } from '@belay/sandbox';
import { startCluster, type TestCluster } from '../harness/cluster';
import { eventually } from '../harness/eventually';
import { allowanceFor, fieldsThatDiffer, type Allowance, type StepResult } from './allowed';
import { compare, describeDifference } from './compare';
import { refuseMidway } from '../harness/refused';
import { type HelmProgram, type Scenario, type Step } from './scenario';
import { Side } from './side';

export interface Report {
  /** The differences that nothing allows. Each is listed once, at the first step that has it. */
  differences: string[];
  allowed: Set<Allowance>;
  results: StepResult[];
}

export interface RunOptions {
  /** Asks helm which fields of the charts are random, and lets those differ. */
  findRandom?: boolean;
  /** Changes a step on the engine's side alone, to show that the comparison notices. */
  tamper?: (step: Step) => Step;
}

/** Runs scenarios through the real helm on one cluster and through the engine on another, and compares each step. */
export class Oracle {
  private releases = 0;

  private constructor(
    readonly dir: string,
    readonly clusters: Record<'helm' | 'engine', TestCluster>,
    readonly renderers: Record<HelmProgram, Helm>,
  ) {}

  static async start(): Promise<Oracle> {
    const dir = mkdtempSync(join(tmpdir(), 'belay-oracle-'));
    const programs = await ensurePrograms(['helm3', 'helm4']);
    const open = (binary: string): Promise<Helm> => Helm.open({ binary, log: silentLog });
    const [helm, engine] = await Promise.all([startSide(join(dir, 'helm')), startSide(join(dir, 'engine'))]);
    return new Oracle(dir, { helm, engine }, { helm3: await open(programs.helm3), helm4: await open(programs.helm4) });
  }

  /** Scenarios can run at once, unless their charts share objects outside the release's namespace. */
  async run(scenario: Scenario, { findRandom = false, tamper = (step) => step }: RunOptions = {}): Promise<Report> {
    const { steps, reference = 'helm4', release: name = 'web', timeout = 120_000, maxHistory = 10 } = scenario;
    const release = { namespace: `oracle-${++this.releases}`, name };
    const open = async (cluster: TestCluster): Promise<Side> => {
      await createNamespace(cluster.client, release.namespace);
      return new Side(cluster, this.renderers[reference], release, { timeout, maxHistory });
    };
    const sides = await Promise.all([open(this.clusters.helm), open(this.clusters.engine)]);
    const report: Report = { differences: [], allowed: new Set(), results: [] };
    const random = new Set<string>();
    try {
      for (const [index, step] of steps.entries()) {
        const [helm, engine] = await Promise.all([
          sides[0].take(step, step.by ?? reference),
          sides[1].take(tamper(step), step.by ?? 'engine'),
        ]);
        for (const field of findRandom ? await this.randomFields(step, release) : []) random.add(field);
        const previous = report.results.at(-1);
        const hasHelm3 = (step.by ?? reference) === 'helm3' || (previous?.hasHelm3 ?? false);
        const result = { release, step, helm, engine, previous, hasHelm3, random };
        report.results.push(result);
        for (const difference of compare(helm, engine)) {
          // Helm 3 stores and writes in other ways than Helm 4, so it is asked only what comes of a chart.
          if (reference === 'helm3' && !['outcome', 'objects'].includes(difference.part)) continue;
          const allowance = allowanceFor(difference, result);
          const text = describeDifference(difference);
          if (allowance) report.allowed.add(allowance);
          else if (!report.differences.some((earlier) => earlier.endsWith(text)))
            report.differences.push(`step ${index + 1}, ${step.do}: ${text}`);
        }
        // The later steps were written for one outcome.
        if ((helm.error === undefined) !== (engine.error === undefined)) break;
      }
    } finally {
      await Promise.all(sides.map((side) => side.cleanUp()));
    }
    return report;
  }

  async stop(): Promise<void> {
    await Promise.all(Object.values(this.clusters).map((cluster) => cluster.stop()));
    rmSync(this.dir, { recursive: true, force: true });
  }

  private async randomFields(step: Step, release: Required<Key>): Promise<string[]> {
    if (!('chart' in step)) return [];
    const { helm: cluster } = this.clusters;
    const args = ['template', release.name, cluster.chartFile(step.chart), `-n=${release.namespace}`, '--values=-'];
    const render = async (): Promise<string> =>
      (await cluster.run('helm4', args, { input: JSON.stringify(step.values ?? {}) }).catch(() => ({ stdout: '' })))
        .stdout;
    return fieldsThatDiffer(await render(), await render(), release);
  }
}

async function startSide(dir: string): Promise<TestCluster> {
  // With this flag a chart's webhook fails at once for lack of endpoints, and no Service's address is ever dialled.
  const cluster = await startCluster({ dir, helm: 4, flags: ['--enable-aggregator-routing'] });
  const apiGroup = 'rbac.authorization.k8s.io';
  await cluster.apply({
    apiVersion: `${apiGroup}/v1`,
    kind: 'ClusterRoleBinding',
    metadata: { name: 'oracle' },
    roleRef: { apiGroup, kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ apiGroup, kind: 'Group', name: 'system:authenticated' }],
  });
  await eventually(() => cluster.client.as('anyone').can({ verb: '*', group: '*', resource: '*' }));
  await refuseMidway(cluster);
  return cluster;
}
