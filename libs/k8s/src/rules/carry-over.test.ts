import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { carryOver, type PartialObject } from './carry-over';

const owner = (uid: string, more = {}) => ({ apiVersion: 'v1', kind: 'Pod', name: uid, uid, ...more });
const meta = (metadata: PartialObject['metadata']): PartialObject => ({ metadata });
const policy = { ownedPrefixes: ['mine/', 'ours/'], liveLabels: ['shard', 'mine/shard'] };

// prettier-ignore
test.each<[claim: string, desired: PartialObject, live: PartialObject, result: PartialObject, kept: string[]]>([
  ['nothing is added when there is nothing to keep', {}, meta({ labels: {} }), {}, []],
  ['finalizers are kept, in their order', meta({ finalizers: ['c', 'b'] }), meta({ finalizers: ['a', 'b'] }), meta({ finalizers: ['a', 'b', 'c'] }), ['finalizer a']],
  ['owner references are kept', {}, meta({ ownerReferences: [owner('a')] }), meta({ ownerReferences: [owner('a')] }), ['ownerReference Pod/a']],
  ['a controller that the writer names wins, and the other stays an owner', meta({ ownerReferences: [owner('b', { controller: true })] }), meta({ ownerReferences: [owner('a', { controller: true })] }), meta({ ownerReferences: [owner('a', { controller: false }), owner('b', { controller: true })] }), ['ownerReference Pod/a']],
  ['a controller stays one when the writer names only an owner', meta({ ownerReferences: [owner('b')] }), meta({ ownerReferences: [owner('a', { controller: true })] }), meta({ ownerReferences: [owner('a', { controller: true }), owner('b')] }), ['ownerReference Pod/a']],
  ['an owner that is no controller is kept as it is', meta({ ownerReferences: [owner('b', { controller: true })] }), meta({ ownerReferences: [owner('a')] }), meta({ ownerReferences: [owner('a'), owner('b', { controller: true })] }), ['ownerReference Pod/a']],
  ["others' labels and annotations are kept", {}, meta({ labels: { a: '1' }, annotations: { b: '' } }), meta({ labels: { a: '1' }, annotations: { b: '' } }), ['label a', 'annotation b']],
  ['the desired value of a key wins', meta({ labels: { a: '' } }), meta({ labels: { a: 'old' } }), meta({ labels: { a: '' } }), []],
  ['a removal under an owned prefix takes effect', {}, meta({ labels: { 'mine/a': '1' }, annotations: { 'mine/b': '1' } }), {}, []],
  ['the live value of a live label wins', meta({ labels: { shard: '1' } }), meta({ labels: { shard: '2' } }), meta({ labels: { shard: '2' } }), ['label shard']],
  ['a live label that the writer has right is not reported', meta({ labels: { shard: '1' } }), meta({ labels: { shard: '1' } }), meta({ labels: { shard: '1' } }), []],
  ['a live label is kept under an owned prefix', {}, meta({ labels: { 'mine/shard': '2' } }), meta({ labels: { 'mine/shard': '2' } }), ['label mine/shard']],
  ['a live label with no live value is as desired', meta({ labels: { shard: '1' } }), {}, meta({ labels: { shard: '1' } }), []],
  ['an annotation named like a live label is as desired', meta({ annotations: { shard: '1' } }), meta({ annotations: { shard: '2' } }), meta({ annotations: { shard: '1' } }), []],
  ["a key that Object's prototype has is a key like any other", meta({ labels: {} }), meta({ labels: { constructor: '1' } }), meta({ labels: { constructor: '1' } }), ['label constructor']],
  ['a suspension is kept, and no other part of the spec', { spec: { a: 1 } }, { spec: { b: 1, suspend: true } }, { spec: { a: 1, suspend: true } }, ['suspend spec.suspend']],
  ['a stated suspend wins', { spec: { suspend: false } }, { spec: { suspend: true } }, { spec: { suspend: false } }, []],
  ['a spec that is no object is left alone', { spec: 'text' }, { spec: { suspend: true } }, { spec: 'text' }, []],
])('%s', (_claim, desired, live, result, kept) => {
  const carried = carryOver(desired, live, policy);
  expect(carried.object).toStrictEqual(result);
  expect(carried.kept.map(({ field, name }) => `${field} ${name}`)).toEqual(kept);
});

