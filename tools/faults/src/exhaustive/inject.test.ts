import { expect, test } from 'vitest';
import { findWrite } from './inject';

const patch = (app = 'deployer'): any => {
  const target = { verb: 'patch', resource: 'configmaps', subresource: '', namespace: 'shop' };
  return { ...target, write: true, userAgent: `belay-${app}`, status: undefined };
};
const second = () =>
  findWrite({ namespace: 'shop' }, { app: 'deployer', signature: 'deployer/patch/configmaps', occurrence: 2 });

test('the second write is found though the first has no answer yet', () => {
  const { isNext } = second();
  expect([patch(), patch()].map(isNext)).toEqual([false, true]);
});

test("another app's write through the same proxy does not count", () => {
  const { isNext } = second();
  expect([patch('finalizer'), patch(), patch()].map(isNext)).toEqual([false, false, true]);
});

test.each([
  [200, true],
  [409, false],
])('after a write that got %i, the next is the second: %s', (status, isSecond) => {
  const { isNext, isStored } = second();
  const first = patch();
  isNext(first);
  isStored(Object.assign(first, { status }));
  expect(isNext(patch())).toBe(isSecond);
});
