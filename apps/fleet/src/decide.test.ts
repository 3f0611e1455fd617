import { hash } from '@belay/releases';
import { describe, expect, test } from 'vitest';
import { decide, decideDeletion, type Decision } from './decide';
import type { Facts } from './facts';
import { cluster, DELETED, factsOf, NOW, SELECTOR, setOf, type ReleaseScene } from './facts.fixture';
import { statusFor } from './messages';

const [A, B, C] = ['a', 'b', 'c'].map((name) => cluster(name));
const V2 = { template: { values: { v: 2 } } };
const EARLIER = { of: setOf({ template: { values: { v: 0 } } }) };
const UNINSTALL = { whenUnselected: 'Uninstall' };
const rolledOut = statusFor(setOf(), decide(factsOf(setOf(), [A, B], { a: {}, b: {} })).status, NOW);
/** A set that was rolled out to `a` and `b`, and has been edited so. */
const after = (edit = {}) => setOf({ status: rolledOut, metadata: { resourceVersion: '2' }, ...edit });

const stepsOf = (decision: Decision): string =>
  decision.steps
    .map((step) => {
      const name = 'cluster' in step ? step.cluster.name : step.release.metadata.name.slice(4);
      return `${step.action} ${name}${step.isHeld ? ' held' : ''}${step.stamp ? ' stamped' : ''}`;
    })
    .join(', ');

// prettier-ignore
test.each<[string, object, typeof A[], Record<string, ReleaseScene>, string, string, boolean]>([
  ['a new set makes every Release, held', { status: {} }, [A, B], {}, 'Progressing', 'create a held stamped, create b held stamped', true],
  ['a set at rest writes nothing', {}, [A, B], { a: {}, b: {} }, 'RolledOut', '', false],
  ['a joiner gets its Release at once', {}, [A, B, C], { a: {}, b: {} }, 'Progressing', 'create c stamped', false],
  ['a change goes to the canary', V2, [A, B], { a: {}, b: {} }, 'Progressing', 'update a stamped', true],
  ['a held Release follows the template before its turn', V2, [A, B], { a: {}, b: { isHeld: true } }, 'Progressing', 'update a stamped, update b held', true],
  ['and is left alone once it has it', {}, [A, B], { a: EARLIER, b: { isHeld: true } }, 'Progressing', 'update a stamped', true],
  ['a queued Release follows it too', V2, [A, B], { a: { cause: 'OwnedByAnother' }, b: { cause: 'NotAdopted' } }, 'Blocked', 'update a held, update b held', true],
  ['unless a person has suspended it', V2, [A, B], { a: {}, b: { cause: 'NotAdopted', spec: { suspend: true } } }, 'Progressing', 'update a stamped', true],
  ['a dead cluster waits for its turn', V2, [A, B], { a: {}, b: { cause: 'ClusterUnreachable' } }, 'Progressing', 'update a stamped', true],
  ['an edit of one Release is undone', {}, [A, B], { a: {}, b: { spec: { values: { v: 9 } } } }, 'RolledOut', 'update b', false],
  ['a Release that is being deleted is left alone', {}, [A, B], { a: {}, b: { spec: { values: { v: 9 } }, metadata: DELETED } }, 'RolledOut', '', false],
  ['the deletion policy waits for no stage', { template: { deletion: { policy: 'Orphan' } } }, [A, B], { a: {}, b: {} }, 'RolledOut', 'patch a, patch b', false],
  ['a suspended set writes nothing', { suspend: true, template: { adopt: true } }, [A, B, C], { a: {}, b: {} }, 'Suspended', '', false],
  ['a cluster that lacks a label keeps what it has', { template: { values: { v: '${cluster.labels.v}' } } }, [A, B], { a: { isHeld: true } }, 'InvalidTemplate', '', true],
  ['a Release is deleted only on a live read', UNINSTALL, [A, cluster('b', { env: 'test' })], { a: {}, b: {} }, 'RolledOut', 'delete b', true],
  ['so is the last', UNINSTALL, [cluster('a', { env: 'test' })], { a: {} }, 'NoClusters', 'delete a', true],
  ['an empty list deletes nothing', UNINSTALL, [], { a: {}, b: {} }, 'NoClusters', '', false],
  ['a change waits for the only canary, whose kubeconfig is being made again', V2, [B], { a: { stamp: { revision: 'old', stage: 'canary' } }, b: {} }, 'Blocked', '', true],
])('%s', (_, edit, clusters, releases, reason, steps, needsLiveRead) => {
  const decision = decide(factsOf(after(edit), clusters, releases));
  expect([decision.status.reason, stepsOf(decision), decision.needsLiveRead]).toEqual([reason, steps, needsLiveRead]);
});

