import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { decide } from './decide';

const [BEFORE, MADE, AFTER] = ['01', '02', '03'].map((day) => `2026-01-${day}T00:00:00Z`);
const labels = {
  'belay.dev/backup': createHash('sha256').update('[null,"shop","web"]').digest('hex').slice(0, 40),
  'belay.dev/release-namespace': 'shop',
  'belay.dev/release-name': 'web',
};
const backup = (metadata = {}) => ({ metadata: { namespace: 'shop', creationTimestamp: MADE, labels, ...metadata } });
const ownedSince = (creationTimestamp) => ({ owners: [{ metadata: { creationTimestamp } }] });
const oldest = (number, createdAt) => ({ history: [{ number, createdAt }] });
const DOCTORS = { isInBelayNamespace: false };

test.each([
  ['has its owner', ownedSince(BEFORE), 'keep'],
  ['has its owner, and lost its only revision', { ...ownedSince(MADE), history: [] }, 'keep'],
  ['has no owner, and cannot be read', {}, 'read history'],
  ['is uninstalled', { history: [] }, 'delete'],
  ['is orphaned', oldest(1, BEFORE), 'keep'],
  ['is orphaned, and has been upgraded often', oldest(9, AFTER), 'keep'],
  ['has been adopted', { ...ownedSince(AFTER), ...oldest(1, MADE) }, 'keep'],
  ['was uninstalled, and another has its name', { ...ownedSince(AFTER), ...oldest(1, AFTER) }, 'delete'],
  ['doctor repaired', { ...DOCTORS, ...ownedSince(BEFORE), ...oldest(1, AFTER) }, 'set owner references'],
  ['doctor repaired, and is yet to be installed', { ...DOCTORS, ...ownedSince(BEFORE), history: [] }, 'keep'],
  ['doctor repaired, and is uninstalled', { ...DOCTORS, history: [] }, 'delete'],
  ['owns it already', { ...DOCTORS, backup: backup({ ownerReferences: [{}] }), history: [] }, 'keep'],
  ['is in another namespace than it', { ...DOCTORS, backup: backup({ namespace: 'other' }), history: [] }, 'keep'],
])('the backup of a release that %s is treated as listed', (_, given, action) => {
  expect(decide({ backup: backup(), isInBelayNamespace: true, owners: [], ...given } as any)).toBe(action);
});
