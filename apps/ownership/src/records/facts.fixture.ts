import { STORAGE_LABEL, type Ownership, type OwnershipSpec } from '@belay/api';
import type { Revision } from '@belay/helm';
import { ownerHashOf, type Claim } from '@belay/releases';
import type { Facts } from './decide';

export const recordKey = { release: { cluster: 'local', namespace: 'shop', name: 'web' } };
export const configMap = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' };
export const inventory = { revision: 1, everDeployed: true, objects: [configMap] };

/** All are of one age, so they queue by name. */
export function claim(name: string, change: Partial<Claim> = {}): Claim {
  const owner = { kind: 'Release', namespace: 'shop', name, uid: `uid-${name}` };
  return {
    owner,
    ownerHash: ownerHashOf(owner),
    storage: { namespace: 'shop', name: 'web' },
    cluster: 'local',
    scope: undefined,
    trusted: false,
    access: { user: name },
    tenancyError: undefined,
    createdAt: '2030-01-01T00:00:00Z',
    terminating: false,
    hasFinalizer: false,
    adopt: false,
    observed: true,
    chart: { declared: 'app', actual: 'app' },
    deletion: { policy: 'Uninstall', skipHooks: false, timeout: '5m' },
    ...change,
  };
}

/** A new object with that name. */
export function recreated(name: string, change: Partial<Claim> = {}): Claim {
  return claim(name, { owner: { ...claim(name).owner, uid: 'uid-new' }, ...change });
}

export function recordOf(name: string, change: Partial<OwnershipSpec> = {}): Ownership {
  const { owner, access } = claim(name);
  return {
    metadata: { name: 'shop.web', uid: 'uid-record', resourceVersion: '1', creationTimestamp: '2030-01-01T00:00:00Z' },
    spec: { ...recordKey, owner, access, phase: 'Owned', confirmedAs: 'uid-record', ...change },
  };
}

/** One revision, labelled for that Release, or with no name made by the helm CLI. */
export function stored(name?: string, status: Revision['status'] = 'deployed'): Revision[] {
  const ours = {
    [STORAGE_LABEL.revision]: '1',
    [STORAGE_LABEL.digest]: 'digest',
    [STORAGE_LABEL.replica]: 'deployer-1',
  };
  const labels = name === undefined ? {} : { ...ours, [STORAGE_LABEL.owner]: claim(name).ownerHash };
  const secret = { uid: 'uid-secret', resourceVersion: '1', createdAt: '2030-01-01T00:00:00Z' };
  return [{ release: { namespace: 'shop', name: 'web' }, number: 1, status, labels, ...secret }];
}

/** Unless told otherwise: no record, nothing stored, and every claim has the permissions. */
export function facts(change: Partial<Facts>): Facts {
  const { claims = [] } = change;
  const eligible = new Set(claims.map(({ owner }) => owner.uid));
  return {
    recordKey,
    record: undefined,
    isLocked: false,
    claims,
    history: [],
    eligible,
    succession: {},
    now: 0,
    ...change,
  };
}
