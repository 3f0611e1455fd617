import { expect, test } from 'vitest';
import { compileSelectors } from './selector';

const metadata = { name: 'web', namespace: 'shop', labels: { tier: 'front' }, annotations: { 'a/b': 'c' } };
const web = { apiVersion: 'apps/v1', kind: 'Deployment', metadata };
const selects = (target, object = web) => compileSelectors([target], 'spec.target')({ body: object });

test.each([
  [{}, true],
  [{ group: 'apps', version: 'v1', kind: 'Deployment|StatefulSet', name: 'w.*', namespace: 'shop' }, true],
  [{ kind: 'Deploy' }, false],
  [{ labelSelector: 'tier=front, !other' }, true],
  [{ labelSelector: 'tier in (back, front),other notin (x),other!=y' }, true],
  [{ labelSelector: 'tier!=front' }, false],
  [{ labelSelector: 'constructor' }, false],
  [{ annotationSelector: 'a/b==c' }, true],
])('whether the target %j selects a Deployment', (target, expected) => {
  expect(selects(target)).toBe(expected);
});

test.each([{ name: '(' }, { labelSelector: 'a b' }])('the target %j is refused', (target) => {
  expect(() => selects(target)).toThrow(/^spec\.target\[0\] is invalid: /);
});

test('a pattern that would backtrack for ever is answered', () => {
  expect(selects({ name: '(a+)+b' }, { ...web, metadata: { name: 'a'.repeat(200) } })).toBe(false);
});

test('patterns that compile to a large program are refused, alone or together', () => {
  expect(() => selects({ name: '.{1000}'.repeat(11) })).toThrow('more than 10000 instructions');
  expect(() => compileSelectors(Array(11).fill({ name: '.{1000}' }), 'spec.recreate')).toThrow('spec.recreate[9]');
});
