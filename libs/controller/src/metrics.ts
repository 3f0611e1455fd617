import { EVENT_TYPES } from '@belay/events';
import { AggregatorRegistry, collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { App } from './app';
import type { KeyedQueue, ResultLabel } from './queue/keyed-queue';
import type { LeasedReplicas } from './replicas/replicas';

const RESULTS: ResultLabel[] = ['done', 'again', 'error'];

/** Labelled by queue and result only: keys and lanes have no bound. */
export class QueueMetrics {
  readonly #queues = new Map<string, KeyedQueue>();
  readonly #reconciles: Counter<'queue' | 'result'>;
  readonly #errors: Counter<'queue'>;
  readonly #duration: Histogram<'queue'>;

  constructor(registry: Registry) {
    const byQueue = { labelNames: ['queue'] as const, registers: [registry] };
    const queues = this.#queues;
    const gauge = (name: string, help: string, field: keyof ReturnType<KeyedQueue['measure']>): Gauge =>
      new Gauge({
        ...byQueue,
        name,
        help,
        collect() {
          for (const [label, queue] of queues) this.set({ queue: label }, queue.measure()[field]);
        },
      });
    gauge('belay_queue_depth', 'Keys that are due and wait for a worker.', 'depth');
    gauge('belay_queue_oldest_age_seconds', 'How long the oldest of those keys has waited.', 'oldestSeconds');
    gauge('belay_queue_running', 'Reconciles that are running.', 'running');
    this.#reconciles = new Counter({
      ...byQueue,
      name: 'belay_reconcile_total',
      help: 'Finished reconciles, by result.',
      labelNames: ['queue', 'result'],
    });
    this.#errors = new Counter({ ...byQueue, name: 'belay_reconcile_errors_total', help: 'Reconciles that failed.' });
    this.#duration = new Histogram({
      ...byQueue,
      name: 'belay_reconcile_duration_seconds',
      help: 'How long reconciles take.',
      buckets: [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600],
    });
  }

  /** Every series starts at zero, so that `rate` sees the first reconcile too. */
  track(name: string, queue: KeyedQueue): void {
    if (this.#queues.has(name)) throw new Error(`There already is a queue named ${name}`);
    this.#queues.set(name, queue);
    for (const result of RESULTS) this.#reconciles.inc({ queue: name, result }, 0);
    this.#errors.inc({ queue: name }, 0);
    this.#duration.zero({ queue: name });
  }

  countReconcile(queue: string, result: ResultLabel, seconds: number): void {
    this.#reconciles.inc({ queue, result });
    if (result === 'error') this.#errors.inc({ queue });
    this.#duration.observe({ queue }, seconds);
  }
}

export function registerAppMetrics(app: App & { replicas: LeasedReplicas; whyNotReady(): string | undefined }): void {
  const { metrics: registry, events, replicas, settings } = app;
  const gauge = (name: string, help: string, read: () => number | boolean): Gauge =>
    new Gauge({
      name,
      help,
      registers: [registry],
      collect() {
        this.set(Number(read()));
      },
    });
  const counter = (name: string, help: string, read: () => number): Counter =>
    new Counter({
      name,
      help,
      registers: [registry],
      collect() {
        this.reset();
        this.inc(read());
      },
    });

  new Counter({
    name: 'belay_events_total',
    help: 'Events that this replica has raised, by type, with NATS or without.',
    labelNames: ['type'],
    registers: [registry],
    collect() {
      this.reset();
      for (const type of EVENT_TYPES) this.inc({ type }, events.countOf(type));
    },
  });
  gauge('belay_ready', 'Whether this replica passes its readiness probe.', () => app.whyNotReady() === undefined);
  gauge('belay_nats_configured', 'Whether this replica is meant to connect to NATS.', () => Boolean(settings.natsUrl));
  gauge('belay_nats_connected', 'Whether this replica is connected to NATS.', () => events.connected);
  counter('belay_events_published_total', 'Events that the stream has stored.', () => events.counts.published);
  counter('belay_events_dropped_total', 'Events dropped from a full outbox.', () => events.counts.dropped);
  gauge('belay_events_pending', 'Events in the outbox.', () => events.counts.pending);
  gauge('belay_lease_held', 'Whether this replica holds its Lease.', () => !replicas.tenure().aborted);
  counter('belay_lease_lapses_total', 'Times that this replica has lost its Lease.', () => replicas.own.lapses);
  gauge('belay_replicas', "Replicas that share this app's keys, as this one sees it.", () => replicas.members.length);
}

/** Returns what gives the text of `/metrics`. Several apps are told apart by `job`, as when each has its own Pods. */
export function processMetrics(apps: readonly Pick<App, 'name' | 'metrics'>[]): () => Promise<string> {
  const own = new Registry();
  collectDefaultMetrics({ register: own });
  // Gauges that are named like counters, which `promtool check metrics` refuses. Each is the sum of another.
  for (const name of ['handles', 'requests', 'resources']) own.removeSingleMetric(`nodejs_active_${name}_total`);
  if (apps.length > 1) for (const { name, metrics } of apps) metrics.setDefaultLabels({ job: `belay-${name}` });
  return async () => {
    const ofApps = await Promise.all(apps.map(({ metrics }) => metrics.getMetricsAsJSON()));
    return `${await AggregatorRegistry.aggregate(ofApps).metrics()}\n${await own.metrics()}`;
  };
}
