import { randomUUID } from 'node:crypto';
import type { EngineResult, Rollout, Uninstalled } from '@belay/engine';
import type { Helm } from '@belay/helm';
import { Namespaces, type Key } from '@belay/k8s';
import { EngineDriver } from '../engine/driver';
import type { PackagedChart } from '../harness/charts';
import type { TestCluster } from '../harness/cluster';
import { eventually } from '../harness/eventually';
import type { HelmProgram, Scenario, Step } from './scenario';
import { Observer, type Snapshot } from './snapshot';

const IN_CRDS = /^---\n# Source: (?:[^/\n]+\/(?:charts\/[^/\n]+\/)*)?crds\//;

/** One release on one of the oracle's two clusters. It acts as a user of its own, by which its writes are told apart. */
export class Side {
  private readonly user: string;
  private readonly observer: Observer;
  private readonly driver: EngineDriver;
  private seen = 0;

  constructor(
    private readonly cluster: TestCluster,
    renderer: Helm,
    private readonly release: Required<Key>,
    private readonly options: Required<Pick<Scenario, 'timeout' | 'maxHistory'>>,
  ) {
    const { client, kubeconfigText: kubeconfig } = cluster;
    this.user = release.namespace;
    this.observer = new Observer(client, release);
    this.driver = new EngineDriver(
      renderer,
      { release, kubeconfig },
      { client: client.as(this.user), storage: client },
    );
  }

  async take(step: Step, actor: HelmProgram | 'engine'): Promise<Snapshot> {
    const rule = this.cluster.workloads.fail({ namespace: this.release.namespace, name: step.fails ?? '' });
    const error = await (actor === 'engine' ? this.runEngine(step) : this.runHelm(step, actor));
    // What has failed stays failed, so that the next step does not race its recovery.
    rule.fail();
    await this.flushAuditLog();
    const writes = this.cluster.plane.writes().filter(({ impersonated }) => impersonated === this.user);
    const snapshot = await this.observer.snapshot(writes.slice(this.seen), step.do === 'uninstall');
    this.seen = writes.length;
    return { ...snapshot, error };
  }

  /** Deletes what the release has left outside namespaces, such as CRDs and webhooks, which the next one would meet. */
  async cleanUp(): Promise<void> {
    const { client } = this.cluster;
    for (const ref of this.observer.refs.filter(({ namespace }) => !namespace).reverse()) {
      const kind = await client.discover(ref.apiVersion, ref.kind);
      if (!kind || ref.kind === 'Namespace') continue;
      await client.delete(kind, ref);
      await eventually(async () => !(await client.get(kind, ref)));
    }
  }

  private async runEngine(step: Step): Promise<string | undefined> {
    const { driver, options } = this;
    const result: EngineResult<Partial<Rollout & Uninstalled>> = await ('chart' in step
      ? driver.deploy(step.chart.archive, { ...options, values: step.values ?? {}, labels: step.labels })
      : step.do === 'rollback'
        ? driver.rollBack(step.to, options)
        : driver[step.do](options));
    if (!result.ok) return result.message;
    // Helm too removes the release when a post-delete hook fails, and only then reports the failure.
    return result.hookFailure?.message;
  }

  private async runHelm(step: Step, program: HelmProgram): Promise<string | undefined> {
    const { namespace, name } = this.release;
    const common = [`--namespace=${namespace}`, `--kube-as-user=${this.user}`, `--timeout=${this.options.timeout}ms`];
    const args = [step.do, name, ...this.argumentsOf(step, program), ...common, '--qps=100'];
    const input = JSON.stringify(('chart' in step && step.values) || {});
    if (step.do === 'upgrade') await this.upgradeCrds(step.chart, input);
    return this.cluster.run(program, args, { input }).then(
      () => undefined,
      (error: { stderr?: string }) => error.stderr?.trim().split('\n').at(-1) ?? 'helm did not start',
    );
  }

  /** Helm leaves the CRDs of `crds/` as they are, so charts tell their users to apply them before an upgrade. */
  private async upgradeCrds(chart: PackagedChart, values: string): Promise<void> {
    const { cluster, release, user } = this;
    const args = ['template', release.name, cluster.chartFile(chart), '--include-crds', '--values=-'];
    // If the chart cannot be rendered, the upgrade itself will say so.
    const { stdout } = await cluster.run('helm4', args, { input: values }).catch(() => ({ stdout: '' }));
    const files = stdout.split(/^(?=---\n# Source: )/m).filter((file) => IN_CRDS.test(file));
    if (files.length === 0) return;
    const flags = ['--server-side', '--force-conflicts', '--field-manager=helm', `--as=${user}`, '--validate=false'];
    await cluster.run('kubectl', ['apply', ...flags, '--filename=-'], { input: files.join('') });
  }

  private argumentsOf(step: Step, program: HelmProgram): string[] {
    const rollout = [
      '--wait',
      '--wait-for-jobs',
      ...(program === 'helm4' ? ['--server-side=true', '--force-conflicts'] : []),
    ];
    const history = `--history-max=${this.options.maxHistory}`;
    if (step.do === 'rollback') return [String(step.to), ...rollout, history];
    if (!('chart' in step)) return [];
    return [
      this.cluster.chartFile(step.chart),
      '--values=-',
      ...Object.entries(step.labels ?? {}).map((label) => `--labels=${label.join('=')}`),
      ...rollout,
      ...(step.do === 'install' ? ['--replace'] : ['--reset-values', history]),
    ];
  }

  /** A request is recorded just after its reply, so this waits for the record of one that was sent later. */
  private async flushAuditLog(): Promise<void> {
    const { client, plane } = this.cluster;
    const name = randomUUID();
    await client.delete(Namespaces, { name });
    await eventually(() => plane.writes().some((write) => write.name === name));
  }
}