test('what admission changed in a Release is not undone', () => {
  const facts = factsOf(after(), [A], { a: { spec: { values: { v: 9 } } } });
  expect(decide({ ...facts, isAsWritten: () => true }).steps).toEqual([]);
});

test.each([
  ['InvalidTemplate', 'stalled', 'InvalidTemplate'],
  ['ChartUnavailable', 'retrying', 'ChartUnavailable'],
  ['ChartSlow', 'working', 'Progressing'],
])('with %s nothing is written', (type, state, reason) => {
  const target = { ok: false, type, message: 'Why.' };
  expect(decide({ ...factsOf(after(), [A]), target })).toEqual({
    status: { state, reason, message: expect.stringContaining('Why.') },
    steps: [],
    needsLiveRead: false,
  });
});

describe('the status', () => {
  const messageOf = (facts: Facts) => decide(facts).status.message;

  test('counts the selected clusters, and lists at most 100 that are kept', () => {
    const releases = { a: {}, b: { cause: 'WorkloadFailed' }, c: EARLIER };
    const { status } = decide(factsOf(after(), [A, B, C, cluster('d')], releases));
    expect(status).toMatchObject({ clusters: 4, updated: 2, ready: 2, stage: '(others)', selector: hash(SELECTOR) });
    expect(status.unselected).toBeUndefined();
    const many = Object.fromEntries(Array.from({ length: 101 }, (_, n) => [`x${n}`, {}]));
    expect(decide(factsOf(after(), [], many)).status.unselected).toHaveLength(100);
  });

  test('names a stage that no cluster is in', () =>
    expect(messageOf(factsOf(after(), [B], { b: {} }))).toContain('No cluster is in stage canary.'));

  test('names a dead cluster, and says how to go on if its stage has another', () => {
    const dead = { ...EARLIER, cause: 'ClusterUnreachable' };
    const set = setOf({ rollout: {} });
    expect(messageOf(factsOf(set, [A, B], { a: {}, b: dead }))).toBe(
      'Stage (others) cannot end without cluster b: ClusterUnreachable. To go on without it, run: belay suspend web.b -n shop',
    );
    expect(messageOf(factsOf(set, [B], { b: dead }))).not.toContain('belay suspend');
    expect(messageOf(factsOf(set, [A, B], { a: {}, b: { cause: 'NotAdopted' } }))).not.toContain('belay suspend');
  });

  test("does not blame the template for the API server's refusal", () => {
    const facts = factsOf(setOf(), [A]);
    facts.target.clusters[0].outcome = { ok: false, message: 'No quota.', isRefusal: true };
    expect(decide(facts).status).toMatchObject({ reason: 'Blocked', message: expect.stringContaining('No quota.') });
  });
});

describe('a set that is deleted', () => {
  const crd = (metadata = {}) => ({ metadata: { creationTimestamp: '2029-01-01T00:00:00Z', ...metadata } });
  const ORPHAN = { template: { deletion: { policy: 'Orphan' } } };

  // prettier-ignore
  test.each<[string, object, Record<string, ReleaseScene>, object, string | undefined]>([
    ['deletes its Releases', {}, { a: {}, b: { metadata: DELETED } }, {}, 'delete a'],
    ['gives a new policy to one that is going', ORPHAN, { a: { metadata: DELETED } }, {}, 'patch a'],
    ['goes after the last', {}, {}, {}, undefined],
    ['deletes none while its CRD is being deleted', {}, { a: {} }, { crd: crd(DELETED) }, undefined],
    ['or is gone', {}, { a: {} }, { crd: undefined }, undefined],
    ['or was made again since', {}, { a: {} }, { crd: crd({ creationTimestamp: DELETED.deletionTimestamp }) }, undefined],
    ['deletes none with --cascade=orphan', { metadata: { ...DELETED, finalizers: ['orphan'] } }, { a: {} }, {}, undefined],
    ['also once the garbage collector has been there', {}, { a: {} }, { areTemplatesOrphaned: true }, undefined],
  ])('%s', (_, edit, releases, more, steps) => {
    const facts = factsOf(setOf({ metadata: DELETED, ...edit }), [], releases);
    const decision = decideDeletion({ ...facts, crd: crd(), areTemplatesOrphaned: false, ...more });
    expect(decision && stepsOf(decision)).toBe(steps);
    if (decision) expect(decision).toMatchObject({ status: { reason: 'Deleting' }, needsLiveRead: false });
  });
});
