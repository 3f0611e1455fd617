import { describe, expect, test } from 'vitest';
import { decide } from '../decide';
import {
  factsOf,
  handledAgo,
  NOW,
  processed,
  renamed,
  requestedAgo,
  tableWithFinalizer,
  TO_PRUNE,
  UNKNOWN_STATE,
  type Given,
} from '../facts.fixture';
import { deletedWith } from './repair';

const UNINSTALL_FAILED = { type: 'Released', status: 'False', reason: 'UninstallFailed' };
const LOOPING = { type: 'Ready', status: 'False', message: 'has no deployed releases' };
const justFailed: Given = { writtenAgo: 0, status: { conditions: [UNINSTALL_FAILED, LOOPING] } };

describe('starting a repair', () => {
  // prettier-ignore
  tableWithFinalizer([
    ['an uninstalling revision is amended first', {}, 'begin amending 2'],
    ['also under the other message of Flux', { ready: UNKNOWN_STATE }, 'begin amending 2'],
    ['also before Flux has noticed', { ready: ['True'] }, 'begin amending 2'],
    ['the delete strategy suspends at once', { strategy: 'delete' }, 'suspend 2'],
    ["Flux's message alone repairs nothing", { strategy: 'delete', stored: ['deployed'] }, 'none'],
    ['nor does it with no storage', { strategy: 'delete', stored: [] }, 'none'],
    ['a young revision is left to whoever writes it', { writtenAgo: 14 }, 'wait'],
    ['until it has been unchanged for BELAY_STUCK_AFTER, and a second for rounding', { writtenAgo: 15 + 1 / 60 }, 'begin amending 2'],
    ['a hook that runs is waited for, however old', { signOfLife: { type: 'hook running', hook: { kind: 'Job', name: 'a', event: 'pre-delete' } } }, 'wait'],
    ['and the time counts from its end', { signOfLife: { type: 'last activity', at: NOW - 1 } }, 'wait'],
    ['a first install with a hook to run is deleted', { stored: ['uninstalling'], installHook: true }, 'suspend 1'],
    ["unless it is someone else's, and the HelmRelease names no ServiceAccount", { stored: ['uninstalling'], installHook: true, isForeign: true }, 'report CannotRepair'],
    ['which may still amend', { isForeign: true }, 'begin amending 2'],
    ['a first install is deleted whatever was deleted before', { stored: ['uninstalling'], installHook: true, annotations: processed(2) }, 'suspend 1'],
    ['a renamed release is left to Flux, by any strategy', { strategy: 'delete', ...renamed }, 'none'],
    ['a removed API that fails its uninstall is edited at once', { ...renamed, stored: ['removed API'], writtenAgo: 0, status: { ...renamed.status, conditions: [UNINSTALL_FAILED] } }, 'begin amending 1'],
    ['by the delete strategy too, which could not help', { ...renamed, stored: ['removed API', 'uninstalling'], strategy: 'delete', status: { ...renamed.status, conditions: [UNINSTALL_FAILED] } }, 'begin amending 1'],
    ['a failed uninstall hastens no amendment that does more', { ...justFailed, stored: ['removed API', 'uninstalling'] }, 'wait'],
    ['nor a deletion', { ...justFailed, stored: ['superseded', 'undecodable'] }, 'wait'],
    ['nor a reconcile request', { ...justFailed, stored: ['superseded', 'failed'] }, 'wait'],
    ['a pending revision is left to Flux', { stored: ['deployed twice', 'deployed', 'pending-upgrade'] }, 'none'],
    ['by the delete strategy too', { strategy: 'delete', stored: ['pending-install'] }, 'none'],
    ['the older of two deployed revisions is amended', { stored: ['deployed twice', 'deployed'], strategy: 'delete' }, 'begin amending 1'],
    ['a removed API is amended once Flux fails', { stored: ['removed API'], ready: ['False'], strategy: 'delete' }, 'begin amending 1'],
    ['and not while the release works', { stored: ['removed API'], ready: ['True'] }, 'none'],
    ['though two deployed revisions are', { stored: ['deployed twice', 'deployed'], ready: ['True'] }, 'begin amending 1'],
    ['an undecodable revision is deleted', { stored: ['superseded', 'undecodable'] }, 'suspend 2'],
    ['of several, the one that Helm collides with', { stored: ['superseded', 'undecodable', 'undecodable'] }, 'suspend 2'],
    ['and not one further down', { stored: ['undecodable', 'deployed'] }, 'none'],
    ['nor one above it that refused its amendment', { stored: ['superseded', 'undecodable', 'undecodable'], label: 'failed', progress: { step: 'refused', revision: 3, version: 'v3' } }, 'suspend 2'],
    ['what can be amended below it comes first', { stored: ['removed API', 'undecodable'] }, 'begin amending 1'],
    ['unless that was refused', { stored: ['removed API', 'undecodable'], progress: { step: 'refused', revision: 1 } }, 'suspend 2'],
    ["a Release's storage is left alone", { isOwnedByRelease: true }, 'wait'],
    ['so is a terminating object', { deletedAgo: 1, strategy: 'delete', status: { history: [{ name: 'web' }] } }, 'none'],
    ['and one that an operator has suspended', { suspendedBy: ['flux'] }, 'none'],
    ['a failed step is retried only after its back-off', { notBefore: NOW + 1 }, 'wait'],
    ['and then at once', { notBefore: NOW }, 'begin amending 2'],
    ['observe only reports', { mode: 'observe' }, 'report WouldRepair'],
    ['off does nothing', { mode: 'off' }, 'none'],
    ['storage that cannot be seen is reported if Flux is stuck', { stored: 'unreachable' }, 'report CannotRepair'],
    ['and not otherwise', { stored: 'unreachable', ready: ['False', 'chart not found'] }, 'none'],
    ['though a repair under way waits for it', { stored: 'unreachable', ready: ['False'], progress: { step: 'amended' } }, 'wait'],
  ]);

  test('a report is made again only for another write of the revision', () => {
    const facts = factsOf({ mode: 'observe' });
    const keys = ['v2', 'v2', 'later'].map((resourceVersion) => {
      facts.storage.history[1].resourceVersion = resourceVersion;
      return decide(facts).dedupKey;
    });
    expect(new Set(keys).size).toBe(2);
  });

  test('storage that cannot be seen is requeued, and the report says why it cannot', () => {
    const message = expect.stringMatching(/cannot look at it\. No\.$/);
    expect(decide(factsOf({ stored: 'unreachable' }))).toMatchObject({ message, recheck: true });
  });
});

