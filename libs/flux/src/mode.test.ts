import { expect, test } from 'vitest';
import { effectiveMode } from './mode';

const withMode = (mode?: string) => ({
  metadata: { annotations: mode === undefined ? undefined : { 'belay.dev/flux-mode': mode } },
});

test.each([
  ['observe', undefined, undefined, 'observe'],
  ['off', 'enforce', undefined, 'enforce'],
  ['enforce', 'off', undefined, 'off'],
  ['enforce', undefined, 'observe', 'observe'],
  ['observe', 'enforce', 'off', 'off'],
  ['observe', undefined, 'enforce', 'observe'],
  ['enforce', 'off', 'enforce', 'off'],
  ['observe', 'enforce', 'enforce', 'enforce'],
  ['observe', 'Enforce', undefined, 'observe'],
  ['off', 'on', undefined, 'off'],
  ['enforce', 'of', undefined, 'observe'],
  ['enforce', undefined, '', 'observe'],
  ['enforce', 'off', 'nonsense', 'off'],
] as const)('the setting %s, the namespace %j and the HelmRelease %j give %s', (setting, namespace, own, expected) => {
  expect(effectiveMode(setting, withMode(namespace), withMode(own))).toBe(expected);
});
