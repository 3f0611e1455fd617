import { objectId } from '@belay/helm';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { batchesOf, droppedBy, groupsOf, inUninstallOrder, plan, surplusRevisions } from './plan';

const refOf = (kind, name = 'a') => ({ apiVersion: 'v1', kind, namespace: 'shop', name });
const map = refOf('ConfigMap');
const crd = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', name: 'a' };
const ids = new Set([objectId(map)]);

const liveWith = (annotations) => ({ metadata: { annotations } });
const of = (name, more = {}) =>
  liveWith({ 'meta.helm.sh/release-namespace': 'shop', 'meta.helm.sh/release-name': name, ...more });
const [ours, theirs, unmarked, hook] = [
  of('web'),
  of('db'),
  liveWith(undefined),
  liveWith({ 'helm.sh/hook': 'pre-install' }),
];

const planFor = (ref, live, facts) =>
  plan({
    ...{
      release: { namespace: 'shop', name: 'web' },
      objects: [],
      dropped: [],
      live: new Map([[objectId(ref), live]]),
    },
    ...{ listed: new Set(), crds: [], hooks: new Set(), data: new Set(), listedElsewhere: new Set() },
    ...{ takeOver: false, isRollback: false, ...facts },
  });

test.each([
  ['does not exist', 'create', map, undefined, {}],
  ["is the release's", 'update', map, ours, {}],
  ['has lost its annotations, and is in the inventory', 'update', map, unmarked, { listed: ids }],
  ["is nobody's", 'refuse', map, unmarked, {}],
  ["is nobody's, with takeOver", 'take over', map, unmarked, { takeOver: true }],
  ["is nobody's, in a rollback", 'take over', map, unmarked, { isRollback: true }],
  ["was this release's hook", 'take over', map, hook, { hooks: ids }],
  ["is another release's hook", 'refuse', map, hook, {}],
  ['only has the name of a hook', 'refuse', map, unmarked, { hooks: ids }],
  ['was in crds/', 'take over', crd, unmarked, { crds: ['a'] }],
  ['is a CRD from elsewhere', 'refuse', crd, unmarked, { crds: ['b'] }],
  ['only has the name of a CRD', 'refuse', map, unmarked, { crds: ['a'] }],
  ["is another release's, though in the inventory", 'refuse', map, theirs, { listed: ids }],
  ["is another release's, in a rollback", 'skip', map, theirs, { isRollback: true }],
  ['another release has left, with takeOver', 'take over', map, theirs, { takeOver: true }],
  ['another release lists, with takeOver', 'refuse', map, theirs, { takeOver: true, listedElsewhere: ids }],
])('an object of the chart that %s: %s', (_, action, ref, live, facts) => {
  const object = { ref, body: {} };
  const expected = action === 'refuse' || action === 'skip' ? { action, ref, live } : { action, object };
  expect(planFor(ref, live, { objects: [object], ...facts })).toEqual([expected]);
});

test.each([
  ["is the release's", 'delete', ours, {}, {}],
  ['holds data', 'keep', ours, {}, { data: ids }],
  ['the chart marked as kept', 'keep', ours, { keep: true }, {}],
  ['an earlier revision kept', 'keep', ours, { dropped: true }, {}],
  ['a person has marked as kept', 'keep', of('web', { 'helm.sh/resource-policy': 'keep' }), {}, {}],
  ['is gone', undefined, undefined, { keep: true }, {}],
  ["is nobody's", undefined, unmarked, {}, {}],
  ["is another release's", undefined, theirs, {}, {}],
])('an object that the chart has dropped, and that %s: %s', (_, action, live, marks, facts) => {
  expect(planFor(map, live, { dropped: [{ ...map, ...marks }], ...facts })).toEqual(
    action ? [{ action, ref: map }] : [],
  );
});

test('what has become a hook, or has moved to crds/, is not dropped', () => {
  const [object, hooked] = [refOf('Secret'), refOf('Pod')];
  const revision = { objects: [{ ref: object }], hooks: [{ ref: hooked }] };
  const items = [object, hooked, map, crd, { ...crd, name: 'b' }];
  expect(droppedBy({ ...revision, crdNames: ['a'] }, items)).toEqual([map, { ...crd, name: 'b' }]);
  expect(droppedBy(revision, items)).toEqual(items.slice(2));
});

test('batches keep the order, and end exactly where the kind changes', () => {
  fc.assert(
    fc.property(fc.array(fc.constantFrom('A', 'B', 'C')), (kinds) => {
      const batches = batchesOf(kinds.map((kind) => ({ ref: { kind } })));
      expect(batches.map((batch) => batch.map(({ ref }) => ref.kind).join(''))).toEqual(
        kinds.join('').match(/(.)\1*/g) ?? [],
      );
    }),
  );
});

test.each([
  ['', []],
  ['AAAABBBBC', ['AAAABBBB', 'C']],
  ['ABBBBBBBBBCD', ['A', 'BBBBBBBBB', 'CD']],
])('the objects %s are grouped by eight at most, and no kind is split', (kinds, expected) => {
  const groups = groupsOf([...kinds].map((kind) => ({ ref: { kind } })));
  expect(groups.map((group) => group.map(({ ref }) => ref.kind).join(''))).toEqual(expected);
});

test("objects are deleted in Helm's order of kinds, and other kinds last, by name", () => {
  const kinds = [
    'ValidatingWebhookConfiguration',
    'Service',
    'Deployment',
    'Secret',
    'PriorityClass',
    'Gadget',
    'Widget',
  ];
  fc.assert(
    fc.property(fc.shuffledSubarray(kinds, { minLength: kinds.length }), (shuffled) => {
      expect(inUninstallOrder(shuffled.map((kind) => refOf(kind))).map(({ kind }) => kind)).toEqual(kinds);
    }),
  );
});

describe('a history that is too long', () => {
  const surplus = (statuses, max) =>
    surplusRevisions(
      statuses.map((status, index) => ({ status, number: index + 1 })),
      max,
    ).map(({ number }) => number);

  test.each([
    [6, []],
    [5, []],
    [4, [2]],
    [3, [2, 4]],
    [2, [2, 4, 1]],
    [1, [2, 4, 1]],
  ])('for %i loses %j: failed revisions first, and never the newest or a deployed one', (max, numbers) => {
    expect(surplus(['superseded', 'failed', 'deployed', 'failed', 'failed'], max)).toEqual(numbers);
  });
});
