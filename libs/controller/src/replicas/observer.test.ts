import { ManualClock, microTime, type Lease } from '@belay/k8s';
import fc from 'fast-check';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Observer } from './observer';
import { APP_LABEL, DRAINING_LABEL } from './rules/lease';
import { Tenure } from './rules/tenure';

const PEER = 'deployer-peer';
const OUR_LEASE = 4000;
const ITS_LEASE = 10_000;

/** One peer's Lease as the API server has it, and a watch whose events arrive only when the test delivers them. */
function setUp() {
  const clock = new ManualClock();
  const undelivered: any[] = [];
  const expired: string[] = [];
  let stored: Lease | undefined;
  let version = 0;

  const remove = () => {
    if (!stored) return;
    undelivered.push({
      type: 'deleted',
      object: { ...stored, metadata: { ...stored.metadata, resourceVersion: String(++version) } },
    });
    stored = undefined;
  };
  const client = {
    get: vi.fn(async (): Promise<any> => stored),
    delete: vi.fn(async (_kind: unknown, _key: unknown, { resourceVersion }: any) => {
      if (stored && stored.metadata.resourceVersion !== resourceVersion) return 'changed' as const;
      remove();
      return 'deleted' as const;
    }),
  };
  const observer = new Observer({
    client,
    namespace: 'belay-system',
    self: 'deployer-self',
    defaultDuration: OUR_LEASE,
    clock,
    log: pino({ level: 'silent' }),
    onChange: () => {},
    onExpired: (replica) => expired.push(replica),
  });
  const renew = ({ draining = false, released = false } = {}) => {
    const labels = { [APP_LABEL]: 'deployer', ...((draining || released) && { [DRAINING_LABEL]: 'true' }) };
    stored = {
      metadata: { name: PEER, uid: 'u', resourceVersion: String(++version), creationTimestamp: '', labels },
      // The peer's clock says 1970.
      spec: { holderIdentity: released ? undefined : PEER, leaseDurationSeconds: 10, renewTime: microTime(version) },
    };
    undelivered.push({ type: 'added', object: stored });
  };
  return {
    clock,
    client,
    observer,
    expired,
    renew,
    remove,
    stored: () => stored,
    isAlive: () => observer.isAlive(PEER),
    deliver: ({ initial = false, most = Infinity } = {}) => {
      for (const change of undelivered.splice(0, most)) observer.handleChange(change, initial);
    },
    run() {
      const stop = new AbortController();
      onTestFinished(() => stop.abort());
      void observer.run(stop.signal);
    },
    async advance(ms: number) {
      for (let left = ms; left > 0; left -= 400) await clock.advance(Math.min(left, 400));
    },
  };
}

test("a replica lives for its Lease's own duration on our clock, at no request, and is then confirmed dead", async () => {
  const { clock, client, renew, deliver, isAlive, expired } = setUp();
  renew();
  deliver();
  await clock.advance(ITS_LEASE - 1);
  expect(await isAlive()).toBe(true);
  expect(client.get).not.toHaveBeenCalled();
  await clock.advance(1);
  expect([await isAlive(), await isAlive()]).toEqual([false, false]);
  expect(expired).toEqual([PEER]);
});

test('a stalled watch makes no replica count as dead, nor keeps one dead that came back', async () => {
  const { clock, renew, deliver, isAlive } = setUp();
  renew();
  deliver();
  renew();
  await clock.advance(ITS_LEASE);
  expect(await isAlive()).toBe(true);
  await clock.advance(ITS_LEASE);
  expect(await isAlive()).toBe(false);
  renew();
  expect(await isAlive()).toBe(true);
});

test('a renewal that the watch brings during the confirming read wins over its answer', async () => {
  const { clock, client, renew, deliver, isAlive, stored } = setUp();
  renew();
  deliver();
  await clock.advance(ITS_LEASE);
  client.get.mockImplementationOnce(async () => {
    const answer = stored();
    renew({ draining: true });
    deliver();
    return answer;
  });
  expect(await isAlive()).toBe(true);
});

test('a failed read is an error, and never counts as an expiry', async () => {
  const { clock, client, renew, deliver, isAlive, expired } = setUp();
  renew();
  deliver();
  await clock.advance(ITS_LEASE);
  client.get.mockRejectedValueOnce(new Error('unreachable'));
  await expect(isAlive()).rejects.toThrow('unreachable');
  expect(expired).toEqual([]);
});

