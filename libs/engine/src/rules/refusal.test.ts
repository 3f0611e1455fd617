import { ApiError, Unreachable } from '@belay/k8s';
import { describe, expect, test } from 'vitest';
import { classifyRefusal, definedBy, immutableFields, isCurable, isWebhookDown } from './refusal';

const answer = (status, message = '', causes = []) => Object.assign(new ApiError(status, 'Any', message), { causes });
const DENIED = 'admission webhook "a.example.com" denied the request: no';
const DOWN = 'Internal error occurred: failed calling webhook "a.example.com": EOF';

describe('an answer of the API server', () => {
  test.each([
    [400, DENIED, 'admission'],
    [500, DENIED.replace('webhook', '[hidden]').replace('denied', '[hidden]'), 'admission'],
    [429, DENIED, undefined],
    [500, `a proxy said: ${DENIED}`, undefined],
    [500, DOWN, undefined],
    [500, 'failed to create typed patch object (a/b): .spec.odd: field not declared in schema', 'mistyped'],
    [500, 'etcdserver: request is too large', 'invalid'],
    [500, 'rpc error: code = ResourceExhausted desc = trying to send message larger than max (3 vs. 2)', 'invalid'],
    [500, 'etcdserver: mvcc: database space exceeded', undefined],
    [500, 'a webhook said: etcdserver: request is too large', undefined],
    [500, 'a webhook said: rpc error: code = ResourceExhausted desc = larger than max', undefined],
    [400, '', 'invalid'],
    [405, '', 'invalid'],
    [413, '', 'invalid'],
    [422, '', 'invalid'],
    [401, '', undefined],
    [409, '', undefined],
    [403, 'User "a" cannot get resource "pods" in API group "" at the cluster scope', 'permission'],
    [403, 'user "a" is attempting to grant RBAC permissions not currently held', 'escalation'],
    [403, 'pods "a" is forbidden: exceeded quota', 'admission'],
    [404, 'namespaces "a" not found', 'no namespace'],
    [404, 'roles.rbac.authorization.k8s.io "a" not found', 'admission'],
    [404, 'widgets.roles.rbac.authorization.k8s.io "a" not found', undefined],
    [404, 'the server could not find the requested resource', undefined],
    [503, 'roles.rbac.authorization.k8s.io "a" not found', undefined],
  ])('%i %s is the refusal %s', (status, message, type) => {
    expect(classifyRefusal(answer(status, message))).toEqual(type && { type });
  });

  test.each([
    ["'no-root.example.com'", 'no-root.example.com'],
    ["'[hidden]'", undefined],
  ])('names the policy %s', (quoted, policy) => {
    expect(classifyRefusal(answer(422, `ValidatingAdmissionPolicy ${quoted} denied request`))).toEqual({
      type: 'admission',
      policy,
    });
  });

  test.each([
    'field is immutable',
    'cannot change roleRef',
    'may not be changed',
    'updates to parameters are forbidden',
  ])('"%s" is about an immutable field, unless something else is wrong too', (message) => {
    const causes = [{ field: 'a', message }];
    expect(classifyRefusal(answer(422, '', causes))).toEqual({ type: 'immutable', causes });
    expect(classifyRefusal(answer(422, '', [...causes, { message: 'Required value' }]))).toEqual({ type: 'invalid' });
  });

  test('is needed for a refusal, and for a webhook to be down', () => {
    expect(classifyRefusal(new Unreachable(DENIED))).toBeUndefined();
    const errors = [answer(500, DOWN), answer(400, `${DENIED} ${DOWN}`), new Error(DOWN)];
    expect(errors.map(isWebhookDown)).toEqual([true, false, false]);
  });
});

const object = (apiVersion, kind, name = 'a', body = {}) => ({
  ref: { apiVersion, kind, namespace: 'shop', name },
  body,
});
const crdOf = (kind, apiVersion = 'apiextensions.k8s.io/v1') =>
  object(apiVersion, 'CustomResourceDefinition', 'a', { spec: { group: 'example.com', names: { kind } } });

