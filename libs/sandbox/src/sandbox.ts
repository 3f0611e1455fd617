import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Client, Connection } from '@belay/k8s';
import { APP_NAMES, bundleOf, withWebhookPort, type App, type AppName } from './app';
import { startControlPlane, type ControlPlane } from './control-plane/control-plane';
import { installBelay } from './install';
import { startNats, type Nats } from './nats';
import { ensurePrograms } from './programs';
import { supervise } from './supervise';
import { startWorkloads, type Workloads } from './workloads/workloads';

/** The cluster is thrown away, so a helm run is not worth waiting for. */
const SHUTDOWN_GRACE = '1s';

export interface SandboxOptions {
  /** An empty or missing directory, for data, credentials and logs. */
  dir: string;
  /** The folder of the apps' bundles, as `dist/apps`. */
  appsDir: string;
  /** Environment for the apps. KUBECONFIG, BELAY_NATS_URL and every address to listen on are always the sandbox's own. */
  settings?: Record<string, string | undefined>;
  /** Hears of programs being installed, and of apps that ended and are started again. */
  onProgress?: (line: string) => void;
  /** Calls off the start. */
  signal?: AbortSignal;
}

export interface Sandbox {
  plane: ControlPlane;
  nats: Nats;
  workloads: Workloads;
  /** The administrator's. */
  client: Client;
  /** The process that an app has now. */
  app(name: AppName): App;
  /** Kills an app and its helm, as a node's failure would. It is started again. */
  crash(app: AppName): Promise<void>;
  stop(): Promise<void>;
}

/** Boots a control plane, NATS and every app of Belay, and resolves once all are ready. */
export async function startSandbox(options: SandboxOptions): Promise<Sandbox> {
  const { appsDir, settings = {}, onProgress, signal } = options;
  const dir = resolve(options.dir);
  const apps = APP_NAMES.map((name) => ({ name, bundle: bundleOf(appsDir, name) }));
  await ensurePrograms(['etcd', 'kube-apiserver', 'kube-controller-manager', 'nats-server'], { onProgress, signal });
  const helm = settings.BELAY_HELM || (await ensurePrograms(['helm'], { onProgress, signal })).helm;
  const kustomize = settings.BELAY_KUSTOMIZE || (await ensurePrograms(['kubectl'], { onProgress, signal })).kubectl;

  const stops: (() => unknown)[] = [];
  const stop = async (): Promise<void> => {
    for (const step of stops.splice(0).reverse()) await step();
  };
  try {
    const plane = await startControlPlane({ dir, users: APP_NAMES.map(userOf), signal });
    stops.push(() => plane.stop());
    const nats = await startNats({ dir, signal });
    stops.push(() => nats.stop());
    const workloads = startWorkloads(plane);
    stops.push(() => workloads.stop());
    const client = new Client(Connection.load({ kubeconfig: plane.kubeconfig }), { fieldManager: 'sandbox' });
    stops.push(() => client.connection.close());
    await installBelay(client, { namespace: settings.BELAY_NAMESPACE || undefined, signal });

    const starts = await Promise.allSettled(
      apps.map(({ name, bundle }) => {
        const logFile = join(dir, `${name}.log`);
        const env = {
          BELAY_SHUTDOWN_GRACE: SHUTDOWN_GRACE,
          ...settings,
          ...privateHome(join(dir, name)),
          BELAY_HELM: helm,
          BELAY_KUSTOMIZE: kustomize,
          BELAY_NATS_URL: nats.url,
          KUBECONFIG: plane.kubeconfigFor(userOf(name)),
        };
        const onExit = (how: string): void =>
          onProgress?.(`The ${name} app ${how}, and is started again. See ${logFile}`);
        return withWebhookPort(name, (webhook) =>
          supervise({ name, bundle, env: { ...env, ...webhook }, logFile }, { signal, onExit }),
        );
      }),
    );
    stops.push(() => Promise.all(starts.map(async (start) => start.status === 'fulfilled' && start.value.stop())));
    for (const start of starts) if (start.status === 'rejected') throw start.reason;
    const app = (name: AppName): App => {
      const start = starts[APP_NAMES.indexOf(name)];
      if (start?.status !== 'fulfilled') throw new Error(`The sandbox does not run the ${name} app.`);
      return start.value.current();
    };
    return { plane, nats, workloads, client, app, crash: (name) => app(name).crash(), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** The name that an app has at the API server. */
export function userOf(app: AppName): string {
  return `belay-${app}`;
}

/** Environment that keeps a program's caches, settings and temporary files in `dir`, and away from a person's own. */
export function privateHome(dir: string): { HOME: string; TMPDIR: string } {
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  return { HOME: dir, TMPDIR: dir };
}
