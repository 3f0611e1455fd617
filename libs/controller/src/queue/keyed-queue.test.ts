import { setImmediate as turn } from 'node:timers/promises';
import { ManualClock } from '@belay/k8s';
import fc from 'fast-check';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { requeueAfter, done, type Result } from './reconciler';
import { KeyedQueue, type KeyedQueueOptions } from './keyed-queue';

/** A queue whose reconciles end only when the test says so. */
function setUp(options: Partial<KeyedQueueOptions> = {}) {
  const clock = new ManualClock();
  const begun: string[] = [];
  const lines: any[] = [];
  const running: { key: string; end: (outcome: Result | Error) => void }[] = [];
  const queue = new KeyedQueue({
    reconcile: (key) =>
      new Promise((resolve, reject) => {
        begun.push(key);
        running.push({ key, end: (outcome) => (outcome instanceof Error ? reject(outcome) : resolve(outcome)) });
      }),
    concurrency: 2,
    longestRetry: 300,
    signal: new AbortController().signal,
    clock,
    log: pino({}, { write: (line: string) => lines.push(JSON.parse(line)) }),
    ...options,
  });
  const settle = async () => {
    await turn();
    await turn();
  };
  return {
    queue,
    begun,
    running,
    lines,
    settle,
    async add(...keys: string[]) {
      queue.start();
      for (const key of keys) queue.add(key);
      await settle();
    },
    async end(key: string, outcome: Result | Error = done) {
      const index = running.findIndex((run) => run.key === key);
      expect(index, `${key} is running`).not.toBe(-1);
      running.splice(index, 1)[0].end(outcome);
      await settle();
    },
    async advance(ms: number) {
      await clock.advance(ms);
      await settle();
    },
  };
}

test('keys are collected until the start, and each gets one reconcile however often it was added', async () => {
  const { queue, begun, settle, add, end } = setUp();
  for (const key of ['a', 'b', 'a', 'a']) queue.add(key);
  await settle();
  expect(begun).toEqual([]);
  await add();
  await end('a');
  expect(begun).toEqual(['a', 'b']);
});

test.each([
  ['is done', done],
  ['asks for an hour', requeueAfter(3_600_000)],
  ['throws', new Error('no')],
])('a key added while it runs is run once more, at once, when the reconcile %s', async (_, outcome) => {
  const { begun, add, end, advance } = setUp();
  await add('a');
  await add('a', 'a');
  expect(begun).toEqual(['a']);
  await end('a', outcome);
  expect(begun).toEqual(['a', 'a']);
  await end('a');
  await advance(7_200_000);
  expect(begun).toEqual(['a', 'a']);
});

test('a reconciler that adds its own key is not run twice at once', async () => {
  const order: string[] = [];
  const { queue, add, settle } = setUp({
    reconcile: async (key) => {
      if (order.push('begin') === 1) queue.add(key);
      for (let turns = 0; turns < 3; turns++) await turn();
      order.push('end');
      return done;
    },
  });
  await add('a');
  while (order.length < 4) await settle();
  expect(order).toEqual(['begin', 'end', 'begin', 'end']);
});

test('an add beats a timer, and the next outcome replaces that timer', async () => {
  const { begun, add, end, advance } = setUp();
  await add('a');
  await end('a', requeueAfter(1000));
  await add('a');
  await end('a', requeueAfter(5000));
  await advance(4999);
  expect(begun).toHaveLength(2);
  await advance(1);
  expect(begun).toHaveLength(3);
});

test('failures are retried after 50ms, doubling to the limit, and a success starts afresh', async () => {
  const { running, lines, add, end, advance } = setUp();
  const failsAndWaits = async (delay: number) => {
    await end('a', new Error('the cause'));
    await advance(delay - 1);
    expect(running).toEqual([]);
    await advance(1);
  };
  await add('a');
  for (const delay of [50, 100, 200, 300, 300]) await failsAndWaits(delay);
  await end('a', requeueAfter(10));
  await advance(10);
  await failsAndWaits(50);
  expect(running).toHaveLength(1);
  expect(lines[0]).toMatchObject({ key: 'a', error: 'the cause', failures: 1, reconcileId: expect.any(String) });
  expect(lines[1].reconcileId).not.toBe(lines[0].reconcileId);
});

