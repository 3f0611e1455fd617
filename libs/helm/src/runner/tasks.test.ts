import { sourceOf } from '@belay/values';
import { expect, test } from 'vitest';
import { cleanError, quotableValues, withoutSecrets } from './tasks';

const clear = sourceOf({ type: 'Loadbalancer' });
const secret = sourceOf({ password: 'Xk29vq' }, true);
const run = {
  release: { namespace: 'shop', name: 'web' },
  chart: Buffer.from('no archive'),
  postRenderers: [{ kustomize: { images: [{ name: 'quux' }] } }],
};
const ERROR = 'cannot patch "quux": Loadbalancer with Xk29vq';

test('an error hides what came from a Secret, and shows what the Release itself does', async () => {
  expect(await cleanError(ERROR, { ...run, values: [secret, clear] })).toBe(
    'cannot patch "quux": Loadbalancer with <hidden>',
  );
});

test('nothing is hidden if no secret went into the run', async () => {
  expect(await cleanError(ERROR, { ...run, values: [clear] })).toBe(ERROR);
});

test('of values too many to keep, the short ones stay quotable', () => {
  const long = sourceOf({ files: ['a'.repeat(20_000), 'b'.repeat(20_001)] });
  expect(quotableValues([secret, long, clear]).map((text) => text.slice(0, 12))).toEqual([
    'Loadbalancer',
    'a'.repeat(12),
  ]);
});

test('storage that others read gets neither a secret value nor notes that show one', () => {
  expect(withoutSecrets([secret, clear], 'Log in with Xk29vq')).toEqual({ config: '{"type":"Loadbalancer"}' });
  expect(withoutSecrets([secret], 'Welcome')).toEqual({ notes: 'Welcome' });
});
