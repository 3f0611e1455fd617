import { sampleHelmRelease, withObjectsToPrune } from '@belay/flux';
import { fluxClaimOf } from '@belay/releases';
import { expect, test } from 'vitest';
import { configMap, inventory, recordKey, recordOf } from '../records/facts.fixture';
import { decide } from './decide';

const listing = { inventory: { entries: [{ id: 'shop_web__ConfigMap', v: 'v1' }] } };
const terminating = { metadata: { deletionTimestamp: '2030-01-01T00:00:00Z' } };

function decided({ fields = {}, ...change }: Record<string, unknown> = {}) {
  const release = sampleHelmRelease({ status: listing, ...(fields as object) });
  const claim = fluxClaimOf(release, { namespace: 'belay-system', trustedNamespaces: '*' })!;
  const facts = { release, claim, recordKey, record: undefined, isLocked: false, isOwnedByAnother: false };
  return decide({ ...facts, mode: 'observe', ...change });
}

const { spec } = decided() as { spec: object };
const own = (change = {}) => ({ record: { ...recordOf('web'), spec: { ...spec, ...change } } });

test.each([
  ['has no record', {}, 'write'],
  ['is on record', own(), 'none'],
  ['has emptied its inventory', { ...own(), fields: { status: {} } }, 'none'],
  ['was made anew', { ...own(), fields: { metadata: { uid: 'uid-2' } } }, 'write'],
  ["finds a Release's record", { record: recordOf('ours') }, 'write'],
  ["finds a Release's record locked", { record: recordOf('ours'), isLocked: true }, 'wait'],
  ['shares the release with the one on record', { record: recordOf('other'), isOwnedByAnother: true }, 'none'],
  ['finds an orphan', own({ phase: 'Orphaned' }), 'write'],
  ['is terminating, and orphaned already', { ...own({ phase: 'Orphaned' }), fields: terminating }, 'none'],
  ["is terminating, and finds a Release's record", { record: recordOf('ours'), fields: terminating }, 'write'],
  ['is off, and on record as orphaned', { ...own({ phase: 'Orphaned' }), mode: 'off' }, 'none'],
  ['is off', { mode: 'off' }, 'none'],
  ['is off, and on record', { ...own(), mode: 'off' }, 'delete'],
  ["is off, beside a Release's record", { record: recordOf('ours'), mode: 'off' }, 'none'],
])('a HelmRelease that %s', (_, change, action) => {
  const hasReason = action === 'write' || action === 'delete';
  expect(decided(change)).toMatchObject({ action, ...(hasReason && { reason: expect.stringMatching(/\w/) }) });
});

const orphaned = { at: '2030-01-01T00:00:00Z', because: 'Flux let it go' };
const LISTED = { inventory: { everDeployed: true, objects: [configMap] } };
const CUT = { inventory: { ...LISTED.inventory, unlisted: 3 } };
const volume = { ...configMap, kind: 'PersistentVolumeClaim' };

// prettier-ignore
test.each([
  ['has the objects that Flux lists', {}, LISTED],
  ['has no inventory before the first run', { fields: { status: {} } }, {}],
  ['names a target namespace that is not that of the storage', { fields: { spec: { targetNamespace: 'bank' } } }, { ...LISTED, targetNamespace: 'bank' }],
  ['forgets how many objects were cut from it once Flux lists them', own(CUT), LISTED],
  ['keeps that count while Flux lists none', { ...own({ ...CUT, phase: 'Orphaned' }), fields: { status: {} } }, CUT],
  ["keeps Flux's last revision from an earlier owner's", { record: recordOf('ours', { fluxRevision: 'uid-3' }) }, { ...LISTED, fluxRevision: 'uid-3' }],
  ['is no orphan any more once all that was left is its own', own({ orphaned, leftovers: [configMap] }), LISTED],
  ['goes on telling of what is not, and since when', own({ phase: 'Orphaned', orphaned, leftovers: [volume] }), { ...LISTED, orphaned, leftovers: [volume] }],
])("a HelmRelease's record %s", (_, change, expected) => {
  const { release, owner, phase, access, ...rest } = decided(change).spec;
  expect(rest).toStrictEqual(expected);
});

test('what only a deleted revision had made is on record too', () => {
  const unlisted = { ...configMap, name: 'unlisted' };
  const release = withObjectsToPrune(sampleHelmRelease({ status: listing }), [unlisted]);
  expect(decided({ release })).toMatchObject({ spec: { inventory: { objects: [configMap, unlisted] } } });
});

test('taking over an orphan keeps on record only what is no part of it', () => {
  const unlisted = { ...configMap, name: 'unlisted' };
  const record = recordOf('gone', { phase: 'Orphaned', inventory, leftovers: [configMap, unlisted] });
  expect(decided({ record })).toMatchObject({ spec: { phase: 'Owned', leftovers: [unlisted] } });
});
