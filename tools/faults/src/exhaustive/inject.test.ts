import { expect, test } from 'vitest';
import { findWrite, injectFault } from './inject';

const patch = (): any => {
  const target = { verb: 'patch', resource: 'configmaps', subresource: '', namespace: 'shop' };
  return { ...target, write: true, fromHelm: true, status: undefined };
};
const write = (occurrence: number) => ({ app: 'deployer', signature: 'deployer.helm/patch/configmaps', occurrence });
const second = () => findWrite({ pod: { app: 'deployer' } as any, namespace: 'shop' }, write(2));

test("helm's second write is found though the first has no answer yet", () => {
  const { isNext } = second();
  expect([patch(), patch()].map(isNext)).toEqual([false, true]);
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

test('a kill that finds no helm has not fired', () => {
  const rule = { caught: [patch()] };
  const proxy = { holdReply: () => rule, crashBefore: (_: unknown, kill: () => void) => (kill(), rule) };
  const injection: any = { world: { helmRuns: () => [] }, pod: { app: 'deployer', proxy }, namespace: 'shop' };
  expect(injectFault(injection, { scenario: 'install', kind: 'kill-helm', ...write(1) }).hasFired()).toBe(false);
});