test('a full lane holds back no other, and serves its keys oldest first', async () => {
  const { queue, begun, add, end, advance } = setUp({ lane: (key) => key[0] });
  await add('d1', 'd2', 'd3');
  await advance(4000);
  await add('d4', 'l1');
  expect(begun).toEqual(['d1', 'd2', 'l1']);
  expect(queue.measure()).toEqual({ depth: 2, running: 3, oldestSeconds: 4 });
  await end('d2');
  expect(begun).toEqual(['d1', 'd2', 'l1', 'd3']);
});

test('whether a key is ours is asked when its turn comes, not when it is added', async () => {
  const ours = new Set(['a', 'b']);
  const { begun, add, end } = setUp({ concurrency: 1, accepts: (key) => ours.has(key) });
  await add('a', 'b', 'c');
  ours.delete('b');
  ours.add('c');
  await end('a');
  expect(begun).toEqual(['a', 'c']);
});

test('stopping waits for running reconciles and begins no other', async () => {
  const { queue, begun, add, end, advance } = setUp({ concurrency: 1 });
  await add('timer');
  await end('timer', requeueAfter(10));
  await add('a', 'b');
  let stopped = false;
  void queue.stop().then(() => (stopped = true));
  await add('a', 'c');
  expect(stopped).toBe(false);
  await end('a');
  expect(stopped).toBe(true);
  await advance(1000);
  expect(begun).toEqual(['timer', 'a']);
});

test('a long run of reconciles that never wait leaves room for other work', async () => {
  let reconciles = 0;
  const { add } = setUp({ reconcile: async () => (reconciles++, done) });
  await add(...Array.from({ length: 1000 }, (_, index) => String(index)));
  expect(reconciles).toBeGreaterThan(0);
  expect(reconciles).toBeLessThan(10);
});

test('in any order of events no added key is lost, no key runs twice at once, and no lane overflows', async () => {
  const step = fc.oneof(
    fc.record({ add: fc.constantFrom('a1', 'a2', 'a3', 'b1', 'b2', 'b3'), settle: fc.boolean() }),
    fc.record({ end: fc.nat(), outcome: fc.constantFrom(done, requeueAfter(1), requeueAfter(100), new Error('no')) }),
    fc.record({ advance: fc.integer({ min: 1, max: 200 }) }),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 60, size: 'max' }), async (steps) => {
      const { queue, begun, running, settle, end, advance } = setUp({ lane: (key) => key[0] });
      // For each key, how many reconciles had begun when it last asked for another.
      const owed = new Map<string, number>();
      let asked = 0;
      const ask = (key: string) => (asked++, owed.set(key, begun.length));
      queue.start();
      for (const next of steps) {
        if ('add' in next) {
          ask(next.add);
          queue.add(next.add);
          if (next.settle) await settle();
        } else if ('advance' in next) {
          await advance(next.advance);
        } else if (running.length > 0) {
          const { key } = running[next.end % running.length];
          if (next.outcome !== done) ask(key);
          await end(key, next.outcome);
        }
        const keys = running.map((run) => run.key);
        expect(new Set(keys).size).toBe(keys.length);
        for (const lane of 'ab') expect(keys.filter((key) => key[0] === lane).length).toBeLessThanOrEqual(2);
      }
      await advance(1000);
      while (running.length > 0) await end(running[0].key);
      for (const [key, from] of owed) expect(begun.slice(from)).toContain(key);
      expect(begun.length).toBeLessThanOrEqual(asked);
      expect(queue.measure()).toEqual({ depth: 0, running: 0, oldestSeconds: 0 });
    }),
  );
});

test("a namespace's backlog holds no other namespace up", async () => {
  const { begun, add, end } = setUp({ concurrency: 1 });
  await add('a/1', 'a/2', 'a/3', 'b/1');
  for (const key of ['a/1', 'b/1', 'a/2']) await end(key);
  expect(begun).toEqual(['a/1', 'b/1', 'a/2', 'a/3']);
});

test('a namespace whose reconciles never end leaves a worker for the others', async () => {
  const { begun, add, end } = setUp({ concurrency: 3 });
  await add('a/1', 'a/2', 'a/3');
  await add('b/1');
  await end('b/1');
  expect(begun).toEqual(['a/1', 'a/2', 'b/1']);
  await end('a/1');
  expect(begun.at(-1)).toBe('a/3');
});
