import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DurableConsumer, EventBus, type DurableConsumerOptions, type EventType } from '@belay/events';
import { ManualClock, silentLog } from '@belay/k8s';
import { startNats } from '@belay/sandbox';
import { connect, type JetStreamManager } from 'nats';
import { pino } from 'pino';
import { afterAll, describe, expect, test, type TestContext } from 'vitest';
import { eventually } from '../harness';
import { startPlainServer } from './plain-server';

const dir = mkdtempSync(join(tmpdir(), 'belay-consumer-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

const DURABLE = 'audit_events';

function gate() {
  let open: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

function startReplica({ onTestFinished }: TestContext, url: string, options: Partial<DurableConsumerOptions> = {}) {
  const begun: string[] = [];
  const results: string[] = [];
  const lines: any[] = [];
  const log = pino({}, { write: (line: string) => lines.push(JSON.parse(line)) });
  const bus = new EventBus({ url, source: '/belay/audit/audit-1', log: silentLog });
  const consumer = new DurableConsumer({
    durable: DURABLE,
    types: ['release.deployed', 'release.failed'],
    // Longer than a test may take, so that nothing comes again by accident.
    ackWait: 600_000,
    retry: { base: 10, max: 25 },
    log,
    onResult: (result) => results.push(result),
    ...options,
    handle(event, attempt) {
      begun.push(attempt === 1 ? event.object.name : `${event.object.name}#${attempt}`);
      return options.handle?.(event, attempt);
    },
  });
  consumer.start(bus);
  onTestFinished(() => bus.close());
  return {
    bus,
    consumer,
    begun,
    results,
    lines,
    began: (...names: string[]) => eventually(() => expect(begun).toEqual(names)),
    /** As the server sees a crash: the connection ends, and nothing is acknowledged. */
    crash: () => bus.close(),
  };
}

async function setUp(context: TestContext) {
  const nats = await startNats({ dir: mkdtempSync(join(dir, 'nats-')) });
  context.onTestFinished(() => nats.stop());
  const publisher = new EventBus({ url: nats.url, source: '/belay/deployer/deployer-1', log: silentLog });
  context.onTestFinished(() => publisher.close());
  async function manage<T>(work: (manager: JetStreamManager) => Promise<T>) {
    const connection = await connect({ servers: nats.url, reconnect: false });
    return work(await connection.jetstreamManager()).finally(() => connection.close());
  }
  const state = (expected: object) =>
    eventually(async () =>
      expect(await manage(({ consumers }) => consumers.info('BELAY', DURABLE))).toMatchObject(expected),
    );
  return {
    nats,
    manage,
    state,
    settled: () => state({ num_pending: 0, num_ack_pending: 0 }),
    start: (options?: Partial<DurableConsumerOptions>) => startReplica(context, nats.url, options),
    async publish(names: string[], type: EventType = 'release.deployed') {
      for (const name of names)
        publisher.publish({ type, object: { kind: 'Release', name, uid: 'u1' }, reason: 'Deployed', message: '' });
      await eventually(() => expect(publisher.counts.pending).toBe(0));
    },
  };
}

describe.concurrent('a durable consumer', () => {
  test('it gets stored events of its types, acknowledges after the handler, and keeps its place', async (context) => {
    const { start, publish, state, settled } = await setUp(context);
    await publish(['other'], 'ownership.granted');
    await publish(['earlier']);
    const { open, opened } = gate();
    const first = start({ handle: () => opened });
    await first.began('earlier');
    await state({ num_pending: 0, num_ack_pending: 1 });
    open();
    await settled();
    await first.consumer.stop();

    await publish(['meanwhile'], 'release.failed');
    await start().began('meanwhile');
    expect(first.begun).toEqual(['earlier']);
  });

  test('two replicas share the events, and neither takes more than it can start', async (context) => {
    const { start, publish, state, settled } = await setUp(context);
    const names = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
    await publish(names);
    const { open, opened } = gate();
    const replicas = [1, 2].map(() => start({ concurrency: 2, handle: () => opened }));
    await eventually(() => expect(replicas.map(({ begun }) => begun.length)).toEqual([2, 2]));
    await state({ num_pending: 3, num_ack_pending: 4 });
    expect(Math.min(...replicas.map(({ consumer }) => consumer.backlog))).toBe(3);
    open();
    await settled();
    expect(replicas.flatMap(({ begun }) => begun).sort()).toEqual(names);
  });

  test('an event that fails comes again after a growing wait, until its attempts are used up', async (context) => {
    const { start, publish, settled } = await setUp(context);
    const { began, results, lines } = start({ attempts: 4, handle: () => Promise.reject(new Error('no answer')) });
    await publish(['web']);
    await began('web', 'web#2', 'web#3', 'web#4');
    await settled();
    expect(results).toEqual(['failed', 'failed', 'failed', 'abandoned']);
    expect(lines.flatMap(({ retryInMs }) => retryInMs ?? [])).toEqual([10, 20, 25]);
    expect(lines.at(-1)).toMatchObject({ level: 50, msg: 'gave up on an event', error: 'no answer' });
    expect(lines.at(-1)).toMatchObject({ release: 'web', reconcileId: expect.any(String) });
  });

  test('events that wait for a retry, and messages that are no events, hold up no other', async (context) => {
    const { nats, start, publish, state } = await setUp(context);
    // More than the 1,000 unacknowledged messages at which a consumer stops by default.
    for (const batch of ['a', 'b']) await publish(Array.from({ length: 505 }, (_, index) => `bad-${batch}${index}`));
    const connection = await connect({ servers: nats.url, reconnect: false });
    await connection.jetstream().publish('belay.v1.release.deployed.release.shop.web', 'hunter2');
    await connection.close();
    await publish(['good']);
    const { begun, results, lines } = start({
      retry: { base: 600_000, max: 600_000 },
      handle({ object }) {
        if (object.name !== 'good') throw new Error('poison');
      },
    });
    await eventually(() => expect(results).toContain('handled'));
    await state({ num_pending: 0, num_ack_pending: 1010, num_redelivered: 0 });
    expect(begun).toHaveLength(1011);
    expect(results).toContain('malformed');
    expect(JSON.stringify(lines)).not.toContain('hunter2');
  });

  test('the event of a replica that crashed goes to another, but not for ever', async (context) => {
    const { start, publish, settled } = await setUp(context);
    await publish(['web']);
    const options = { ackWait: 300, attempts: 2, concurrency: 1, handle: () => gate().opened };
    for (const delivery of ['web', 'web#2']) {
      const replica = start(options);
      await replica.began(delivery);
      await replica.crash();
    }
    const last = start(options);
    await eventually(() => expect(last.results).toContain('abandoned'));
    await settled();
    expect(last.begun).toEqual([]);
  });

  test('a long handler tells the server that it lives, three times in each wait for an acknowledgement', async (context) => {
    const { nats, start, publish, settled } = await setUp(context);
    const connection = await connect({ servers: nats.url, reconnect: false });
    context.onTestFinished(() => connection.close());
    const replies: string[] = [];
    connection.subscribe(`$JS.ACK.BELAY.${DURABLE}.>`, { callback: (_, reply) => replies.push(reply.string()) });
    await connection.flush();
    const clock = new ManualClock();
    const { open, opened } = gate();
    const { began } = start({ clock, handle: () => opened });
    await publish(['slow']);
    await began('slow');
    await clock.advance(600_000);
    open();
    await settled();
    await eventually(() => expect(replies).toEqual(['+WPI', '+WPI', '+WPI', '+ACK']));
    expect(clock.pending).toEqual([]);
  });

  test('stopping takes nothing new, and waits for what runs to be acknowledged', async (context) => {
    const { start, publish, state } = await setUp(context);
    const { open, opened } = gate();
    const { bus, consumer, began, begun } = start({ handle: () => opened });
    await publish(['running']);
    await began('running');
    let isStopped = false;
    const stopping = consumer.stop().then(() => (isStopped = true));
    await state({ num_waiting: 0 });
    await publish(['late']);
    expect(isStopped).toBe(false);
    open();
    await stopping;
    await bus.close();
    await state({ num_pending: 1, num_ack_pending: 0 });
    expect(begun).toEqual(['running']);
  });

  test('it goes on through NATS being down at the start, a restart, a wipe and deletions', async (context) => {
    const { nats, start, publish, manage, settled } = await setUp(context);
    await nats.stop();
    const { began } = start();
    const sent: string[] = [];
    const arrives = async (name: string) => {
      sent.push(name);
      await publish([name]);
      await began(...sent);
      await settled();
    };
    await nats.restart();
    await arrives('first');
    await nats.restart();
    await arrives('restarted');
    await nats.restart({ wipe: true });
    await arrives('wiped');
    await manage(({ streams }) => streams.delete('BELAY'));
    await arrives('stream-deleted');
    await manage(({ consumers }) => consumers.delete('BELAY', DURABLE));
    await arrives('consumer-deleted');
  });

  test('a handler that outlives its connection is not started a second time', async (context) => {
    const { nats, start, publish, settled, manage } = await setUp(context);
    const { open, opened } = gate();
    const { began, begun } = start({ ackWait: 1000, attempts: 1000, handle: () => opened });
    await publish(['web']);
    await began('web');
    await nats.restart();
    await eventually(async () => {
      const { delivered } = await manage(({ consumers }) => consumers.info('BELAY', DURABLE));
      expect(delivered.consumer_seq).toBeGreaterThan(1);
    });
    open();
    await settled();
    expect(begun).toEqual(['web']);
  });

  test('without JetStream it says so, and still stops', async (context) => {
    const { consumer, lines } = startReplica(context, `nats://${await startPlainServer(context)}`);
    await eventually(() =>
      expect(lines).toMatchObject([{ level: 40, error: 'JetStream is not enabled on the server' }]),
    );
    await consumer.stop();
  });
});

test.for([{ durable: 'a.b' }, { concurrency: 0 }, { attempts: 1.5 }])('%j is refused', (wrong) => {
  expect(() => new DurableConsumer({ durable: DURABLE, types: [], handle() {}, log: silentLog, ...wrong })).toThrow(
    /consumer/,
  );
});
