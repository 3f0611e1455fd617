import { describe, expect, test } from 'vitest';
import { decideByMarks } from './decide';
import { answered, factsOf, FLUX, MARKER, NOW, REPAIR, stepFor, UNLISTED, woken, type Scene } from './facts.fixture';

const table = (rows: [string, Scene, string][]) =>
  test.each(rows)('%s', (_, scene, expected) => expect(stepFor(scene)).toBe(expected));

const knowing = (version: number, status = 'deployed') => ({ history: [{ name: 'web', version, status }] });
const inventory = { entries: [{ id: 'shop_web__ConfigMap', v: 'v1' }] };
const failed = { conditions: [{ type: 'Released', status: 'False', reason: 'UninstallFailed' }] };

describe('the finalizer', () => {
  const working: Scene = { stored: ['deployed'], ready: ['True'], status: knowing(1) };
  const installing: Scene = { stored: ['pending-install'], ready: ['Unknown'], writtenAgo: 0 };
  // prettier-ignore
  table([
    ['is not put on a HelmRelease that works', working, 'rest'],
    ['and comes off one', { ...working, finalizers: [FLUX, REPAIR] }, 'let go'],
    ['goes on at once when the history is emptied', { ...working, writtenAgo: 0, status: { inventory } }, 'hold'],
    ['and before, for an uninstall that Flux has not noted', { writtenAgo: 0, status: knowing(2) }, 'hold'],
    ['not for one that it has', { writtenAgo: 0, status: knowing(2, 'uninstalling') }, 'wait'],
    ['but for one that an empty history cannot note', { writtenAgo: 0, status: { history: [] } }, 'hold'],
    ['unless Flux has never been at that storage', { writtenAgo: 0, status: { storageNamespace: '' } }, 'wait'],
    ['also if the revision that Flux knows is gone', { ...working, status: knowing(2) }, 'hold'],
    ['or Helm can decode none', { ...working, stored: ['undecodable'], writtenAgo: 0, ready: ['False', 'no revision for release "web"'] }, 'hold'],
    ['and during a repair', { ...working, note: { step: 'amended' } }, 'hold'],
    ['not for a first install that has just begun', installing, 'wait'],
    ['but for one that takes a while', { ...installing, writtenAgo: 1 }, 'hold'],
    ['which is ten seconds, and one for rounding', { ...installing, writtenAgo: 11 / 60 }, 'hold'],
    ['it is looked at again if the install has just failed', { ...installing, stored: ['failed'], ready: ['False'] }, 'wait'],
    ['and not if Flux has yet to say anything', { stored: [], status: { conditions: [] } }, 'rest'],
    ['it is looked at again if the install has yet to store anything', { ...installing, stored: [] }, 'wait'],
    ['it is not put on if nothing is stored', { stored: [] }, 'rest'],
    ['or only an uninstalled revision', { stored: ['uninstalled'] }, 'rest'],
    ['or Flux has never been at the storage', { ...working, status: { storageNamespace: '' } }, 'rest'],
    ['or a Release has it', { ...working, status: {}, isBelays: true }, 'rest'],
    ['nor in observe', { ...working, status: {}, mode: 'observe' }, 'rest'],
    ['it stays while the storage cannot be read', { stored: 'unreachable', ready: ['False'], finalizers: [REPAIR] }, 'rest'],
    ['unless Flux has its history again', { ...working, stored: 'unreachable', finalizers: [REPAIR] }, 'let go'],
    ["it comes off under an operator's suspension", { finalizers: [REPAIR], suspendedBy: ['flux'] }, 'let go'],
  ]);

  test.each<[Scene, string]>([
    [{ mode: 'observe' }, 'its mode is now observe'],
    [{ suspendedBy: ['flux'] }, 'someone else has suspended it'],
  ])('under %j it comes off because %s', (scene, reason) => {
    expect(decideByMarks(factsOf({ ...scene, finalizers: [REPAIR] }))).toEqual({ action: 'let go', reason });
  });
});

describe('a terminating HelmRelease that only Flux holds', () => {
  const deleted: Scene = { deletedAgo: 1 };
  // prettier-ignore
  table([
    ['gets its history back', deleted, 'restore history 2'],
    ['not if it has one', { ...deleted, status: knowing(2) }, 'rest'],
    ['nor if it is suspended', { ...deleted, suspendedBy: ['flux'] }, 'rest'],
    ['nor in observe', { ...deleted, mode: 'observe' }, 'rest'],
    ["nor for someone else's release", { ...deleted, isOwn: false }, 'rest'],
    ['nor for a shared one', { ...deleted, isShared: true }, 'rest'],
    ['nor for one that is uninstalled', { ...deleted, stored: ['uninstalled'] }, 'rest'],
    ['nor over and over', { ...deleted, note: { step: 'restored', restores: 3 } }, 'rest'],
    ["nor while Flux's CRD is being deleted", { ...deleted, isFluxGoing: true }, 'rest'],
    ['nor once Flux has let go', { ...deleted, finalizers: ['example.com/other'] }, 'rest'],
    ['has a removed API edited that fails its uninstall', { ...deleted, stored: ['removed API'], status: { ...knowing(1), ...failed } }, 'amend'],
    ['loses revisions that fail it, since nobody can read them', { ...deleted, stored: ['undecodable'], status: { ...knowing(1), ...failed } }, 'purge'],
    ['with back-off', { ...deleted, stored: ['removed API'], status: { ...knowing(1), ...failed }, notBefore: NOW + 1 }, 'wait'],
    ['and at once after it', { ...deleted, stored: ['removed API'], status: { ...knowing(1), ...failed }, notBefore: NOW }, 'amend'],
    ['has nothing to lose if nothing is stored', { ...deleted, stored: [], status: { ...knowing(1), ...failed } }, 'rest'],
  ]);

  test('costs no read of its storage if Flux can uninstall it', () => {
    expect(decideByMarks(factsOf({ ...deleted, status: knowing(2) }))).toEqual({ action: 'rest' });
  });
});

