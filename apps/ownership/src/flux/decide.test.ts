import { sampleHelmRelease, withUnlisted } from '@belay/flux';
import { fluxClaimOf } from '@belay/releases';
import { expect, test } from 'vitest';
import { configMap, inventory, recordOf, seat } from '../facts.fixture';
import { decide } from './decide';

const listing = { inventory: { entries: [{ id: 'shop_web__ConfigMap', v: 'v1' }] } };
const terminating = { metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } };

function decided({ fields = {}, ...change }: Record<string, unknown> = {}) {
  const release = sampleHelmRelease({ status: listing, ...(fields as object) });
  const claim = fluxClaimOf(release, { namespace: 'belay-system', trustedNamespaces: '*' })!;
  const facts = { release, claim, seat, record: undefined, isLocked: false, hasIncumbent: false };
  return decide({ ...facts, mode: 'observe', ...change });
}

const { spec } = decided() as { spec: object };
const own = (change = {}) => ({ record: { ...recordOf('web'), spec: { ...spec, ...change } } });

test.each([
  ['has no record', {}, 'record'],
  ['is on record', own(), 'rest'],
  ['has emptied its inventory', { ...own(), fields: { status: {} } }, 'rest'],
  ['was made anew', { ...own(), fields: { metadata: { uid: 'uid-2' } } }, 'record'],
  ["finds a Release's record", { record: recordOf('ours') }, 'record'],
  ["finds a Release's record locked", { record: recordOf('ours'), isLocked: true }, 'wait'],
  ['shares the release with the one on record', { record: recordOf('other'), hasIncumbent: true }, 'rest'],
  ['finds an orphan', own({ phase: 'Orphaned' }), 'record'],
  ['is terminating, and orphaned already', { ...own({ phase: 'Orphaned' }), fields: terminating }, 'rest'],
  ['is off', { mode: 'off' }, 'rest'],
  ['is off, and on record', { ...own(), mode: 'off' }, 'forget'],
  ["is off, beside a Release's record", { record: recordOf('ours'), mode: 'off' }, 'rest'],
])('a HelmRelease that %s', (_, change, action) => {
  expect(decided(change).action).toBe(action);
});

test('what only a deleted revision had made is on record too', () => {
  const stray = { ...configMap, name: 'stray' };
  const release = withUnlisted(sampleHelmRelease({ status: listing }), [stray]);
  expect(decided({ release })).toMatchObject({ spec: { inventory: { objects: [configMap, stray] } } });
});

test('taking over an orphan keeps on record only what is no part of it', () => {
  const stray = { ...configMap, name: 'stray' };
  const record = recordOf('gone', { phase: 'Orphaned', inventory, leftovers: [configMap, stray] });
  expect(decided({ record })).toMatchObject({ spec: { phase: 'Owned', leftovers: [stray] } });
});
