import { describe, expect, test } from 'vitest';
import { decideWithoutStorage } from '../decide';
import { factsOf, FLUX, historyAt, inventory, REPAIR, table, type Given } from '../facts.fixture';

describe('the finalizer', () => {
  const working: Given = { stored: ['deployed'], ready: ['True'], status: historyAt(1) };
  const installing: Given = { stored: ['pending-install'], ready: ['Unknown'], writtenAgo: 0 };
  // prettier-ignore
  table([
    ['is not put on a HelmRelease that works', working, 'none'],
    ['and comes off one', { ...working, finalizers: [FLUX, REPAIR] }, 'remove finalizer'],
    ['goes on at once when the history is emptied', { ...working, writtenAgo: 0, status: { inventory } }, 'add finalizer'],
    ['and before, for an uninstall that Flux has not recorded', { writtenAgo: 0, status: historyAt(2) }, 'add finalizer'],
    ['not for one that it has', { writtenAgo: 0, status: historyAt(2, 'uninstalling') }, 'wait'],
    ['but for one that an empty history cannot record', { writtenAgo: 0, status: { history: [] } }, 'add finalizer'],
    ['unless Flux has never been at that storage', { writtenAgo: 0, status: { storageNamespace: '' } }, 'wait'],
    ['also if the revision that Flux knows is gone', { ...working, status: historyAt(2) }, 'add finalizer'],
    ['or Helm can decode none', { ...working, stored: ['undecodable'], writtenAgo: 0, ready: ['False', 'no revision for release "web"'] }, 'add finalizer'],
    ['and during a repair', { ...working, progress: { step: 'amended' } }, 'add finalizer'],
    ['not for a first install that has just begun', installing, 'wait'],
    ['but for one that takes a while', { ...installing, writtenAgo: 1 }, 'add finalizer'],
    ['which is ten seconds, and one for rounding', { ...installing, writtenAgo: 11 / 60 }, 'add finalizer'],
    ['it is requeued if the install has just failed', { ...installing, stored: ['failed'], ready: ['False'] }, 'wait'],
    ['and not if Flux has yet to say anything', { stored: [], status: { conditions: [] } }, 'none'],
    ['it is requeued if the install has yet to store anything', { ...installing, stored: [] }, 'wait'],
    ['it is not put on if nothing is stored', { stored: [] }, 'none'],
    ['or only an uninstalled revision', { stored: ['uninstalled'] }, 'none'],
    ['or Flux has never been at the storage', { ...working, status: { storageNamespace: '' } }, 'none'],
    ['or a Release has it', { ...working, status: {}, isOwnedByRelease: true }, 'none'],
    ['nor in observe', { ...working, status: {}, mode: 'observe' }, 'none'],
    ['it stays while the storage cannot be read', { stored: 'unreachable', ready: ['False'], finalizers: [REPAIR] }, 'none'],
    ['unless Flux has its history again', { ...working, stored: 'unreachable', finalizers: [REPAIR] }, 'remove finalizer'],
    ["it comes off under an operator's suspension", { finalizers: [REPAIR], suspendedBy: ['flux'] }, 'remove finalizer'],
  ]);

  test.each<[Given, string]>([
    [{ mode: 'observe' }, 'its mode is now observe'],
    [{ suspendedBy: ['flux'] }, 'someone else has suspended it'],
  ])('under %j it comes off because %s', (given, reason) => {
    expect(decideWithoutStorage(factsOf({ ...given, finalizers: [REPAIR] }))).toEqual({
      action: 'remove finalizer',
      reason,
    });
  });
});
