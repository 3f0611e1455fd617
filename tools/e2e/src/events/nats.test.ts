import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EventBus, readTimeline, type BelayEvent, type ObjectFilter, type ReceivedEvent } from '@belay/events';
import { startNats } from '@belay/sandbox';
import { connect, type StreamConfig } from 'nats';
import { pino } from 'pino';
import { afterAll, describe, expect, test, type TestContext } from 'vitest';
import { eventually } from '../harness';
import { startPlainServer } from './plain-server';

const dir = mkdtempSync(join(tmpdir(), 'belay-events-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

const names = (events: ReceivedEvent[]) => events.map(({ object }) => object.name);
const deployed = (name: string, object = {}): BelayEvent => ({
  type: 'release.deployed',
  object: { kind: 'Release', namespace: 'shop', name, uid: 'u1', ...object },
  reason: 'Deployed',
  message: 'It is deployed.',
});

/** A bus that is subscribed to `release.deployed`. */
function openBus({ onTestFinished }: TestContext, url: string) {
  const received: ReceivedEvent[] = [];
  const lines: any[] = [];
  const log = pino({}, { write: (line: string) => lines.push(JSON.parse(line)) });
  const bus = new EventBus({ url, source: '/belay/test/test-1', log });
  let connections = 0;
  bus.subscribe(['release.deployed'], (event) => received.push(event));
  // A connection counts once the server has its subscriptions.
  bus.onConnection(
    (connection) =>
      void connection.flush().then(
        () => connections++,
        () => undefined,
      ),
  );
  onTestFinished(() => bus.close());
  return {
    bus,
    received,
    lines,
    connected: (times = 1) => eventually(() => expect(connections).toBe(times)),
    stored: (published: number) => eventually(() => expect(bus.counts).toMatchObject({ published, pending: 0 })),
    logged: (fields: object) => eventually(() => expect(lines).toContainEqual(expect.objectContaining(fields))),
  };
}

async function setUp(context: TestContext) {
  const nats = await startNats({ dir: mkdtempSync(join(dir, 'nats-')) });
  context.onTestFinished(() => nats.stop());
  return {
    nats,
    open: () => openBus(context, nats.url),
    async raw() {
      const connection = await connect({ servers: nats.url, reconnect: false });
      context.onTestFinished(() => connection.close());
      const { streams } = await connection.jetstreamManager();
      const addStream = (config: Partial<StreamConfig>) =>
        streams.add({ name: 'BELAY', subjects: ['belay.v1.>'], ...config });
      return { connection, streams, addStream };
    },
    async timeline(filter: ObjectFilter = {}) {
      const events = [];
      for await (const event of readTimeline({ url: nats.url, filter })) events.push(event);
      return events;
    },
  };
}

describe.concurrent('the bus', () => {
  test('every replica receives the events it asked for, on the documented subject, and a bounded stream keeps them', async (context) => {
    const { open, raw, timeline } = await setUp(context);
    const [one, two] = [open(), open()];
    await Promise.all([one.connected(), two.connected()]);
    const late: ReceivedEvent[] = [];
    one.bus.subscribe(['ownership.granted'], () => {
      throw new Error('a bug');
    });
    one.bus.subscribe(['ownership.granted'], (event) => late.push(event));
    one.bus.publish({ ...deployed('other'), type: 'ownership.granted' });
    one.bus.publish({ ...deployed('web.v2'), revision: 2 });
    await one.stored(2);
    for (const { received } of [one, two])
      await eventually(() => expect(received).toMatchObject([{ ...deployed('web.v2'), revision: 2 }]));
    expect(names(late)).toEqual(['other']);
    expect(await timeline({ name: 'web.v2' })).toEqual(two.received);

    const { streams } = await raw();
    const message = await streams.getMessage('BELAY', {
      last_by_subj: 'belay.v1.release.deployed.release.shop.web_v2',
    });
    expect(message.json()).toMatchObject({ specversion: '1.0', type: 'dev.belay.release.deployed' });
    const { config } = await streams.info('BELAY');
    expect([config.max_bytes, config.max_age]).toEqual([128 * 2 ** 20, 30 * 86_400e9]);
  });

  test('odd names and huge messages neither break the connection nor leave their object', async (context) => {
    const { open, timeline } = await setUp(context);
    const { bus, received, connected, stored } = open();
    await connected();
    const odd = ['a b', 'a.b', 'a_b', '>', '*', 'a\r\nPING', '', 'x'.repeat(9000)];
    for (const name of odd) bus.publish({ ...deployed(name), message: 'é'.repeat(2_000_000) });
    await stored(odd.length);
    await eventually(() => expect(names(received)).toEqual(odd));
    for (const name of odd) expect(names(await timeline({ name }))).toEqual([name]);
    await connected(1);
  });

  test('a malformed or foreign message is logged and skipped', async (context) => {
    const { open, raw, timeline } = await setUp(context);
    const { bus, received, lines, stored } = open();
    bus.publish(deployed('before'));
    await stored(1);
    const { connection } = await raw();
    const subject = 'belay.v1.release.deployed.release.shop.web';
    for (const body of ['hunter2', '{"type":"com.example.hunter2"}']) connection.publish(subject, body);
    await connection.flush();
    bus.publish(deployed('after'));
    await stored(2);
    await eventually(() => expect(names(received)).toEqual(['before', 'after']));
    expect(lines.filter((line) => line.subject === subject)).toHaveLength(2);
    expect(JSON.stringify(lines)).not.toContain('hunter2');
    expect(names(await timeline())).toEqual(['before', 'after']);
  });

  test('while NATS is down from the start the newest 1000 events wait, and are stored in order when it comes', async (context) => {
    const { nats, open, timeline } = await setUp(context);
    await nats.stop();
    const { bus, stored, logged } = open();
    const sent = Array.from({ length: 1005 }, (_, index) => `web-${index}`);
    for (const name of sent) bus.publish(deployed(name));
    await logged({ level: 40, servers: [new URL(nats.url).host] });
    expect([bus.connected, bus.counts]).toEqual([false, { published: 0, dropped: 5, pending: 1000 }]);
    await nats.restart();
    await stored(1000);
    expect(names(await timeline())).toEqual(sent.slice(5));
  });

  test.for([
    { wipe: false, kept: ['before', 'during', 'after'] },
    { wipe: true, kept: ['during', 'after'] },
  ])('after a restart (store wiped: $wipe) events are received and stored again', async ({ wipe, kept }, context) => {
    const { nats, open, timeline } = await setUp(context);
    const { bus, received, connected, stored } = open();
    bus.publish(deployed('before'));
    await stored(1);
    await nats.stop();
    bus.publish(deployed('during'));
    await nats.restart({ wipe });
    await connected(2);
    await stored(2);
    bus.publish(deployed('after'));
    await stored(3);
    await eventually(() => expect(names(received)).toEqual(['before', 'during', 'after']));
    expect(names(await timeline())).toEqual(kept);
  });

  test('a stream that is deleted under a live connection is made again', async (context) => {
    const { open, raw, timeline } = await setUp(context);
    const { bus, received, stored } = open();
    bus.publish(deployed('before'));
    await stored(1);
    await (await raw()).streams.delete('BELAY');
    bus.publish(deployed('after'));
    await stored(2);
    expect(names(await timeline())).toEqual(['after']);
    expect(names(received)).toEqual(['before', 'after']);
  });

  test("subscribers do not wait for acknowledgements, repeats are stored once, and an operator's stream is left alone", async (context) => {
    const { open, raw } = await setUp(context);
    const { connection, streams, addStream } = await raw();
    const { config } = await addStream({ no_ack: true, max_msgs: 50 });
    const sends = connection.subscribe('belay.v1.>');
    await connection.flush();
    const { bus, received, connected, lines } = open();
    await connected();
    for (const name of ['a', 'b', 'c']) bus.publish(deployed(name));
    await eventually(() => expect(names(received)).toEqual(['a', 'b', 'c']));
    expect(bus.counts).toMatchObject({ published: 0, pending: 3 });
    await eventually(() =>
      expect(lines.some((line) => /did not store/.test(line.msg)) && sends.getReceived() >= 6).toBe(true),
    );
    expect(await streams.info('BELAY')).toMatchObject({ config, state: { messages: 3 } });
    expect(received).toHaveLength(3);
  });

  test('tls:// refuses a server that offers no TLS', async (context) => {
    const { nats } = await setUp(context);
    const { bus, logged } = openBus(context, nats.url.replace('nats://', 'tls://'));
    await logged({ level: 40, error: expect.stringMatching(/TLS/) });
    expect(bus.connected).toBe(false);
  });

  test('closing first stores what was just published', async (context) => {
    const { open, timeline } = await setUp(context);
    const { bus, stored } = open();
    bus.publish(deployed('first'));
    await stored(1);
    bus.publish(deployed('last'));
    await bus.close();
    expect([bus.connected, bus.counts.published]).toEqual([false, 2]);
    expect(names(await timeline())).toEqual(['first', 'last']);
  });

  test.for([
    { login: 'me:hunter2%2C', flags: ['--user', 'me', '--pass', 'hunter2,'] },
    { login: 'hunter2', flags: ['--auth', 'hunter2'] },
  ])(
    '$login logs in on the server that is up, unlogged, and subscribers need no JetStream',
    async ({ login, flags }, context) => {
      const { nats: down } = await setUp(context);
      const up = await startPlainServer(context, ...flags);
      await down.stop();
      const right = openBus(context, `nats://${login}@${new URL(down.url).host},${up}`);
      const wrong = openBus(context, `nats://${login}x@${up}`);
      await right.connected();
      right.bus.publish(deployed('web'));
      await eventually(() => expect(names(right.received)).toEqual(['web']));
      await right.logged({ error: 'JetStream is not enabled on the server' });
      await wrong.logged({ error: expect.stringContaining('Authorization Violation') });
      expect(JSON.stringify([right.lines, wrong.lines])).not.toContain('hunter2');
    },
  );
});

describe.concurrent('the timeline', () => {
  test('it ends at the end of the stream, also when there is none or nothing matches', async (context) => {
    const { open, raw, timeline } = await setUp(context);
    expect(await timeline()).toEqual([]);
    const { bus, stored } = open();
    bus.publish(deployed('a'));
    bus.publish(deployed('b', { kind: 'HelmRelease' }));
    bus.publish(deployed('c', { namespace: 'ops' }));
    bus.publish(deployed('d', { kind: 'ClusterRole', namespace: undefined }));
    await stored(4);
    expect(names(await timeline({ kind: 'release' }))).toEqual(['a', 'c']);
    expect(names(await timeline({ namespace: 'shop' }))).toEqual(['a', 'b']);
    expect(names(await timeline({ namespace: '' }))).toEqual(['d']);
    expect(await timeline({ name: 'nobody' })).toEqual([]);
    expect((await (await raw()).streams.info('BELAY')).state.consumer_count).toBe(0);
  });

  test.for([false, true])('it fails clearly when NATS is down (following: %s)', async (follow, context) => {
    const { nats } = await setUp(context);
    await nats.stop();
    const { host } = new URL(nats.url);
    await expect(readTimeline({ url: `nats://me:hunter2@${host}`, filter: {}, follow }).next()).rejects.toThrow(
      new RegExp(`^Cannot read events from NATS at ${host}: connect ECONNREFUSED ${host}$`),
    );
  });

  test('it gives up on a server that says nothing, and leaves no socket open', async (context) => {
    const sockets = { opened: 0, closed: 0 };
    const silent = createServer((socket) => (sockets.opened++, socket.resume().on('close', () => sockets.closed++)));
    await once(silent.listen(0, '127.0.0.1'), 'listening');
    context.onTestFinished(() => void silent.close());
    const url = `nats://127.0.0.1:${(silent.address() as AddressInfo).port}`;
    await expect(readTimeline({ url, filter: {} }).next()).rejects.toThrow('no NATS server answered');
    // One waited for a greeting, and one tried TLS first.
    await eventually(() => expect(sockets).toEqual({ opened: 2, closed: 2 }));
  });

  test('a follower gets each event once, from before the stream exists, through a restart, a wipe and a deletion', async (context) => {
    const { nats, open, raw } = await setUp(context);
    const stop = new AbortController();
    const followed: ReceivedEvent[] = [];
    const following = (async () => {
      for await (const event of readTimeline({ url: nats.url, filter: {}, follow: true, signal: stop.signal }))
        followed.push(event);
    })();
    context.onTestFinished(() => stop.abort());
    const { bus } = open();
    const sent: string[] = [];
    const arrives = async (name: string) => {
      sent.push(name);
      bus.publish(deployed(name));
      await eventually(() => expect(names(followed)).toEqual(sent));
      await eventually(() => expect(bus.counts.pending).toBe(0));
    };
    await arrives('first');
    await arrives('second');
    await nats.restart();
    await arrives('restarted');
    await nats.restart({ wipe: true });
    await arrives('wiped');
    await (await raw()).streams.delete('BELAY');
    await arrives('deleted');
    stop.abort();
    await following;
  });
});