test('a replica that was only ever asked about is announced once our own lease has passed', async () => {
  const { isAlive, expired, run, advance } = setUp();
  run();
  expect(await isAlive()).toBe(true);
  await advance(OUR_LEASE - 400);
  expect(expired).toEqual([]);
  await advance(800);
  expect(expired).toEqual([PEER]);
  expect(await isAlive()).toBe(false);
});

test.each([false, true])('a deleted Lease (draining: %s) counts for its whole duration from then', async (draining) => {
  const { clock, observer, renew, remove, deliver, isAlive } = setUp();
  renew({ draining });
  deliver();
  await clock.advance(ITS_LEASE - 1);
  remove();
  deliver();
  expect(observer.peers('deployer')).toEqual([]);
  await clock.advance(ITS_LEASE - 1);
  expect(await isAlive()).toBe(true);
  await clock.advance(1);
  expect(await isAlive()).toBe(false);
});

test('a replica that released its Lease is dead at once', async () => {
  const { renew, remove, deliver, isAlive, expired } = setUp();
  renew();
  renew({ released: true });
  remove();
  deliver();
  expect(expired).toEqual([PEER]);
  expect(await isAlive()).toBe(false);
});

test('a long-dead Lease is deleted, and its replica stays dead', async () => {
  const { renew, deliver, isAlive, stored, expired, run, advance } = setUp();
  renew();
  deliver({ initial: true });
  run();
  await advance(9 * ITS_LEASE);
  expect(stored()).toBeDefined();
  await advance(2 * ITS_LEASE);
  expect(stored()).toBeUndefined();
  expect(await isAlive()).toBe(false);
  deliver();
  expect(await isAlive()).toBe(false);
  expect(expired).toEqual([PEER]);
});

test('the Lease of a replica that came back unseen is not deleted', async () => {
  const { observer, renew, deliver, stored, run, advance } = setUp();
  renew();
  deliver();
  run();
  await advance(10 * ITS_LEASE - 400);
  renew();
  await advance(1200);
  expect(stored()).toBeDefined();
  expect(observer.peers('deployer')).toEqual([PEER]);
});

test('keys are left only to a replica of the same app that was seen to renew, is not draining and has not expired', async () => {
  const { clock, observer, renew, deliver, isAlive } = setUp();
  const peersAfter = (options = {}) => (renew(options), deliver(), observer.peers('deployer'));
  renew();
  deliver({ initial: true });
  expect(observer.peers('deployer')).toEqual([]);
  expect(peersAfter()).toEqual([PEER]);
  expect(observer.peers('finalizer')).toEqual([]);
  await clock.advance(ITS_LEASE);
  await isAlive();
  expect(observer.peers('deployer')).toEqual([]);
  expect(peersAfter()).toEqual([PEER]);
  expect(peersAfter({ draining: true })).toEqual([]);
});

test.each(['', '../secrets/x', 'Upper', 'a b'])(
  'the name %j belongs to no replica, and causes no request',
  async (name) => {
    const { observer, client } = setUp();
    expect(await observer.isAlive(name)).toBe(false);
    expect(client.get).not.toHaveBeenCalled();
  },
);

test('whatever is delayed, lost or deleted, a tenure ends before any observer considers its holder dead', async () => {
  const step = fc.oneof(
    fc.constantFrom('send', 'store', 'answer', 'lose', 'deliver', 'ask', 'renew'),
    fc.integer({ min: 1, max: 8000 }),
  );
  let deaths = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 60, size: 'max' }), fc.nat(40), async (steps, deletedAt) => {
      const { clock, renew, remove, deliver, isAlive, expired } = setUp();
      const tenure = new Tenure(clock, ITS_LEASE, () => {});
      let flight: { monotonic: number; wall: number; stored: boolean } | undefined;
      renew();
      deliver({ initial: true });
      for (const [index, next] of steps.entries()) {
        const does = (action: string) => next === action || next === 'renew';
        // Deleting the Lease of a replica that came back unseen cannot be told from housekeeping.
        if (index === deletedAt && expired.length === 0) remove();
        if (typeof next === 'number') await clock.advance(next);
        if (does('send')) flight ??= { monotonic: clock.monotonic(), wall: clock.now(), stored: false };
        if (does('store') && flight?.stored === false) flight.stored = (renew(), true);
        if (does('answer') && flight?.stored) flight = void tenure.extend(flight);
        if (next === 'lose') flight = undefined;
        if (next === 'deliver') deliver({ most: 1 });
        if (next === 'ask' && !(await isAlive())) {
          deaths++;
          expect(tenure.signal().aborted).toBe(true);
        }
      }
    }),
    { numRuns: 300 },
  );
  expect(deaths).toBeGreaterThan(50);
});
