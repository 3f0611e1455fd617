import { carryOver } from '@belay/k8s';
import fc from 'fast-check';
import { applyPatch } from 'rfc6902';
import { describe, expect, test } from 'vitest';
import { decide, patchOf } from './decide';
import { reassign } from './managed-fields';
import { policyFor, webhooksFor } from './policies';
import { isRebuilt } from './rebuilt';
import { restoredMessage, warningsOf } from './messages';

const SKIP = 'belay.dev/skip-guard';
const born = { uid: 'u', creationTimestamp: '2030-01-01T00:00:00Z' };

// prettier-ignore
test.each([
  ['a manifest', {}, { ...born, generation: 1 }, true],
  ['a Go struct with the UID', { uid: 'u', creationTimestamp: null }, { ...born, generation: 1 }, true],
  ['a patch', { ...born, generation: 1 }, { ...born, generation: 1 }, false],
  ['a manifest, of a kind with no generation', { creationTimestamp: null }, born, true],
  ['a patch, of such a kind', born, born, false],
  ['a patch of such a kind that removes the creation time', { uid: 'u' }, born, false],
  ['a patch of such a kind that removes the UID', { creationTimestamp: born.creationTimestamp }, born, false],
])('%s is rebuilt or not', (_what, sent, stored, rebuilt) => {
  expect(isRebuilt({ metadata: sent }, { metadata: stored })).toBe(rebuilt);
});

// prettier-ignore
test.each([
  ['true', undefined, undefined, 'honoured', false],
  ['', undefined, undefined, 'honoured', false],
  ['false', undefined, undefined, 'declined', true],
  [undefined, 'true', undefined, 'absent', true],
  ['true', 'true', undefined, 'echoed', true],
  ['again', 'true', undefined, 'honoured', false],
  ['true', undefined, 1, 'needless', false],
])('skip-guard %j over a stored %j, at generation %j, is %s and never stored', (sent, stored, generation, skip, keeps) => {
  const annotated = (value) => (value === undefined ? {} : { annotations: { [SKIP]: value } });
  const decision = decide(
    { metadata: { generation, ...annotated(sent) } },
    { metadata: { generation: 1, finalizers: ['a'], ...annotated(stored) } },
    {},
  );
  expect([decision.skip, decision.kept.length > 0]).toEqual([skip, keeps]);
  expect(JSON.stringify(decision.admitted)).not.toContain(SKIP);
});

describe('for any objects', () => {
  const plain = { requiredKeys: [], noNullPrototype: true };
  const entries = fc.dictionary(fc.constantFrom('a', 'mine/a', 'x/~y', 'shard'), fc.constantFrom('', '1'), plain);
  const names = fc.shuffledSubarray(['a', 'b']);
  const ownerReferences = names.map((uids) => uids.map((uid) => ({ apiVersion: 'v1', kind: 'Pod', name: uid, uid })));
  const object = fc.record(
    {
      metadata: fc.record({ labels: entries, annotations: entries, finalizers: names, ownerReferences }, plain),
      spec: fc.record({ suspend: fc.boolean(), id: fc.constant('hunter2') }, plain),
    },
    { ...plain, requiredKeys: ['metadata'] },
  );
  const policy = { ownedPrefixes: ['mine/'], liveLabels: ['shard'] };
  const read = (source) => ({ ...source, metadata: { ...source.metadata, generation: 1 } });

  test('the patch turns a rebuilt one into its carry-over, and holds nothing else of the spec', () =>
    fc.assert(
      fc.property(object, object, (sent, stored) => {
        const patch = patchOf(sent, decide(sent, read(stored), policy));
        const patched = structuredClone(sent);
        expect(applyPatch(patched, patch).filter(Boolean)).toEqual([]);
        delete patched.metadata.managedFields;
        expect(patched).toEqual(carryOver(sent, stored, policy).object);
        expect(JSON.stringify(patch)).not.toContain('hunter2');
      }),
    ));

  test('one that came from a read is never patched', () =>
    fc.assert(
      fc.property(object, object, (sent, stored) => {
        expect(patchOf(read(sent), decide(read(sent), read(stored), policy))).toEqual([]);
      }),
    ));
});

test('a restored field goes back to each owner that it had, and to no other', () => {
  const entry = (manager, time, labels, more = {}) => ({
    manager,
    operation: 'Update',
    time,
    fieldsV1: { ...(labels && { 'f:labels': labels }), ...more },
  });
  const stored = [
    entry('tool', '1', undefined, { 'f:spec': {} }),
    entry('first', '2', { '.': {}, 'f:kept': {}, 'f:dropped': {} }),
    entry('second', '3', { 'f:kept': {} }),
    entry('third', '3', { 'f:dropped': {} }),
  ];
  const sent = [entry('tool', '4', { 'f:kept': {}, 'f:skip': {} }, { 'f:spec': {} })];
  expect(reassign({ sent, stored }, { restored: [['f:labels', 'f:kept']], removed: [['f:labels', 'f:skip']] })).toEqual(
    [
      entry('first', '2', { '.': {}, 'f:kept': {} }),
      entry('second', '3', { 'f:kept': {} }),
      entry('tool', '4', undefined, { 'f:spec': {} }),
    ],
  );
});