describe('a terminating HelmRelease that we hold', () => {
  const held: Scene = { deletedAgo: 1, writtenAgo: 600, finalizers: [REPAIR] };
  const dropped = { observedGeneration: 1, storageNamespace: '' };
  const asked: Scene = { ...held, note: { step: 'restored', restores: 1 } };
  const retried = { observedGeneration: 1, ...knowing(2), ...failed };
  const emptied: Scene = {
    ...held,
    stored: [],
    note: { step: 'recorded' },
    annotations: UNLISTED,
    status: { ...dropped, inventory },
  };
  // prettier-ignore
  table([
    ['is held until Flux has uninstalled', held, 'wait'],
    ['in any mode', { ...held, mode: 'off' }, 'wait'],
    ['and has deleted its HelmChart', { ...held, stored: [], status: { helmChart: 'shop/shop-web' } }, 'wait'],
    ['goes then', { ...held, stored: [] }, 'finish'],
    ['also if history is kept', { ...held, stored: ['uninstalled'] }, 'finish'],
    ['loses no object by our hand in observe', { ...held, stored: [], mode: 'observe' }, 'finish without a sweep'],
    ['gets its history back once Flux has let it go', { ...held, status: dropped }, 'restore history 2'],
    ['that of the newest revision that Helm can read', { ...held, status: dropped, stored: ['superseded', 'undecodable'] }, 'restore history 1'],
    ['not while Flux has yet to see the resume', { ...held, status: { ...dropped, observedGeneration: 0 } }, 'wait'],
    ['or to answer', { ...asked, status: dropped, annotations: woken(0) }, 'wait'],
    ['again if Flux has answered and left it', { ...asked, status: { ...dropped, ...answered(0) }, annotations: woken(0) }, 'restore history 2'],
    ['but not for ever', { ...held, status: dropped, note: { step: 'restored', restores: 3 } }, 'orphan'],
    ['nor in observe', { ...held, status: dropped, mode: 'observe' }, 'orphan'],
    ["nor for someone else's release", { ...held, status: dropped, isOwn: false }, 'orphan'],
    ['loses revisions that nobody can read', { ...held, status: dropped, stored: ['undecodable'], isOwn: false }, 'purge'],
    ['also above one that is uninstalled', { ...held, status: dropped, stored: ['uninstalled', 'undecodable'] }, 'purge'],
    ['but not while Flux has yet to try', { ...held, stored: ['undecodable'] }, 'wait'],
    ['has a removed API edited that fails its uninstall', { ...asked, stored: ['removed API'], status: retried }, 'amend'],
    ['though not in observe', { ...asked, stored: ['removed API'], status: retried, mode: 'observe' }, 'wait'],
    ['gets back the only revision, which its repair deleted', emptied, 'restore revision'],
    ['not before Flux has let it go', { ...emptied, finalizers: [FLUX, REPAIR] }, 'wait'],
    ['nor if Flux has uninstalled it since', { ...emptied, status: dropped }, 'finish'],
    ['nor twice', { ...emptied, note: { step: 'restored' } }, 'finish'],
    ['nor if that revision alone listed nothing', { ...emptied, annotations: {} }, 'finish'],
    ['nor once the mode is lowered', { ...emptied, mode: 'observe' }, 'finish without a sweep'],
    ['is put before Flux again if its uninstall failed and Flux let go', { ...held, status: retried }, 'restore history 2'],
    ['and a second time if Flux let go without trying', { ...asked, status: { observedGeneration: 1, ...knowing(2) } }, 'restore history 2'],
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
    ['which counts from a late resume', { ...asked, deletedAgo: 60, annotations: woken(1) }, 'wait'],
    ['and not from a time in the future', { ...asked, deletedAgo: 60, annotations: woken(-60) }, 'orphan'],
    ['is held while a step has failed for a short time', { ...held, status: dropped, failure: { message: 'no', lasted: 899_999 } }, 'restore history 2'],
    ['is an orphan once it has for BELAY_STUCK_AFTER', { ...held, status: dropped, failure: { message: 'no', lasted: 900_000 } }, 'orphan'],
    ["but not while Flux's own finalizer holds it", { ...held, finalizers: [FLUX, REPAIR], failure: { message: 'no', lasted: 900_000 } }, 'wait'],
    ['is none if Flux uninstalled it out of our sight', { ...held, status: dropped, stored: 'unreachable' }, 'let go'],
    ['is one if Flux lost its kubeconfig', { ...held, status: { observedGeneration: 1 }, stored: 'unreachable' }, 'orphan'],
    ['or if objects are still listed', { ...held, status: { ...dropped, inventory }, stored: 'unreachable' }, 'orphan'],
    ['by Flux and by us', { ...emptied, stored: 'unreachable' }, 'orphan'],
    ['is held out of our sight until Flux has answered', { ...held, stored: 'unreachable' }, 'wait'],
    ["is one under an operator's suspension", { ...held, status: dropped, suspendedBy: ['flux'] }, 'orphan'],
    ['is none if another HelmRelease has the release', { ...held, status: dropped, isShared: true }, 'let go'],
    ["sweeps nothing of a Release's", { ...held, stored: [], isBelays: true }, 'let go'],
    ["goes at once with Flux's CRD", { ...held, status: dropped, isFluxGoing: true }, 'let go'],
    ['and stays suspended then', { ...held, suspendedBy: ['belay-plunger'], annotations: MARKER, isFluxGoing: true }, 'let go'],
  ]);
});
