import { again, done } from '@belay/controller';
import { ManualClock } from '@belay/k8s';
import { expect, test, vi } from 'vitest';
import { atRest, lookAgain, startLoop } from './loop';

/** A loop whose passes the test runs itself. Unless told otherwise, caches and live reads show nothing to do. */
function scene({ owns = true } = {}) {
  const clock = new ManualClock();
  const glance = vi.fn(() => atRest());
  const look = vi.fn(async () => atRest());
  let reconcile;
  const queue = (options) => {
    reconcile = options.reconcile;
    return { add: () => undefined };
  };
  const loop = startLoop(
    { clock, replicas: { owns: () => owns }, queue },
    { name: 'test', keys: () => [], glance, look },
  );
  return { clock, glance, look, loop, pass: () => reconcile('key', {}) };
}

test.each([
  ['a wake-up', 'wake', true, 0],
  ['a nudge', 'nudge', true, 1],
  ["a nudge for another replica's key", 'nudge', false, 0],
])('%s that the caches cannot explain costs so many live looks', async (_, call, owns, looks) => {
  const { loop, look, pass } = scene({ owns });
  loop[call]('key');
  expect([await pass(), await pass()]).toEqual([done, done]);
  expect(look).toHaveBeenCalledTimes(looks);
});

test('what the caches cannot settle is looked at live', async () => {
  const { glance, look, pass } = scene();
  glance.mockReturnValue(undefined);
  look.mockResolvedValue(atRest(500));
  expect(await pass()).toEqual(again(500));
});

test('what waits is looked at live in time, whatever the caches say meanwhile', async () => {
  const { clock, glance, look, pass } = scene();
  glance.mockReturnValueOnce(lookAgain(1000)).mockReturnValueOnce(lookAgain(1000));
  expect(await pass()).toEqual(again(1000));
  await clock.advance(400);
  expect([await pass(), await pass()]).toEqual([again(600), again(600)]);
  expect(look).not.toHaveBeenCalled();
  await clock.advance(600);
  expect(await pass()).toEqual(done);
  expect(look).toHaveBeenCalledOnce();
});

test('a live look that fails is repeated live', async () => {
  const { loop, look, pass } = scene();
  look.mockRejectedValueOnce(new Error('away'));
  loop.nudge('key');
  await expect(pass()).rejects.toThrow('away');
  await pass();
  expect(look).toHaveBeenCalledTimes(2);
});

test('a nudge during a live look is not spent by it', async () => {
  const { loop, look, pass } = scene();
  look.mockImplementationOnce(async () => {
    loop.nudge('key');
    return atRest();
  });
  loop.nudge('key');
  expect(await pass()).toEqual(again(0));
  await pass();
  expect(look).toHaveBeenCalledTimes(2);
});
