import { expect, test } from 'vitest';
import { Releases } from './release';

test('a Release holds large values as text, and reads as if it did not', () => {
  const metadata = { namespace: 'shop', name: 'web', uid: '1', resourceVersion: '1', creationTimestamp: '' };
  const values = { list: Array(2000).fill({}) };
  const { spec } = Releases.schema.parse({ metadata, spec: { chart: { configMapRef: { name: 'chart' } }, values } });
  expect(spec.values).not.toBe(spec.values);
  expect(JSON.parse(JSON.stringify(spec)).values).toEqual(values);
  expect({ ...spec }.values).toEqual(values);
});
