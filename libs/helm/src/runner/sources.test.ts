import { expect, test } from 'vitest';
import { cleanLine } from '../messages/clean';
import { sourcesFor } from './sources';

test('a rollback hides what only the old revision has, and shows what the Release still does', async () => {
  const stored = { files: new Map(), values: { password: 'root', type: 'Loadbalancer' }, clear: [{ name: 'quux' }] };
  const sources = await sourcesFor(
    { namespace: 'shop', name: 'web' },
    {
      ...{ name: 'rollback', revision: 1, wait: true, maxHistory: 5, timeout: 1, stored },
      ...{ values: { password: 'Xk29vq', type: 'Loadbalancer' }, secrets: ['Xk29vq'] },
    },
  );
  expect(cleanLine('cannot patch "quux": Loadbalancer with root or Xk29vq', sources)).toBe(
    'cannot patch "quux": Loadbalancer with <hidden> or <hidden>',
  );
});
