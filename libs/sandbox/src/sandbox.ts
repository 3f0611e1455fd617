import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { APP_NAMES, type AppName } from '@belay/api';
import { Client, Connection } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { entryPointFor, withWebhookPort, type AppProcess } from './app';
import { Installation } from './chart/installation';
import { grantWhatPoliciesName } from './chart/policy-grants';
import { renderChart } from './chart/render';
import { startControlPlane, type ControlPlane } from './control-plane/control-plane';
import { writeKubeconfig } from './control-plane/kubeconfig';
import { BELAY_NAMESPACE } from './install';
import { startMember, type MemberCluster, type MemberSecret } from './member';
import { startNats, type Nats } from './nats';
import { supervise, type Supervised } from './supervise';
import { startWorkloads, type Workloads } from './workloads/workloads';

/** The cluster is thrown away, so an operation is not worth waiting for. */
const SHUTDOWN_GRACE = '1s';

type Program = AppName | 'all';
type AppEnvironment = Record<string, string | undefined>;

export interface SandboxOptions {
  /** An empty or missing directory, for data, credentials and logs. */
  dir: string;
  /** The folder of the apps' bundles, as `dist/apps`. */
  appsDir: string;
  /** The folder of Belay's chart. By default `deploy/chart` of the checkout that `appsDir` is in. */
  chartDir?: string;
  /** Environment for the apps, on top of their Deployments'. The kubeconfig and every address are the sandbox's own. */
  settings?: AppEnvironment;
  /** The apps that run. By default all. */
  apps?: readonly AppName[];
  /** Runs every app in one process, as the chart's value of that name does. */
  singleProcess?: boolean;
  /** Further flags for kube-apiserver. */
  flags?: readonly string[];
  /** Gets a line when a program is installed, a permission is granted, or an app is restarted. */
  onProgress?: (line: string) => void;
  /** Aborts the start. */
  signal?: AbortSignal;
}

export interface Sandbox {
  plane: ControlPlane;
  nats: Nats;
  workloads: Workloads;
  /** The administrator's. */
  client: Client;
  /** The process that an app has now. When that ends, the app is started again. */
  app(name: AppName): AppProcess;
  /** Boots a further control plane, which stops with the sandbox, and stores its kubeconfig in this Secret. */
  addCluster(secret: MemberSecret): Promise<MemberCluster>;
  /** Starts a new process of an app, as a rolling update does. Once that is ready, returns the old one to be stopped. */
  replace(name: AppName): Promise<Pick<Supervised, 'stop'>>;
  stop(): Promise<void>;
}

/** Boots a control plane, installs the chart, runs NATS and every app as it says, and resolves once all are ready. */
export async function startSandbox(options: SandboxOptions): Promise<Sandbox> {
  const { appsDir, chartDir = join(appsDir, '../../deploy/chart'), settings = {}, onProgress, signal } = options;
  const dir = resolve(options.dir);
  const { apps = APP_NAMES, singleProcess = false, flags } = options;
  const programOf = (name: AppName): Program => (singleProcess ? 'all' : name);
  const programs = [...new Set(apps.map(programOf))];
  // A missing build is reported before anything is fetched or started.
  for (const name of programs) entryPointFor(appsDir, name);
  await ensurePrograms(['etcd', 'kube-apiserver', 'kube-controller-manager', 'nats-server'], { onProgress, signal });
  const helm = settings.BELAY_HELM || (await ensurePrograms(['helm'], { onProgress, signal })).helm;
  const kustomize = settings.BELAY_KUSTOMIZE || (await ensurePrograms(['kubectl'], { onProgress, signal })).kubectl;
  const namespace = settings.BELAY_NAMESPACE?.trim() || BELAY_NAMESPACE;
  const chart = { chartDir, helm, home: privateHome(join(dir, 'helm')), namespace };
  // Of the settings, only this one changes a role, because the guard may read its own Secret and no other.
  const values = { singleProcess, webhook: { existingSecret: settings.BELAY_WEBHOOK_TLS_SECRET?.trim() ?? '' } };
  const manifests = await renderChart(chart, values, signal);

  const stops: (() => unknown)[] = [];
  const stop = async (): Promise<void> => {
    for (const step of stops.splice(0).reverse()) await step();
  };
  try {
    const plane = await startControlPlane({ dir, flags, signal });
    stops.push(() => plane.stop());
    const workloads = startWorkloads(plane);
    stops.push(() => workloads.stop());
    const client = new Client(Connection.load({ kubeconfig: plane.kubeconfig }), { fieldManager: 'sandbox' });
    stops.push(() => client.connection.close());
    const installation = new Installation(client, namespace);
    await installation.apply(manifests, signal);
    const policyGrants = grantWhatPoliciesName(client, namespace, onProgress);
    stops.push(() => policyGrants.stop());
    const nats = await startNats({ dir, login: await installation.natsLogin(), signal });
    stops.push(() => nats.stop());

    const started: Supervised[] = [];
    const current = new Map<Program, Supervised>();
    stops.push(() => Promise.all(started.map((each) => each.stop())));
    const launch = async (name: Program): Promise<void> => {
      const logFile = join(dir, `${name}.log`);
      const { args, token, env: deployed } = await installation.launchOf(name, nats.url);
      const env = {
        ...deployed,
        BELAY_SHUTDOWN_GRACE: SHUTDOWN_GRACE,
        ...withoutNats(settings),
        ...privateHome(join(dir, name)),
        BELAY_HELM: helm,
        BELAY_KUSTOMIZE: kustomize,
        KUBECONFIG: writeKubeconfig(join(dir, `${name}.kubeconfig`), { ...plane.access(), token }),
      };
      const onExit = (how: string): void =>
        onProgress?.(`The ${name} app ${how}, and is started again. See ${logFile}`);
      const bundle = entryPointFor(appsDir, name);
      const supervised = await withWebhookPort(name, (webhook) =>
        supervise({ name, bundle, args, env: { ...env, ...webhook }, logFile }, { signal, onExit }),
      );
      started.push(supervised);
      current.set(name, supervised);
    };
    for (const start of await Promise.allSettled(programs.map(launch)))
      if (start.status === 'rejected') throw start.reason;

    const supervisedOf = (name: AppName): Supervised => {
      const supervised = current.get(programOf(name));
      if (!supervised) throw new Error(`The sandbox does not run the ${name} app.`);
      return supervised;
    };
    const replace: Sandbox['replace'] = async (name) => {
      const old = supervisedOf(name);
      await launch(programOf(name));
      return old;
    };
    const addCluster = async (secret: MemberSecret): Promise<MemberCluster> => {
      const member = await startMember(client, secret, { dir: join(dir, secret.name), signal });
      // It stops last, so that no app sees it go.
      stops.unshift(() => member.stop());
      return member;
    };
    return { plane, nats, workloads, client, app: (name) => supervisedOf(name).current(), replace, addCluster, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Drops the user's NATS address and credentials, which are meant for some other server. */
function withoutNats(settings: AppEnvironment): AppEnvironment {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => !name.startsWith('BELAY_NATS_')));
}

/** Environment that keeps a program's caches, settings and temporary files in `dir`, and away from a person's own. */
export function privateHome(dir: string): { HOME: string; TMPDIR: string } {
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  return { HOME: dir, TMPDIR: dir };
}
