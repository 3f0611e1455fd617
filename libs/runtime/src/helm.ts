import type { App } from '@belay/controller';
import { Helm, type HelmTarget } from '@belay/helm';
import type { Log } from '@belay/k8s';
import type { Claim, Location } from '@belay/releases';
import { Gauge, Histogram } from 'prom-client';
import type { Caches } from './caches';
import { kubeconfigOf, type Cluster } from './clusters';

const PROBES_BEFORE_GIVING_UP = 2;

/** `commands` are those that the app runs. Their series start at zero, so that `rate` sees the first run too. */
export async function openHelm({ settings, log, metrics }: App, commands: readonly string[]): Promise<Helm> {
  const duration = new Histogram({
    name: 'belay_helm_duration_seconds',
    help: 'How long helm ran, by command and result.',
    labelNames: ['command', 'result'],
    buckets: [0.25, 0.5, 1, 2.5, 5, 15, 30, 60, 120, 300, 900],
    registers: [metrics],
  });
  for (const command of commands) for (const result of ['success', 'failure']) duration.zero({ command, result });

  const helm = await Helm.open({
    binary: settings.helm,
    kustomize: settings.kustomize,
    concurrency: settings.concurrency,
    log,
    onRun: ({ command, ok, seconds }) => duration.observe({ command, result: ok ? 'success' : 'failure' }, seconds),
  });
  const gauge = (name: string, help: string, read: () => number): Gauge =>
    new Gauge({
      name,
      help,
      registers: [metrics],
      collect() {
        this.set(read());
      },
    });
  gauge('belay_helm_slots', 'How many helm operations this replica may run at once.', () => settings.concurrency);
  gauge('belay_helm_slots_in_use', 'Operations that hold a helm slot.', () => helm.running);
  gauge('belay_helm_slots_waiting', 'Operations that wait for a helm slot.', () => helm.waiting);
  return helm;
}

export async function helmTarget(
  app: App,
  cluster: Cluster,
  release: Claim['storage'],
  signal: AbortSignal,
  log: Log,
): Promise<HelmTarget> {
  // A replica gives up at three quarters of its lease. Helm must be dead before the last quarter is over.
  return { release, kubeconfig: await kubeconfigOf(cluster), signal, log, killAfter: app.settings.lease / 5 };
}

/** Gives a reason to stop once a remote cluster no longer answers. Helm would wait for it, and hold a slot meanwhile. */
export function clusterProbe(caches: Caches, location: Location): () => Promise<string | undefined> {
  let misses = 0;
  return async () => {
    if (!location.access.kubeConfig) return undefined;
    const problem = await caches.probe(location);
    misses = problem?.cause.type === 'ClusterUnreachable' ? misses + 1 : 0;
    return misses >= PROBES_BEFORE_GIVING_UP ? 'its cluster stopped answering' : undefined;
  };
}
