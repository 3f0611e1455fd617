import { DELIVERY_RESULTS, DurableConsumer, logFieldsOfEvent } from '@belay/events';
import { Counter, Gauge } from 'prom-client';
import type { App, ConsumeOptions } from './app';

const LONGEST_RETRY = 5 * 60_000;

/** An app's durable consumers, and their metrics. An app that has none has no such metrics. */
export class Consumers {
  readonly #consumers = new Map<string, DurableConsumer>();
  #results: Counter<'consumer' | 'result'> | undefined;

  constructor(
    private readonly app: Pick<App, 'name' | 'settings' | 'log' | 'clock' | 'metrics'>,
    private readonly deadline: AbortSignal,
  ) {}

  add({ name, types, handle, concurrency, attempts }: ConsumeOptions): DurableConsumer {
    if (this.#consumers.has(name)) throw new Error(`There already is a consumer named ${name}`);
    const { settings, clock } = this.app;
    const log = this.app.log.child({ consumer: name });
    if (!settings.natsUrl) log.warn({}, 'BELAY_NATS_URL is not set, so no event will arrive');
    const results = (this.#results ??= this.#registerMetrics());
    for (const result of DELIVERY_RESULTS) results.inc({ consumer: name, result }, 0);

    const consumer = new DurableConsumer({
      // No app's name has an underscore, so two apps never share a consumer.
      durable: `${this.app.name}_${name}`,
      types,
      handle: (event, attempt) =>
        handle(event, { attempt, signal: this.deadline, log: log.child(logFieldsOfEvent(event)) }),
      concurrency,
      attempts,
      retry: { base: 1000, max: Math.min(settings.retryMax, LONGEST_RETRY) },
      onResult: (result) => results.inc({ consumer: name, result }),
      log,
      clock,
    });
    this.#consumers.set(name, consumer);
    return consumer;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#consumers.values()].map((consumer) => consumer.stop()));
  }

  #registerMetrics(): Counter<'consumer' | 'result'> {
    const consumers = this.#consumers;
    const registers = [this.app.metrics];
    new Gauge({
      name: 'belay_consumer_backlog',
      help: 'Stored events that no replica has been given yet, as this one last heard.',
      labelNames: ['consumer'],
      registers,
      collect() {
        for (const [consumer, { backlog }] of consumers) this.set({ consumer }, backlog);
      },
    });
    return new Counter({
      name: 'belay_consumer_deliveries_total',
      help: 'Deliveries of events to this replica, by result.',
      labelNames: ['consumer', 'result'],
      registers,
    });
  }
}