test('a suspension is dropped when the policy does not keep it', () => {
  expect(carryOver({ spec: {} }, { spec: { suspend: true } }, { keepSuspend: false }).object).toEqual({ spec: {} });
});

describe('for any objects', () => {
  const keys = ['a', 'b', 'mine/a', 'shard', 'mine/shard', 'constructor'];
  const plain = { requiredKeys: [], noNullPrototype: true };
  const entries = fc.dictionary(fc.constantFrom(...keys), fc.constantFrom('', '1', '2'), plain);
  const names = fc.shuffledSubarray(['a', 'b', 'c']);
  const ownerReferences = names.map((uids) => uids.map((uid, at) => owner(uid, { controller: at === 0 })));
  const object = fc.record(
    {
      metadata: fc.record({ labels: entries, annotations: entries, finalizers: names, ownerReferences }, plain),
      spec: fc.record({ suspend: fc.boolean(), values: fc.array(fc.nat()) }, plain),
    },
    plain,
  );
  const always = (claim: (desired: any, live: any, result: any, kept: unknown[]) => void) => () =>
    fc.assert(
      fc.property(object, object, (desired, live) => {
        const { object: result, kept } = carryOver(deepFreeze(desired), deepFreeze(live), policy);
        claim(desired, live, result, kept);
      }),
      { numRuns: 500 },
    );

  test(
    'the finalizers and owners are those of both, each once, with at most one controller',
    always((desired, live, result) => {
      const owners = (source: any) => source.metadata?.ownerReferences ?? [];
      for (const read of [(o: any) => o.metadata?.finalizers ?? [], (o: any) => owners(o).map((r: any) => r.uid)]) {
        expect(read(result).toSorted()).toEqual([...new Set([...read(desired), ...read(live)])].sort());
      }
      expect(owners(result).filter((reference: any) => reference.controller).length).toBeLessThanOrEqual(1);
    }),
  );

  test(
    'each label and annotation comes from the side that the policy names',
    always((desired, live, result) => {
      for (const map of ['labels', 'annotations']) {
        for (const key of keys) {
          const [wanted, stored, got] = [desired, live, result].map((o) =>
            new Map(Object.entries(o.metadata?.[map] ?? {})).get(key),
          );
          if (map === 'labels' && policy.liveLabels.includes(key)) expect(got).toBe(stored ?? wanted);
          else expect(got).toBe(key.startsWith('mine/') ? wanted : (wanted ?? stored));
        }
      }
    }),
  );

  test(
    'the spec is the desired one but for an unstated suspend',
    always((desired, live, result) => {
      expect({ ...result.spec }).toEqual({ suspend: live.spec?.suspend, ...desired.spec });
    }),
  );

  test(
    'something is reported exactly when the result is not the desired object',
    always((desired, _live, result, kept) => {
      expect(kept.length === 0).toBe(JSON.stringify(result) === JSON.stringify(desired));
    }),
  );

  test(
    'the same desired object over the result changes nothing',
    always((desired, _live, result) => expect(carryOver(desired, result, policy).object).toEqual(result)),
  );

  test(
    'the result shares no part with the frozen inputs',
    always((_desired, _live, result) => expect(partsOf(result).filter(Object.isFrozen)).toEqual([])),
  );
});

function partsOf(value: unknown): object[] {
  return typeof value === 'object' && value ? [value, ...Object.values(value).flatMap(partsOf)] : [];
}

function deepFreeze<T>(value: T): T {
  partsOf(value).forEach(Object.freeze);
  return value;
}