describe('amending', () => {
  const amended: Given = {
    stored: ['superseded', 'failed'],
    progress: { step: 'amended', version: 'old' },
    annotations: requestedAgo(20),
  };
  // prettier-ignore
  tableWithFinalizer([
    ['follows its progress annotation', { progress: { step: 'amending' } }, 'amend'],
    ['is followed by a reconcile request, after a crash too', { ...amended, progress: { step: 'amending', version: 'old' }, writtenAgo: 0 }, 'request reconcile'],
    ['is not repeated on a revision that changed since', { progress: { step: 'amending', version: 'old' } }, 'request reconcile'],
    ['is only a reconcile request if nothing is left to amend', { ...amended, progress: { step: 'amending' } }, 'request reconcile'],
    ['requests nothing in observe', { ...amended, progress: { step: 'amending' }, annotations: TO_PRUNE, mode: 'observe' }, 'none'],
    ['is not judged before Flux has answered', amended, 'none'],
    ['even if it changed nothing', { ...amended, progress: { step: 'amended' } }, 'none'],
    ['nor while Flux is at work', { ...amended, status: handledAgo(20), ready: ['Unknown'] }, 'none'],
    ['is over once there is a newer revision', { ...amended, stored: ['superseded', 'failed', 'deployed'] }, 'clear progress'],
    ['or none at all', { ...amended, stored: [] }, 'clear progress'],
    ['gives way to deleting if it did not work', { ...amended, status: handledAgo(20) }, 'suspend 2'],
    ['but only once the amended revision has been unchanged', { ...amended, status: handledAgo(20), writtenAgo: 1 }, 'wait'],
    ['gives way to deleting if it was refused', { progress: { step: 'refused' } }, 'suspend 2'],
    ['is tried again if it was refused and nothing can be deleted', { stored: ['deployed twice', 'deployed'], progress: { step: 'refused', revision: 1 } }, 'begin amending 1'],
    ['is tried again on a revision that changed since', { progress: { step: 'refused', version: 'old' } }, 'begin amending 2'],
    ['has worked if Flux fails for another cause', { ...amended, status: handledAgo(20), ready: ['False', 'bad values'] }, 'clear progress'],
    ['by someone else is followed by a reconcile request, not by a deletion', { stored: ['superseded', 'failed'], strategy: 'delete' }, 'begin amending 2'],
    ['stops when the mode is lowered', { progress: { step: 'amending' }, mode: 'observe' }, 'clear progress'],
    ['is started afresh under a damaged progress annotation', { annotations: { 'belay.dev/repair': '{' } }, 'begin amending 2'],
  ]);
});

describe('history', () => {
  const firstStuck: Given = { strategy: 'delete', stored: ['uninstalling'] };
  // prettier-ignore
  tableWithFinalizer([
    ['loses no revision below one that was deleted', { ...firstStuck, annotations: processed(2) }, 'report CannotRepair'],
    ["nor below Cozystack's record", { ...firstStuck, annotations: { 'flux-plunger.cozystack.io/last-processed-version': '2' } }, 'report CannotRepair'],
    ['may still be amended there', { ...firstStuck, strategy: 'amend', annotations: processed(2) }, 'begin amending 1'],
    ['may lose a new revision of the same number', { ...firstStuck, annotations: processed(1) }, 'suspend 1'],
    ['starts again once a fresh install works', { stored: ['deployed'], ready: ['True'], annotations: processed(7) }, 'clear processed revision'],
    ['not in observe', { stored: ['deployed'], ready: ['True'], annotations: processed(7), mode: 'observe' }, 'none'],
    ['not while Flux says that it fails', { stored: ['deployed'], annotations: processed(7) }, 'none'],
    ['not while Helm says so', { stored: ['failed'], ready: ['True'], annotations: processed(7) }, 'none'],
    ['and not at the number on record', { stored: ['deployed'], ready: ['True'], annotations: processed(1) }, 'none'],
  ]);
});

test.each<[Given, number[]]>([
  [{ stored: ['failed', 'failed', 'uninstalling'], installHook: true }, [1, 2]],
  [{ stored: ['superseded', 'failed', 'uninstalling'], installHook: true }, []],
])('with the newest revision of %j go the revisions %j', (given, numbers) => {
  expect(deletedWith(factsOf(given)).map(({ number }) => number)).toEqual(numbers);
});
