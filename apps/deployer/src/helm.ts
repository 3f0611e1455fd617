import type { App } from '@belay/controller';
import { Helm } from '@belay/helm';
import type { Slots } from '@belay/k8s';
import type { Location } from '@belay/releases';
import type { Caches } from '@belay/runtime';
import { Gauge, Histogram } from 'prom-client';

const PROBES_BEFORE_GIVING_UP = 2;

export async function openHelm({ settings, log, metrics }: App, slots: Slots): Promise<Helm> {
  const duration = new Histogram({
    name: 'belay_helm_duration_seconds',
    help: 'How long helm took to render, by command and result.',
    labelNames: ['command', 'result'],
    buckets: [0.25, 0.5, 1, 2.5, 5, 15, 30, 60, 120, 300, 900],
    registers: [metrics],
  });
  // The series start at zero, so that `rate` sees the first run too.
  for (const command of ['install', 'upgrade', 'template'])
    for (const result of ['success', 'failure']) duration.zero({ command, result });

  const helm = await Helm.open({
    binary: settings.helm,
    kustomize: settings.kustomize,
    timeout: settings.renderTimeout,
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
  gauge('belay_helm_slots', 'How many helm processes this replica may run at once.', () => slots.size);
  gauge('belay_helm_slots_in_use', 'Operations that hold a helm slot.', () => slots.inUse);
  gauge('belay_helm_slots_waiting', 'Operations that wait for a helm slot.', () => slots.waiting);
  return helm;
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
