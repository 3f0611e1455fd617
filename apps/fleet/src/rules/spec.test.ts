import { releaseFor, templateOf } from '@belay/rollout';
import { expect, test } from 'vitest';
import { cluster, releaseOf, rollbackAt, setOf, type ReleaseScene } from '../facts.fixture';
import { asOrphaning, patched, replacement, stamped, withDeletion, withUnstaged } from './spec';

const ORPHAN = { deletion: { policy: 'Orphan' } };
const AWAITING = 'belay.dev/awaiting-stage';
const ROLLBACK = 'belay.dev/rollback';
const draftOf = (set) => releaseFor(set, templateOf(set), cluster('a')).release;

// prettier-ignore
test.each<[string, object, ReleaseScene]>([
  ['it is as the set wrote it', {}, {}],
  ['a person has set its deletion policy', {}, { spec: ORPHAN }],
  ['it adopts already', { adopt: true }, { spec: { adopt: true } }],
  ['it is held', {}, { isHeld: true }],
])('a Release needs no patch if %s', (_, template, scene) => {
  const release = releaseOf('a', scene);
  expect(withUnstaged(setOf({ template }), cluster('a'), release)).toBe(release);
});

test('deletion, adopt and the identity of the cluster wait for no stage, and are written once', () => {
  const [set, again] = [setOf({ template: { ...ORPHAN, adopt: true } }), cluster('a', {}, 'new')];
  const wanted = withUnstaged(set, again, releaseOf('a'));
  expect(wanted).toMatchObject({
    metadata: { annotations: { 'belay.dev/set-cluster': 'a', 'belay.dev/set-cluster-uid': 'new' } },
    spec: { ...ORPHAN, adopt: true, releaseName: 'web' },
  });
  expect(withUnstaged(set, again, wanted)).toBe(wanted);
  expect(withDeletion(setOf(), wanted).spec.deletion.policy).toBe('Uninstall');
  expect(withDeletion(set, releaseOf('a', { metadata: { annotations: undefined } })).spec).toMatchObject(ORPHAN);
});

test('a Release that a person resumed before its stage loses the mark of the hold', () => {
  const resumed = releaseOf('a', { annotations: { [AWAITING]: 'true' } });
  expect(withUnstaged(setOf(), cluster('a'), resumed).metadata.annotations).toStrictEqual(
    releaseOf('a').metadata.annotations,
  );
});

test('orphaning keeps the rest of the deletion settings', () =>
  expect(asOrphaning(releaseOf('a', { spec: { deletion: { skipHooks: true } } })).spec.deletion).toEqual({
    policy: 'Orphan',
    skipHooks: true,
  }));

test('a held Release is suspended and marked', () => {
  const draft = draftOf(setOf());
  expect(stamped(draft, undefined, false)).toEqual(draft);
  expect(stamped(draft, { revision: 'r' }, true)).toMatchObject({
    metadata: { annotations: { [AWAITING]: 'true', 'belay.dev/rollout': '{"revision":"r"}' } },
    spec: { suspend: true },
  });
});

const replace = (template: object, scene: ReleaseScene, isToHold = false) => {
  const [set, read] = [setOf({ template }), releaseOf('a', scene)];
  return replacement(stamped(draftOf(set), undefined, isToHold), withUnstaged(set, cluster('a'), read), read);
};

// prettier-ignore
test.each<[string, object, ReleaseScene, object, boolean?]>([
  ['ends a hold', {}, { isHeld: true }, { suspend: undefined }],
  ['can keep one', {}, { isHeld: true }, { suspend: true }, true],
  ["keeps what a person set", { values: { v: 2 } }, { spec: { suspend: true, adopt: true, ...ORPHAN } }, { suspend: true, adopt: true, ...ORPHAN, values: { v: 2 } }],
  ['tightens approval', { approval: 'Deletions' }, {}, { approval: 'Deletions' }],
  ['never loosens it', { approval: 'Deletions' }, { spec: { approval: 'Manual' } }, { approval: 'Manual' }],
  ['asks for none by itself', {}, {}, { approval: 'Automatic' }],
])('an update %s', (_, template, scene, spec, isToHold) => expect(replace(template, scene, isToHold).spec).toMatchObject(spec));

test("a person's rollback is renewed by each write that changes the spec, and by no other", () => {
  const rolledBack = { isRolledBack: true };
  for (const template of [{ values: { v: 2 } }, ORPHAN])
    expect(replace(template, rolledBack).metadata.annotations).toMatchObject(rollbackAt(2));
  expect(replace({}, rolledBack).metadata.annotations).not.toHaveProperty([ROLLBACK]);
  expect(replace(ORPHAN, {}).metadata.annotations).not.toHaveProperty([ROLLBACK]);

  const read = releaseOf('a', rolledBack);
  expect(patched(read, asOrphaning(read)).metadata.annotations).toMatchObject(rollbackAt(2));
  expect(patched(read, read).metadata.annotations).toMatchObject(rollbackAt(1));
});
