import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hooksFor, isDeletedBy, nameOf, onlyOf } from './hooks';

const API_VERSIONS = { Job: 'batch/v1', CustomResourceDefinition: 'apiextensions.k8s.io/v1' };

function hookOf({ kind = 'ConfigMap', name = 'a', metadata = {}, ...fields }) {
  const ref = { apiVersion: API_VERSIONS[kind] ?? 'v1', kind, name };
  return { ref, body: { metadata }, position: 0, events: ['pre-install'], weight: 0, deletePolicies: [], ...fields };
}

describe('the hooks of an event', () => {
  test('run by weight, then by name, then as they are stored', () => {
    const fields = fc.record({ name: fc.constantFrom('B', 'a', 'b'), weight: fc.integer({ min: -1, max: 1 }) });
    const rank = ({ weight, ref, position }) => `${weight + 1} ${ref.name} ${position}`;
    fc.assert(
      fc.property(fc.array(fields, { maxLength: 10 }), (all) => {
        const hooks = all.map((each, position) => hookOf({ ...each, position }));
        expect(hooksFor(hooks, 'pre-install', {}).map(rank)).toEqual(hooks.map(rank).sort());
      }),
    );
  });

  test.each([
    ['pre-install', undefined, ['both', 'install']],
    ['pre-install', 'install-only hooks', ['both']],
    ['post-install', 'install-only hooks', ['install']],
    ['pre-install', 'all hooks', []],
    ['test', undefined, []],
  ])('of %s, when the journal skips %s, are %j', (event, skips, names) => {
    const hooks = [
      hookOf({ name: 'install', events: ['pre-install', 'post-install'] }),
      hookOf({ name: 'both', events: ['pre-install', 'pre-upgrade'] }),
    ];
    expect(hooksFor(hooks, event, { skips }).map(({ ref }) => ref.name)).toEqual(names);
  });

  test('keep their positions when the others are emptied', () => {
    const hooks = [['pre-install'], ['pre-install', 'test']].map((events) => ({ events, manifest: 'text' }));
    expect(onlyOf(hooks, 'test')).toEqual([{ events: ['pre-install'], manifest: '' }, hooks[1]]);
  });
});

const [BEFORE, SUCCEEDED, FAILED] = ['before-hook-creation', 'hook-succeeded', 'hook-failed'];
const ALL = [BEFORE, SUCCEEDED, FAILED];
const KEEP = { annotations: { 'helm.sh/resource-policy': 'keep' } };

test.each([
  ['ConfigMap', {}, [], [BEFORE]],
  ['ConfigMap', {}, [SUCCEEDED], [SUCCEEDED]],
  ['ConfigMap', {}, [BEFORE, FAILED], [BEFORE, FAILED]],
  ['ConfigMap', KEEP, ALL, []],
  ['Job', {}, [], [BEFORE]],
  ['Job', {}, [SUCCEEDED], [BEFORE, SUCCEEDED]],
  ['Pod', {}, [FAILED], [BEFORE, FAILED]],
  ['Job', KEEP, ALL, [BEFORE]],
  ['PersistentVolumeClaim', {}, [], []],
  ['PersistentVolume', {}, ALL, []],
  ['Namespace', {}, ALL, []],
  ['CustomResourceDefinition', {}, ALL, []],
])('a %s with %j and the policies %j is deleted by %j', (kind, metadata, deletePolicies, expected) => {
  expect(ALL.filter((policy) => isDeletedBy(hookOf({ kind, metadata, deletePolicies }), policy))).toEqual(expected);
});

describe('the name of a hook', () => {
  const generated = (generateName, seed) => nameOf(hookOf({ name: '', metadata: { generateName } }), seed);

  test('is its own if it has one', () => {
    expect(nameOf(hookOf({ name: 'migrate', metadata: { generateName: 'other-' } }), 'seed')).toBe('migrate');
  });

  test('is otherwise generated from the seed, and fits a label', () => {
    fc.assert(
      fc.property(fc.string(), (seed) => {
        expect(generated('migrate-', seed)).toMatch(/^migrate-[a-z\d]{5}$/);
        expect(generated('migrate-', seed)).toBe(generated('migrate-', seed));
        expect(generated('migrate-', seed)).not.toBe(generated('migrate-', `${seed}.`));
        expect(generated('x'.repeat(100), seed)).toHaveLength(63);
      }),
    );
  });
});
