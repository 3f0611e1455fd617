import { describe, expect, test } from 'vitest';
import { decideWithoutStorage } from '../decide';
import {
  factsOf,
  FLUX,
  handledAgo,
  historyAt,
  inventory,
  MARKER,
  NOW,
  REPAIR,
  requestedAgo,
  table,
  TO_PRUNE,
  type Given,
} from '../facts.fixture';

const failed = { conditions: [{ type: 'Released', status: 'False', reason: 'UninstallFailed' }] };

describe('a terminating HelmRelease that only Flux holds', () => {
  const deleted: Given = { deletedAgo: 1 };
  // prettier-ignore
  table([
    ['gets its history back', deleted, 'restore history 2'],
    ['not if it has one', { ...deleted, status: historyAt(2) }, 'none'],
    ['nor if it is suspended', { ...deleted, suspendedBy: ['flux'] }, 'none'],
    ['nor in observe', { ...deleted, mode: 'observe' }, 'none'],
    ["nor for someone else's release", { ...deleted, isOwn: false }, 'none'],
    ['nor for a shared one', { ...deleted, isShared: true }, 'none'],
    ['nor for one that is uninstalled', { ...deleted, stored: ['uninstalled'] }, 'none'],
    ['nor over and over', { ...deleted, progress: { step: 'restored', restores: 3 } }, 'none'],
    ["nor while Flux's CRD is being deleted", { ...deleted, isCrdTerminating: true }, 'none'],
    ['nor once Flux has removed its finalizer', { ...deleted, finalizers: ['example.com/other'] }, 'none'],
    ['has a removed API edited that fails its uninstall', { ...deleted, stored: ['removed API'], status: { ...historyAt(1), ...failed } }, 'amend'],
    ['loses revisions that fail it, since nobody can read them', { ...deleted, stored: ['undecodable'], status: { ...historyAt(1), ...failed } }, 'purge'],
    ['with back-off', { ...deleted, stored: ['removed API'], status: { ...historyAt(1), ...failed }, notBefore: NOW + 1 }, 'wait'],
    ['and at once after it', { ...deleted, stored: ['removed API'], status: { ...historyAt(1), ...failed }, notBefore: NOW }, 'amend'],
    ['has nothing to lose if nothing is stored', { ...deleted, stored: [], status: { ...historyAt(1), ...failed } }, 'none'],
  ]);

  test('costs no read of its storage if Flux can uninstall it', () => {
    expect(decideWithoutStorage(factsOf({ ...deleted, status: historyAt(2) }))).toEqual({ action: 'none' });
  });
});

