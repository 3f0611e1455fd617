import type { App } from '@belay/controller';
import { Helm } from '@belay/helm';
import type { Slots } from '@belay/k8s';
import { Gauge, Histogram } from 'prom-client';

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
