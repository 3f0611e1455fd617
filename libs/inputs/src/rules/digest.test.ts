import { expect, test } from 'vitest';
import { inputDigest } from './digest';

// The expected values are SHA-256 of the JSON in each comment, cut to 40 digits.
test('the digest never changes, or every release there is would be upgraded', () => {
  // {"chart":"c0ffee","values":{}}
  expect(inputDigest('c0ffee', {})).toBe('d56dda8fb44780f31e98074cbd55bbc34c7b06f1');
  // {"chart":"c0ffee","values":{"a":{"x":null,"y":"é"},"b":[1.5,true,"007"]}}
  expect(inputDigest('c0ffee', { b: [1.5, true, '007'], a: { y: 'é', x: null } })).toBe(
    '9496607f41de6eaef3eea5315dc271eea4eabf4c',
  );
  expect(inputDigest('c0ffee', {}, { postRenderers: [], postRenderHooks: true })).toBe(
    'd56dda8fb44780f31e98074cbd55bbc34c7b06f1',
  );
  // {"chart":"c0ffee","postRenderers":[{"kustomize":{"patches":[{"patch":"a"}]}}],"values":{}}
  expect(
    inputDigest(
      'c0ffee',
      {},
      { postRenderers: [{ kustomize: { patches: [{ patch: 'a' }] } }], postRenderHooks: false },
    ),
  ).toBe('ef57ae4dca186e1a136e0b18052e92add92711c0');
});

test.each([
  ['null from absent', { a: null }, {}],
  ['a number from its text', { a: 1 }, { a: '1' }],
  ['one order of a list from another', { a: [1, 2] }, { a: [2, 1] }],
])('it tells %s', (_, one, other) => {
  expect(inputDigest('c0ffee', one)).not.toBe(inputDigest('c0ffee', other));
});

test('post-rendering the hooks is a change', () => {
  const postRenderers = [{ kustomize: {} }];
  expect(inputDigest('c0ffee', {}, { postRenderers, postRenderHooks: true })).not.toBe(
    inputDigest('c0ffee', {}, { postRenderers }),
  );
});

test('common metadata is an input, and so is whether hooks get it', () => {
  const commonMetadata = { labels: { team: 'shop' } };
  const settings = [
    {},
    { commonMetadata },
    { commonMetadata, postRenderHooks: true },
    { commonMetadata: { labels: {} } },
  ];
  expect(new Set(settings.map((each) => inputDigest('c0ffee', {}, each))).size).toBe(4);
  expect(inputDigest('c0ffee', {}, { commonMetadata, postRenderHooks: false })).toBe(
    inputDigest('c0ffee', {}, { commonMetadata }),
  );
});
