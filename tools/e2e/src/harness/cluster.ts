import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection, type AnyObject, type Kind, type KubeObject, type ObjectRef } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { createNamespace, makeTenant, privateHome, startWorkloads } from '@belay/sandbox';
import { execa, type ResultPromise } from 'execa';
import { startAuditedControlPlane, type AuditedControlPlane } from './audit';
import { packageChart, readChartFolder, type PackagedChart, type TestChartOptions } from './charts';
import { eventually } from './eventually';
import { WorkloadRules } from './workload-rules';

const RBAC = 'rbac.authorization.k8s.io';

export type HelmVersion = 3 | 4;

export interface TestManifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; [field: string]: unknown };
  [field: string]: unknown;
}

/** A control plane whose workloads are marked ready, and what an administrator does with it. */
export interface TestCluster {
  plane: AuditedControlPlane;
  workloads: WorkloadRules;
  client: Client;
  /** The administrator's kubeconfig as text, as for a Release's `kubeConfig` Secret. */
  kubeconfigText: string;

  /** Each resolves with standard output, and rejects with standard error in the message. */
  kubectl(...args: string[]): Promise<string>;
  helm(...args: string[]): Promise<string>;
  helm3(...args: string[]): Promise<string>;
  helm4(...args: string[]): Promise<string>;
  /** Starts one of those programs, so that a test can give it input, kill it, or lead it through a proxy. */
  run(program: 'kubectl' | 'helm3' | 'helm4', args: string[], options?: ProgramOptions): ProgramRun;

  /** Makes a new namespace. In a tenant's, the `default` ServiceAccount is admin. */
  namespace(options?: { tenant?: boolean }): Promise<string>;
  /** Binds a ServiceAccount, by default `default`, to `cluster-admin`, and waits until that is in effect. */
  bindClusterAdmin(namespace: string, name?: string): Promise<void>;
  /** Server-side apply. */
  apply(manifest: TestManifest, options?: { fieldManager?: string }): Promise<KubeObject>;
  /** The whole live object, if it exists. */
  get(ref: ObjectRef): Promise<KubeObject | undefined>;

  /** The chart that `helm create` makes. */
  scaffoldChart(options?: TestChartOptions & { helm?: HelmVersion }): Promise<PackagedChart>;
  /** Writes a chart to a file that helm can be given. */
  chartFile(chart: PackagedChart): string;
  /** Stores a chart in a ConfigMap, and returns the `spec.chart` that names it. */
  chartInConfigMap(chart: PackagedChart, namespace: string): Promise<{ configMapRef: { name: string; key: string } }>;

  stop(): Promise<void>;
}

interface ProgramOptions {
  input?: string;
  kubeconfig?: string;
  env?: Record<string, string>;
}

type ProgramRun = ResultPromise<{ encoding: 'utf8' }>;

/** `helm` is the version that `helm()` runs. */
export async function startCluster(options: {
  dir: string;
  helm: HelmVersion;
  /** For the API server. */
  flags?: string[];
  /** By default a new one. It is stopped with the cluster. */
  plane?: AuditedControlPlane;
}): Promise<TestCluster> {
  const { dir, flags } = options;
  const programs = await ensurePrograms(['kubectl', 'helm3', 'helm4']);
  const plane = options.plane ?? (await startAuditedControlPlane({ dir, flags }));
  const workloads = startWorkloads(plane);
  const client = new Client(Connection.load({ kubeconfig: plane.kubeconfig }), { fieldManager: 'test' });
  // With no HELM_ or XDG_ variable, helm and kubectl keep everything under HOME.
  const home = privateHome(join(dir, 'home'));
  const scratch = (): string => mkdtempSync(join(home.HOME, 'chart-'));
  let namespaces = 0;

  const running = new Set<ProgramRun>();
  const run: TestCluster['run'] = (program, args, { input = '', kubeconfig = plane.kubeconfig, env } = {}) => {
    const started = execa(programs[program], withoutSchemas(args), {
      encoding: 'utf8',
      input,
      extendEnv: false,
      env: { ...home, ...env, KUBECONFIG: kubeconfig, GOGC: '400', GOMAXPROCS: '1' },
    });
    running.add(started);
    void started.on('exit', () => running.delete(started));
    return started;
  };
  const outputOf =
    (program: keyof typeof programs) =>
    async (...args: string[]): Promise<string> =>
      (await run(program, args)).stdout;

  const kindOf = async ({ apiVersion, kind }: Pick<ObjectRef, 'apiVersion' | 'kind'>): Promise<Kind<AnyObject>> => {
    const served = await client.discover(apiVersion, kind);
    if (!served) throw new Error(`The cluster does not serve ${kind} in ${apiVersion}.`);
    return served;
  };
  const apply: TestCluster['apply'] = async (manifest, { fieldManager } = {}) =>
    client.apply(await kindOf(manifest), manifest, { force: true, fieldManager });

  return {
    plane,
    workloads: new WorkloadRules(workloads),
    client,
    kubeconfigText: readFileSync(plane.kubeconfig, 'utf8'),
    kubectl: outputOf('kubectl'),
    helm: outputOf(`helm${options.helm}`),
    helm3: outputOf('helm3'),
    helm4: outputOf('helm4'),
    run,
    async namespace({ tenant = false } = {}) {
      const name = `test-${++namespaces}`;
      await createNamespace(client, name);
      if (tenant) await makeTenant(client, name, 'default');
      return name;
    },
    async bindClusterAdmin(namespace, name = 'default') {
      await apply({
        apiVersion: `${RBAC}/v1`,
        kind: 'ClusterRoleBinding',
        metadata: { name: `cluster-admin:${namespace}:${name}` },
        roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'cluster-admin' },
        subjects: [{ kind: 'ServiceAccount', namespace, name }],
      });
      const everything = { verb: '*', group: '*', resource: '*' };
      await eventually(() => client.allows(`system:serviceaccount:${namespace}:${name}`, everything));
    },
    apply,
    get: async (ref) => client.get(await kindOf(ref), ref),
    async scaffoldChart({ name = 'app', version, files, helm = options.helm } = {}) {
      const folder = join(scratch(), name);
      await run(`helm${helm}`, ['create', folder]);
      return packageChart({ name, version, files: { ...readChartFolder(folder), ...files } });
    },
    chartFile({ name, version, archive }) {
      const file = join(scratch(), `${name}-${version}.tgz`);
      writeFileSync(file, archive);
      return file;
    },
    async chartInConfigMap(chart, namespace) {
      const configMapRef = { name: `${chart.name}-chart`, key: 'chart.tgz' };
      await apply({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { namespace, name: configMapRef.name },
        binaryData: { [configMapRef.key]: chart.archive.toString('base64') },
      });
      return { configMapRef };
    },
    async stop() {
      // A helm that still waits would write to a control plane that the next file has by then.
      for (const program of running) program.kill('SIGKILL');
      await workloads.stop();
      client.connection.close();
      await plane.stop();
    },
  };
}

/** Turns validation off, because fetching the API server's schemas is most of the cost of a helm run. */
function withoutSchemas([command = '', ...rest]: string[]): string[] {
  return [command, ...(['install', 'upgrade'].includes(command) ? ['--disable-openapi-validation'] : []), ...rest];
}