test("a write that changes nothing once its live label is back does not even move its writer's time", () => {
  const labelled = (shard, time) => ({
    labels: { shard },
    managedFields: [{ manager: 'tool', time, fieldsV1: { 'f:metadata': { 'f:labels': { 'f:shard': {} } } } }],
  });
  const stored = { metadata: { generation: 1, ...labelled('live', '1') }, status: {} };
  const { admitted, changes } = decide({ metadata: labelled('stale', '2') }, stored, { liveLabels: ['shard'] });
  expect([admitted.metadata, changes]).toEqual([labelled('live', '1'), false]);
});

const owner = (uid) => ({ apiVersion: 'v1', kind: 'Pod', name: uid, uid });
const managed = (manager, fieldsV1) => ({ manager, fieldsV1 });
const under = (map, ...keys) => ({ 'f:metadata': { [`f:${map}`]: Object.fromEntries(keys.map((key) => [key, {}])) } });
const TOOL = managed('tool', under('labels', 'f:own'));

test.each([
  ['finalizer', { finalizers: ['a'] }, undefined, under('finalizers', 'v:"a"')],
  ['owner', { ownerReferences: [owner('a')] }, undefined, under('ownerReferences', 'k:{"uid":"a"}')],
  ['label', { labels: { a: '1' } }, undefined, under('labels', 'f:a')],
  ['annotation', { annotations: { a: '1' } }, undefined, under('annotations', 'f:a')],
  ['suspension', {}, { suspend: true }, { 'f:spec': { 'f:suspend': {} } }],
])('a kept %s is still managed by whoever set it, and what was dropped is not', (_, metadata, spec, fields) => {
  const before = managed('other', { ...fields, 'f:data': {} });
  const stored = { metadata: { generation: 1, ...metadata, managedFields: [before] }, spec };
  const { admitted } = decide({ metadata: { labels: { own: '1' }, managedFields: [TOOL] } }, stored, {});
  expect(admitted.metadata.managedFields).toEqual([managed('other', fields), TOOL]);
});

test("an owner that the writer states stays the writer's, beside one that is kept", () => {
  const [a, b] = ['a', 'b'].map((uid) => under('ownerReferences', `k:{"uid":"${uid}"}`));
  const { admitted } = decide(
    { metadata: { ownerReferences: [owner('b')], managedFields: [managed('tool', b)] } },
    { metadata: { generation: 1, ownerReferences: [owner('a')], managedFields: [managed('other', a)] } },
    {},
  );
  expect(admitted.metadata.managedFields).toEqual([managed('other', a), managed('tool', b)]);
});

test('skip-guard on a create is removed, and so is the claim to manage it', () => {
  const managedFields = [managed('tool', under('annotations', 'f:own', `f:${SKIP}`))];
  const decision = decide({ metadata: { annotations: { own: '1', [SKIP]: 'true' }, managedFields } }, undefined, {});
  expect(decision).toMatchObject({ skip: 'needless', changes: true });
  expect(decision.admitted.metadata).toEqual({
    annotations: { own: '1' },
    managedFields: [managed('tool', under('annotations', 'f:own'))],
  });
});

test.each([
  ['a new spec is a change', { metadata: {}, spec: { a: 1 } }, true],
  ['so is a new label', { metadata: { labels: { a: '1' } } }, true],
  ['a status is none', { metadata: {}, status: { a: 1 } }, false],
  ['nor is an empty list or map', { metadata: { labels: {}, finalizers: [], ownerReferences: [] } }, false],
])('%s', (_, sent, changes) => {
  expect(decide(sent, { metadata: { generation: 1 } }, {}).changes).toBe(changes);
});

test('a write that changes nothing adds no manager to an object that has none', () => {
  const sent = { metadata: { managedFields: [TOOL] } };
  const patch = patchOf(sent, decide(sent, { metadata: { generation: 1, finalizers: ['a'] } }, {}));
  expect(patch).toContainEqual({ op: 'remove', path: '/metadata/managedFields' });
});

test('policies give the same webhooks in any order, with each resource once', () => {
  const spec = (...names) => ({ keepSuspend: true, resources: names.map((resource) => ({ group: '', resource })) });
  const specs = [spec('pods', 'nodes'), spec('configmaps', 'pods')];
  const webhooks = webhooksFor(specs, { flux: true });
  expect(webhooksFor(specs.toReversed(), { flux: true })).toEqual(webhooks);
  expect(webhooks[1].resources.map(({ resource }) => resource)).toEqual(['configmaps', 'nodes', 'pods']);
  expect(policyFor({ group: 'example.com', resource: 'pods' }, specs)).toBeUndefined();
});

test('a warning fits its limit and names finalizers first, and no name can steer a terminal', () => {
  const labels = Array.from({ length: 100 }, (_, at) => ({ field: 'label', name: `label-${at}` }));
  const kept = [...labels, { field: 'ownerReference', name: 'Pod/\x1b[2J' }, { field: 'finalizer', name: 'hold' }];
  const warnings = warningsOf({ kept, skip: 'echoed' });
  expect(warnings[0]).toMatch(/: finalizer hold, owner Pod\/\?\[2J, label label-0, .* and \d+ more\.$/);
  expect(warnings.filter(({ length }) => length > 256)).toEqual([]);
  expect(restoredMessage(kept, 'a\nb')).toContain('by a?b');
});
