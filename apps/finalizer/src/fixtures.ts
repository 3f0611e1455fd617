import { STORAGE_LABEL, type OwnerRef, type Ownership, type OwnershipSpec } from '@belay/api';
import type { Revision, RevisionStatus } from '@belay/helm';
import { ownerHashOf, type Claim } from '@belay/releases';

// Facts for the tables of this app's decisions.

const STORAGE = { namespace: 'shop', name: 'web' };
const CREATED = '2026-01-01T00:00:00Z';
export const EPOCH = Date.parse(CREATED);

export function ownerNamed(name: string): OwnerRef {
  return { kind: 'Release', namespace: 'shop', name, uid: `uid-${name}` };
}

export function claimBy(name: string, change: Partial<Claim> = {}): Claim {
  const owner = ownerNamed(name);
  return {
    owner,
    ownerHash: ownerHashOf(owner),
    storage: STORAGE,
    cluster: 'local',
    scope: undefined,
    trusted: false,
    access: { user: 'system:serviceaccount:shop:default' },
    tenancyError: undefined,
    createdAt: CREATED,
    terminating: false,
    hasFinalizer: true,
    adopt: false,
    observed: true,
    chart: {},
    deletion: { policy: 'Uninstall', skipHooks: false, timeout: '5m' },
    ...change,
  };
}

export function recordOf(name: string, change: Partial<OwnershipSpec> = {}): Ownership {
  return {
    metadata: { name: 'record', uid: 'record-uid', resourceVersion: '1', creationTimestamp: CREATED },
    spec: {
      release: { cluster: 'local', ...STORAGE },
      owner: ownerNamed(name),
      phase: 'Owned',
      confirmedAs: 'record-uid',
      ...change,
    },
  };
}

/** `labelledAs` is the number in Belay's revision label, which a person's upgrade copies from the revision before. */
export function revision(number: number, status: RevisionStatus, { by = 'web', labelledAs = number } = {}): Revision {
  const labels = { [STORAGE_LABEL.owner]: ownerHashOf(ownerNamed(by)), [STORAGE_LABEL.revision]: String(labelledAs) };
  return { release: STORAGE, number, status, labels, uid: `v${number}`, resourceVersion: '1', createdAt: CREATED };
}

export const INTENT = {
  recordUid: 'record-uid',
  crdUid: 'crd-uid',
  policy: 'Uninstall',
  skipHooks: false,
  timeout: '5m',
} as const;