describe('a terminating HelmRelease that we hold', () => {
  const held: Given = { deletedAgo: 1, writtenAgo: 600, finalizers: [REPAIR] };
  const dropped = { observedGeneration: 1, storageNamespace: '' };
  const asked: Given = { ...held, progress: { step: 'restored', restores: 1 } };
  const retried = { observedGeneration: 1, ...historyAt(2), ...failed };
  const emptied: Given = {
    ...held,
    stored: [],
    progress: { step: 'recorded' },
    annotations: TO_PRUNE,
    status: { ...dropped, inventory },
  };
  // prettier-ignore
  table([
    ['is held until Flux has uninstalled', held, 'wait'],
    ['in any mode', { ...held, mode: 'off' }, 'wait'],
    ['and has deleted its HelmChart', { ...held, stored: [], status: { helmChart: 'shop/shop-web' } }, 'wait'],
    ['goes then', { ...held, stored: [] }, 'finish'],
    ['also if history is kept', { ...held, stored: ['uninstalled'] }, 'finish'],
    ['loses no object to Belay in observe', { ...held, stored: [], mode: 'observe' }, 'finish without pruning'],
    ['gets its history back once Flux has removed its finalizer', { ...held, status: dropped }, 'restore history 2'],
    ['that of the newest revision that Helm can read', { ...held, status: dropped, stored: ['superseded', 'undecodable'] }, 'restore history 1'],
    ['not while Flux has yet to see the resume', { ...held, status: { ...dropped, observedGeneration: 0 } }, 'wait'],
    ['or to answer', { ...asked, status: dropped, annotations: requestedAgo(0) }, 'wait'],
    ['again if Flux has answered and left it', { ...asked, status: { ...dropped, ...handledAgo(0) }, annotations: requestedAgo(0) }, 'restore history 2'],
    ['but not for ever', { ...held, status: dropped, progress: { step: 'restored', restores: 3 } }, 'orphan'],
    ['nor in observe', { ...held, status: dropped, mode: 'observe' }, 'orphan'],
    ["nor for someone else's release", { ...held, status: dropped, isOwn: false }, 'orphan'],
    ['loses revisions that nobody can read', { ...held, status: dropped, stored: ['undecodable'], isOwn: false }, 'purge'],
    ['also above one that is uninstalled', { ...held, status: dropped, stored: ['uninstalled', 'undecodable'] }, 'purge'],
    ['but not while Flux has yet to try', { ...held, stored: ['undecodable'] }, 'wait'],
    ['has a removed API edited that fails its uninstall', { ...asked, stored: ['removed API'], status: retried }, 'amend'],
    ['though not in observe', { ...asked, stored: ['removed API'], status: retried, mode: 'observe' }, 'wait'],
    ['gets back the only revision, which its repair deleted', emptied, 'restore revision'],
    ['not before Flux has removed its finalizer', { ...emptied, finalizers: [FLUX, REPAIR] }, 'wait'],
    ['nor if Flux has uninstalled it since', { ...emptied, status: dropped }, 'finish'],
    ['nor twice', { ...emptied, progress: { step: 'restored' } }, 'finish'],
    ['nor if that revision alone listed nothing', { ...emptied, annotations: {} }, 'finish'],
    ['nor once the mode is lowered', { ...emptied, mode: 'observe' }, 'finish without pruning'],
    ['is put before Flux again if its uninstall failed and Flux removed its finalizer', { ...held, status: retried }, 'restore history 2'],
    ['and a second time if Flux removed its finalizer without trying', { ...asked, status: { observedGeneration: 1, ...historyAt(2) } }, 'restore history 2'],
    ['is held while Flux retries its uninstall', { ...asked, deletedAgo: 34, status: retried }, 'wait'],
    ['which each write of the revision shows', { ...asked, deletedAgo: 600, writtenAgo: 34, status: retried }, 'wait'],
    ['and is an orphan once Flux has stopped', { ...asked, deletedAgo: 35, status: retried }, 'orphan'],
    ["is held for as long as Flux's own finalizer is", { ...asked, deletedAgo: 600, finalizers: [FLUX, REPAIR] }, 'wait'],
    ['is held through the timeout of its uninstall', { ...asked, deletedAgo: 19 }, 'wait'],
    ['which spec.timeout sets', { ...asked, deletedAgo: 20, spec: { timeout: '6m' } }, 'wait'],
    ['unless the uninstall has its own', { ...asked, deletedAgo: 20, spec: { timeout: '1m', uninstall: { timeout: '6m' } } }, 'wait'],
    ['is an orphan at the deadline', { ...asked, deletedAgo: 20 }, 'orphan'],
    ['unless Flux has yet to be asked', { ...held, deletedAgo: 20 }, 'restore history 2'],
    ['also if its cluster is away', { ...held, deletedAgo: 20, stored: 'unreachable' }, 'orphan'],
    ['which counts from a late resume', { ...asked, deletedAgo: 60, annotations: requestedAgo(1) }, 'wait'],
    ['and not from a time in the future', { ...asked, deletedAgo: 60, annotations: requestedAgo(-60) }, 'orphan'],
    ['is held while a step has failed for a short time', { ...held, status: dropped, failure: { message: 'no', lasted: 899_999 } }, 'restore history 2'],
    ['is an orphan once it has for BELAY_STUCK_AFTER', { ...held, status: dropped, failure: { message: 'no', lasted: 900_000 } }, 'orphan'],
    ["but not while Flux's own finalizer holds it", { ...held, finalizers: [FLUX, REPAIR], failure: { message: 'no', lasted: 900_000 } }, 'wait'],
    ['is none if Flux uninstalled it out of our sight', { ...held, status: dropped, stored: 'unreachable' }, 'remove finalizer'],
    ['is one if Flux lost its kubeconfig', { ...held, status: { observedGeneration: 1 }, stored: 'unreachable' }, 'orphan'],
    ['or if objects are still listed', { ...held, status: { ...dropped, inventory }, stored: 'unreachable' }, 'orphan'],
    ['by Flux and by us', { ...emptied, stored: 'unreachable' }, 'orphan'],
    ['is held out of our sight until Flux has answered', { ...held, stored: 'unreachable' }, 'wait'],
    ["is one under an operator's suspension", { ...held, status: dropped, suspendedBy: ['flux'] }, 'orphan'],
    ['is none if another HelmRelease has the release', { ...held, status: dropped, isShared: true }, 'remove finalizer'],
    ["prunes nothing of a Release's", { ...held, stored: [], isOwnedByRelease: true }, 'remove finalizer'],
    ["goes at once with Flux's CRD", { ...held, status: dropped, isCrdTerminating: true }, 'remove finalizer'],
    ['and stays suspended then', { ...held, suspendedBy: ['belay-plunger'], annotations: MARKER, isCrdTerminating: true }, 'remove finalizer'],
  ]);
});
