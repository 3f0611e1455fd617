import { ManualClock } from '@belay/k8s';
import { expect, test, vi } from 'vitest';
import { CheckedReconciler } from './cached-check';
import { done, requeueAfter, resyncAfter } from './reconciler';

/** Unless told otherwise, the caches and the live reads show nothing to do. */
function setUp() {
  const clock = new ManualClock();
  const check = vi.fn(() => done);
  const live = vi.fn(async () => done);
  const reconciler = new CheckedReconciler(check, live, clock);
  return { clock, check, live, reconciler, reconcile: () => reconciler.reconcile('key', {}) };
}

test.each([
  ['is not required', false, 0],
  ['is required', true, 1],
])('with nothing to do in the caches, a live reconcile that %s runs so often', async (_, isRequired, runs) => {
  const { reconciler, live, reconcile } = setUp();
  if (isRequired) reconciler.requireLive('key');
  expect([await reconcile(), await reconcile()]).toEqual([done, done]);
  expect(live).toHaveBeenCalledTimes(runs);
});

test('what the caches cannot decide is reconciled live', async () => {
  const { check, live, reconcile } = setUp();
  check.mockReturnValue(undefined);
  live.mockResolvedValue(resyncAfter(500));
  expect(await reconcile()).toEqual(requeueAfter(500));
});

test('what waits is reconciled live in time, whatever the caches say meanwhile', async () => {
  const { clock, check, live, reconcile } = setUp();
  check.mockReturnValueOnce(requeueAfter(1000)).mockReturnValueOnce(requeueAfter(1000));
  expect(await reconcile()).toEqual(requeueAfter(1000));
  await clock.advance(400);
  expect([await reconcile(), await reconcile()]).toEqual([requeueAfter(600), requeueAfter(600)]);
  expect(live).not.toHaveBeenCalled();
  await clock.advance(600);
  expect(await reconcile()).toEqual(done);
  expect(live).toHaveBeenCalledOnce();
});

test('a live reconcile that fails is repeated live', async () => {
  const { reconciler, live, reconcile } = setUp();
  live.mockRejectedValueOnce(new Error('away'));
  reconciler.requireLive('key');
  await expect(reconcile()).rejects.toThrow('away');
  await reconcile();
  expect(live).toHaveBeenCalledTimes(2);
});

test('a live reconcile does not satisfy a request for one that came while it ran', async () => {
  const { reconciler, live, reconcile } = setUp();
  live.mockImplementationOnce(async () => {
    reconciler.requireLive('key');
    return done;
  });
  reconciler.requireLive('key');
  expect(await reconcile()).toEqual(requeueAfter(0));
  await reconcile();
  expect(live).toHaveBeenCalledTimes(2);
});
