import { expect, test } from 'vitest';
import { cleanLine } from '../messages/clean';
import { sourcesFor } from './sources';

const release = { namespace: 'shop', name: 'web' };
const command = {
  ...{ name: 'render', mode: 'install', revision: 1, timeout: 1, chart: Buffer.from('no archive') },
  values: { password: 'Xk29vq', type: 'Loadbalancer' },
  postRenderers: [{ kustomize: { images: [{ name: 'quux' }] } }],
};

test('an error hides what came from a Secret, and shows what the Release itself does', async () => {
  const sources = await sourcesFor(release, { ...command, secrets: ['Xk29vq'] });
  expect(cleanLine('cannot patch "quux": Loadbalancer with Xk29vq', sources)).toBe(
    'cannot patch "quux": Loadbalancer with <hidden>',
  );
});

test('nothing is hidden if no secret went into the run', async () => {
  expect(await sourcesFor(release, command)).toBeUndefined();
});
