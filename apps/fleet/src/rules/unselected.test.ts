import { hash } from '@belay/releases';
import { templateOf } from '@belay/rollout';
import { expect, test } from 'vitest';
import { cluster, DELETED, factsOf, SELECTOR, setOf, type ReleaseScene } from '../facts.fixture';
import { revisionOf } from '../templates';
import { decideUnselected } from './unselected';

const B = cluster('b');
const LEFT = cluster('a', { env: 'test' });
const BARE = { ...LEFT, labels: {} };
const UNINSTALL = { whenUnselected: 'Uninstall' };

function decide(spec: object, clusters: (typeof B)[], releases: Record<string, ReleaseScene>) {
  const facts = factsOf(setOf(spec), clusters, releases);
  return decideUnselected(facts, facts.target);
}

// prettier-ignore
test.each<[string, object, typeof B[], ReleaseScene, string | undefined]>([
  ['is kept by default', {}, [LEFT, B], {}, 'kept'],
  ['is uninstalled on request', UNINSTALL, [LEFT, B], {}, 'Uninstall'],
  ['by the deletion policy of the template', { ...UNINSTALL, template: { deletion: { policy: 'Orphan' } } }, [LEFT, B], {}, 'Orphan'],
  ['is orphaned on request', { whenUnselected: 'Orphan' }, [LEFT, B], {}, 'Orphan'],
  ['goes though it is the last', { ...UNINSTALL, status: { selector: hash(SELECTOR) } }, [LEFT], {}, 'Uninstall'],
  ['is kept if an edited selector selects nothing', { ...UNINSTALL, status: { selector: 'other' } }, [LEFT], {}, 'kept'],
  ['is kept if its Secret is gone', UNINSTALL, [B], {}, 'kept'],
  ['is kept if its Secret was made again', UNINSTALL, [{ ...LEFT, uid: 'new' }, B], {}, 'kept'],
  ['is kept if its Secret has lost every label', UNINSTALL, [BARE, B], {}, 'kept'],
  ['is orphaned even then', { whenUnselected: 'Orphan' }, [BARE, B], {}, 'Orphan'],
  ['is kept if it does not say which Secret it had', UNINSTALL, [LEFT, B], { metadata: { annotations: undefined } }, 'kept'],
  ['is kept if a Cluster now stands for its Secret', UNINSTALL, [{ ...cluster('a'), name: 'b-kubeconfig' }, { ...B, kind: 'Cluster' }], {}, 'kept'],
  ['is kept while the set is suspended', { ...UNINSTALL, suspend: true }, [LEFT, B], {}, 'kept'],
  ['is kept while it is suspended', UNINSTALL, [LEFT, B], { spec: { suspend: true } }, 'kept'],
  ['is kept while it is rolled back', UNINSTALL, [LEFT, B], { isRolledBack: true }, 'kept'],
  ['is deleted once', UNINSTALL, [LEFT, B], { metadata: DELETED }, undefined],
])('the Release of an unselected cluster %s', (_, spec, clusters, a, outcome) => {
  const { deletions, kept } = decide(spec, clusters, { a });
  expect(kept).toEqual(outcome === 'kept' ? ['a'] : []);
  expect(deletions).toMatchObject(outcome && outcome !== 'kept' ? [{ action: 'delete', wanted: { spec: { deletion: { policy: outcome } } } }] : []);
});

test('those that are kept are listed by name', () =>
  expect(decide({}, [B], { z: {}, b: {}, a: {} }).kept).toEqual(['a', 'z']));

test('those that are kept only for having no label are named apart', () => {
  const clusters = [{ ...cluster('z'), labels: {} }, BARE, B];
  expect(decide(UNINSTALL, clusters, { z: {}, gone: {}, a: {} }).unlabelled).toEqual(['a', 'z']);
  expect(decide({}, clusters, { a: {} }).unlabelled).toEqual([]);
});

const today = revisionOf(templateOf(setOf()));
const rollout = (phase: string, revision = today) => ({
  status: { rollout: { id: 'id', revision, phase, stages: [] } },
});
const RUNNING = rollout('Progressing');
const GOT = { revision: today, rollout: 'id', stage: '(others)' };
const CANARY = { revision: 'old', rollout: 'earlier', stage: 'canary' };

// prettier-ignore
test.each<[string, object, typeof B[], object | undefined, boolean | undefined]>([
  ['is waited for if it took the change', RUNNING, [B], GOT, true],
  ['is not after the rollout', rollout('Finished'), [B], GOT, undefined],
  ['is not if it has had this revision for long', RUNNING, [B], { ...CANARY, revision: today }, undefined],
  ['nor after a restore without the status', {}, [B], GOT, undefined],
  ['is waited for if it leaves its stage empty', RUNNING, [B], CANARY, false],
  ['from the moment of the change', rollout('Finished', 'old'), [B], CANARY, false],
  ['is not if its stage has another', RUNNING, [cluster('other', { name: 'a' })], CANARY, undefined],
  ['is not in the last stage', RUNNING, [cluster('other', { name: 'a' })], { ...CANARY, stage: '(others)' }, undefined],
  ['is not if it has no stamp', RUNNING, [B], undefined, undefined],
  ['is not one that only lost its label', RUNNING, [LEFT, B], GOT, undefined],
  ['even if that leaves its stage empty', RUNNING, [{ ...LEFT, labels: { env: 'test' } }, B], CANARY, undefined],
  ['is one that lost every label, and leaves its stage empty', RUNNING, [BARE, B], CANARY, false],
  ['but not in the last stage', RUNNING, [BARE, B], GOT, undefined],
])('a cluster that has vanished %s', (_, spec, clusters, stamp, isUpdated) =>
  expect(decide(spec, clusters, { a: { stamp } }).vanished).toEqual(
    isUpdated === undefined ? [] : [{ name: 'a', state: 'blocked', message: expect.stringContaining('is gone'), isReady: false, isUpdated, stamp }],
  ));
