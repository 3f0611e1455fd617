import { describe, expect, test } from 'vitest';
import { crdsDiffer, planCrd } from './crds';

const version = (name, properties = {}, more = {}) => ({
  name,
  served: true,
  schema: { openAPIV3Schema: { properties } },
  ...more,
});
const crd = (versions, spec = {}) => ({ spec: { versions, ...spec } });
const withFields = (properties) => crd([version('v1', properties)]);
const text = { type: 'string' };
const [small, large, other] = [withFields({ a: text }), withFields({ a: text, b: text }), withFields({ b: text })];
const storing = (...storedVersions) => ({ ...small, status: { storedVersions } });
const losing = (what) => ({
  action: 'conflict',
  why: `something else installed it, and the chart would remove or change ${what}`,
});

test.each([
  ['is missing', 'Create', small, undefined, false, 'create'],
  ['differs', 'Create', large, small, true, 'leave'],
  ["is someone else's", 'CreateReplace', other, large, false, 'update'],
  ["is the release's, and loses a field", 'Upgrade', small, large, true, 'update'],
  ['keeps its stored version', 'Upgrade', large, storing('v1'), true, 'update'],
  ["is someone else's, and only grows", 'Upgrade', large, small, false, 'update'],
  ["is someone else's, and has all the chart's fields", 'Upgrade', small, large, false, 'leave'],
  [
    "lacks one of the chart's versions",
    'Upgrade',
    crd([version('v1'), version('v2')]),
    withFields({}),
    false,
    'update',
  ],
  ['does not serve it', 'Upgrade', small, crd([version('v1', { a: text }, { served: false })]), false, 'update'],
  [
    'lacks only one that is not served',
    'Upgrade',
    crd([version('v1'), version('v2', {}, { served: false })]),
    small,
    false,
    'leave',
  ],
  [
    'lacks a nested field',
    'Upgrade',
    withFields({ a: { properties: { b: text } } }),
    withFields({ a: {} }),
    false,
    'update',
  ],
  [
    'allows any field there',
    'Upgrade',
    withFields({ a: { properties: { b: text } } }),
    withFields({ a: { 'x-kubernetes-preserve-unknown-fields': true } }),
    false,
    'leave',
  ],
])('a CRD that %s, under %s', (_, policy, chart, live, wasDeployed, action) => {
  expect(planCrd(chart, live, policy, wasDeployed)).toEqual({ action });
});

test("not even the release's own CRD drops a stored version", () => {
  expect(planCrd(large, storing('v1', 'v0'), 'Upgrade', true)).toEqual({
    action: 'conflict',
    why: 'objects are stored in its version v0, which the chart drops',
  });
});

describe("someone else's CRD, to which the chart adds a version,", () => {
  const change = (live, { spec }) =>
    planCrd({ spec: { ...spec, versions: [...spec.versions, version('v9')] } }, live, 'Upgrade', false);
  const ofField = (before, after) => change(withFields({ a: before }), withFields({ a: after }));
  const converting = (name, namespace, strategy = 'Webhook') =>
    crd([], { conversion: { strategy, webhook: { clientConfig: { service: { name, namespace } } } } });
  const withSubresources = (subresources) => crd([version('v1', {}, { subresources })]);

  test.each([
    ['a in its version v1', small, other],
    ['its version v1', small, crd([])],
    ['its version v1', small, crd([version('v1', { a: text }, { served: false })])],
    [
      'the schema in its version v1',
      withFields({}),
      crd([version('v1', {}, { schema: { openAPIV3Schema: { required: ['a'] } } })]),
    ],
    [
      'the subresource scale of its version v1',
      withSubresources({ status: {}, scale: {} }),
      withSubresources({ status: {} }),
    ],
    ['its conversion webhook', converting('a', 'b'), converting('a', 'b', 'None')],
    ['its conversion webhook', converting('a', 'b'), converting('c', 'b')],
    ['its conversion webhook', converting('a', 'b'), converting('a', 'c')],
  ])('does not lose %s', (what, live, chart) => expect(change(live, chart)).toEqual(losing(what)));

  test.each([
    [converting('a', 'b'), converting('a', 'b')],
    [crd([]), converting('a', 'b')],
    [withSubresources({ status: {} }), withSubresources({ status: {}, scale: {} })],
  ])('may keep or gain a conversion webhook or a subresource: %#', (live, chart) => {
    expect(change(live, chart)).toEqual({ action: 'update' });
  });

  test.each([
    [text, { type: 'integer' }, 'a'],
    [text, {}, 'a'],
    [text, { ...text, format: 'date' }, 'a'],
    [{}, { maxLength: 1 }, 'a'],
    [{ pattern: 'a' }, { pattern: 'b' }, 'a'],
    [{}, { default: false }, 'a'],
    [{ nullable: true }, { nullable: false }, 'a'],
    [{ required: ['x'] }, { required: ['x', 'y'] }, 'a'],
    [{}, { enum: ['x'] }, 'a'],
    [{ enum: ['x', 'y'] }, { enum: ['x'] }, 'a'],
    [{ additionalProperties: true }, { additionalProperties: text }, 'a'],
    [{ additionalProperties: text }, {}, 'a'],
    [{ default: { x: 1 } }, { default: { x: 2 } }, 'a'],
    [{ additionalProperties: text }, { additionalProperties: {} }, 'a.*'],
    [{ items: { properties: { b: text, c: text } } }, { items: { properties: { b: text } } }, 'a[].c'],
  ])('does not have %j narrowed to %j', (before, after, path) => {
    expect(ofField(before, after)).toEqual(losing(`${path} in its version v1`));
  });

  test.each([
    [{ description: 'old' }, { description: 'new', title: 'new' }],
    [{ minLength: 1, maximum: 1, pattern: 'a', 'x-kubernetes-validations': [{}] }, {}],
    [{}, { nullable: false, format: '', 'x-kubernetes-list-map-keys': [] }],
    [{ required: ['x', 'y'] }, { required: ['y'] }],
    [{ enum: ['x'] }, {}],
    [{ enum: ['x'] }, { enum: ['y', 'x'] }],
    [{ default: { id: 2 ** 60 } }, { default: { id: 2n ** 60n + 1n } }],
    [{ additionalProperties: { maxLength: 1 } }, { additionalProperties: {} }],
  ])('may be widened: %#', (before, after) => expect(ofField(before, after)).toEqual({ action: 'update' }));
});

test('two CRDs differ if either has more, and not in their descriptions', () => {
  const described = withFields({ a: { ...text, description: 'words' } });
  expect([crdsDiffer(small, large), crdsDiffer(large, small), crdsDiffer(small, described)]).toEqual([
    true,
    true,
    false,
  ]);
});