describe('a refusal of a dry run', () => {
  const [map, widget] = [object('v1', 'ConfigMap'), object('example.com/v1', 'Widget')];
  const role = (name, kind = 'Role') => object('rbac.authorization.k8s.io/v1', kind, name);
  const binding = object('rbac.authorization.k8s.io/v1', 'RoleBinding', 'a', {
    roleRef: { kind: 'Role', name: 'own' },
  });
  const [namespace, secret] = [object('v1', 'Namespace', 'shop'), object('v1', 'Secret')];
  const [hookJobs, movesFields, policy] = [true, true, { spec: { paramKind: { kind: 'ConfigMap' } } }];

  test.each([
    ['permission', 'anything', false, binding, { hookJobs, movesFields, earlier: [role('own')] }],
    ['escalation', 'its own role', true, binding, { earlier: [map, role('own')] }],
    ['escalation', 'other roles', false, binding, { hookJobs, earlier: [role('other'), role('own', 'ClusterRole')] }],
    ['immutable', 'a hook Job', true, map, { hookJobs }],
    ['immutable', 'moving fields', false, widget, { movesFields, earlier: [crdOf('Widget')] }],
    ['mistyped', 'its CRD', true, widget, { earlier: [map, crdOf('Widget')] }],
    ['mistyped', 'another CRD', false, widget, { movesFields, earlier: [crdOf('Gadget')] }],
    ['mistyped', 'a hook Job, for a custom kind', true, widget, { hookJobs }],
    ['mistyped', 'a hook Job, for a built-in kind', false, map, { hookJobs }],
    ['invalid', 'its CRD', true, widget, { earlier: [crdOf('Widget')] }],
    ['invalid', 'moving fields', true, map, { movesFields }],
    ['invalid', 'a hook Job', false, map, { hookJobs }],
    ['no namespace', 'a hook Job', true, map, { hookJobs }],
    ['no namespace', 'its Namespace', true, map, { earlier: [namespace] }],
    ['no namespace', 'another', false, map, { movesFields, earlier: [object('v1', 'Namespace', 'other')] }],
    ['admission', 'nothing', false, map, {}],
    ['admission', 'a hook Job', true, map, { hookJobs }],
    ['admission', 'moving fields', true, map, { movesFields }],
    ['admission', 'any object, for a webhook', true, map, { earlier: [secret] }],
    ['admission', 'an object that the policy cannot see', false, map, { policy, earlier: [secret] }],
    ['admission', "the policy's parameters", true, widget, { policy, earlier: [secret, map] }],
    ['admission', 'a Namespace', true, map, { policy, earlier: [namespace] }],
    ['admission', 'a role', true, map, { policy, earlier: [role('any')] }],
    ['admission', 'a policy', true, map, { policy, earlier: [object('admissionregistration.k8s.io/v1', 'Any')] }],
  ])('of the type %s can be cured by %s: %s', (type, _, expected, refused, cures) => {
    expect(isCurable({ type }, refused, { hookJobs: false, movesFields: false, earlier: [], ...cures })).toBe(expected);
  });
});

test('only a CRD defines a type', () => {
  expect([crdOf('Widget'), crdOf('Widget', 'example.com/v1')].map(definedBy)).toEqual([
    'example.com/Widget',
    undefined,
  ]);
});

describe('the immutable fields', () => {
  const message = "updates to fields other than 'replicas' are forbidden";
  const named = (wanted, live, field = 'spec', text = message) =>
    immutableFields(
      [{ field, message: text }],
      { spec: { replicas: 2, claims: wanted } },
      { spec: { replicas: 1, claims: live } },
    );

  test.each([
    ['a', 'b'],
    [
      [{ size: 1 }, { size: 2 }],
      [{ size: 1 }, { size: 1 }],
    ],
    [[1], [1, 2]],
    [[1], undefined],
    [['a'], 'a'],
    [{ a: 1, b: 1 }, { a: 1 }],
    [{ a: 1 }, undefined],
  ])('of a refused spec are those that may not change, as to %j from %j', (wanted, live) => {
    expect(named(wanted, live)).toEqual(['spec.claims']);
  });

  test.each([
    [[{ size: 1 }], [{ size: 1, mode: 'a default' }]],
    [[], undefined],
  ])('are not those that differ only by defaults, as %j from %j', (wanted, live) => {
    expect(named(wanted, live)).toEqual(['spec']);
  });

  test.each(['  ', '@@'])('are found though a diff after "%s" names them', (separator) => {
    expect(named(1, 2, 'spec', `${message}${separator}claims`)).toEqual(['spec.claims']);
  });

  test('are those that the API server names, each once', () => {
    expect(named(1, 2, 'spec.selector')).toEqual(['spec.selector']);
    expect(
      immutableFields(
        [
          { field: 'a', message },
          { field: 'a', message },
        ],
        {},
        {},
      ),
    ).toEqual(['a']);
  });
});
