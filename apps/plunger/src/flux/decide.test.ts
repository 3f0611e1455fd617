import { describe, expect, test } from 'vitest';
import { decide } from './decide';
import { answered, factsOf, FLUX, LEGACY, MARKER, NOW, processed, REPAIR, SIBLING } from './facts.fixture';
import { stepFor, UNLISTED, woken, type Scene } from './facts.fixture';
import { deletedWith } from './repair';

/** The step after the one that puts the finalizer on, which ending.test.ts covers. */
const held = (scene: Scene): Scene => (stepFor(scene) === 'hold' ? { ...scene, finalizers: [FLUX, REPAIR] } : scene);

const table = (rows: [string, Scene, string][]) =>
  test.each(rows)('%s', (_, scene, expected) => expect(stepFor(held(scene))).toBe(expected));

const renamed = { spec: { releaseName: 'other' }, status: { history: [{ name: 'web' }] } };
const UNINSTALL_FAILED = { type: 'Released', status: 'False', reason: 'UninstallFailed' };
const LOOPING = { type: 'Ready', status: 'False', message: 'has no deployed releases' };
const justFailed: Scene = { writtenAgo: 0, status: { conditions: [UNINSTALL_FAILED, LOOPING] } };

describe('starting a repair', () => {
  // prettier-ignore
  table([
    ['an uninstalling revision is amended first', {}, 'announce 2'],
    ['also under the sibling message', { ready: SIBLING }, 'announce 2'],
    ['also before Flux has noticed', { ready: ['True'] }, 'announce 2'],
    ['the delete strategy suspends at once', { strategy: 'delete' }, 'suspend 2'],
    ["Flux's message alone repairs nothing", { strategy: 'delete', stored: ['deployed'] }, 'rest'],
    ['nor does it with no storage', { strategy: 'delete', stored: [] }, 'rest'],
    ['a young revision is left to whoever writes it', { writtenAgo: 14 }, 'wait'],
    ['until it has stood for BELAY_STUCK_AFTER, and a second for rounding', { writtenAgo: 15 + 1 / 60 }, 'announce 2'],
    ['a hook that runs is waited for, however old', { sign: { type: 'hook running', hook: { kind: 'Job', name: 'a', event: 'pre-delete' } } }, 'wait'],
    ['and the time counts from its end', { sign: { type: 'last activity', at: NOW - 1 } }, 'wait'],
    ['a first install with a hook to run is deleted', { stored: ['uninstalling'], installHook: true }, 'suspend 1'],
    ["unless it is someone else's, and the account is borrowed", { stored: ['uninstalling'], installHook: true, isForeign: true }, 'report CannotRepair'],
    ['which may still amend', { isForeign: true }, 'announce 2'],
    ['a first install is deleted whatever was deleted before', { stored: ['uninstalling'], installHook: true, annotations: processed(2) }, 'suspend 1'],
    ['a renamed release is left to Flux, by any strategy', { strategy: 'delete', ...renamed }, 'rest'],
    ['a removed API that fails its uninstall is edited at once', { ...renamed, stored: ['removed API'], writtenAgo: 0, status: { ...renamed.status, conditions: [UNINSTALL_FAILED] } }, 'announce 1'],
    ['by the delete strategy too, which could not help', { ...renamed, stored: ['removed API', 'uninstalling'], strategy: 'delete', status: { ...renamed.status, conditions: [UNINSTALL_FAILED] } }, 'announce 1'],
    ['a failed uninstall hastens no amendment that does more', { ...justFailed, stored: ['removed API', 'uninstalling'] }, 'wait'],
    ['nor a deletion', { ...justFailed, stored: ['superseded', 'undecodable'] }, 'wait'],
    ['nor a wake-up', { ...justFailed, stored: ['superseded', 'failed'] }, 'wait'],
    ['a pending revision is left to Flux', { stored: ['deployed twice', 'deployed', 'pending-upgrade'] }, 'rest'],
    ['by the delete strategy too', { strategy: 'delete', stored: ['pending-install'] }, 'rest'],
    ['the older of two deployed revisions is amended', { stored: ['deployed twice', 'deployed'], strategy: 'delete' }, 'announce 1'],
    ['a removed API is amended once Flux fails', { stored: ['removed API'], ready: ['False'], strategy: 'delete' }, 'announce 1'],
    ['and not while the release works', { stored: ['removed API'], ready: ['True'] }, 'rest'],
    ['though two deployed revisions are', { stored: ['deployed twice', 'deployed'], ready: ['True'] }, 'announce 1'],
    ['an undecodable revision is deleted', { stored: ['superseded', 'undecodable'] }, 'suspend 2'],
    ['of several, the one that Helm collides with', { stored: ['superseded', 'undecodable', 'undecodable'] }, 'suspend 2'],
    ['and not one further down', { stored: ['undecodable', 'deployed'] }, 'rest'],
    ['nor one above it that refused its amendment', { stored: ['superseded', 'undecodable', 'undecodable'], label: 'failed', note: { step: 'refused', revision: 3, version: 'v3' } }, 'suspend 2'],
    ['what can be amended below it comes first', { stored: ['removed API', 'undecodable'] }, 'announce 1'],
    ['unless that was refused', { stored: ['removed API', 'undecodable'], note: { step: 'refused', revision: 1 } }, 'suspend 2'],
    ["a Release's storage is left alone", { isBelays: true }, 'wait'],
    ['so is a terminating object', { deletedAgo: 1, strategy: 'delete', status: { history: [{ name: 'web' }] } }, 'rest'],
    ['and one that an operator has suspended', { suspendedBy: ['flux'] }, 'rest'],
    ['a failed step is retried only after its back-off', { notBefore: NOW + 1 }, 'wait'],
    ['and then at once', { notBefore: NOW }, 'announce 2'],
    ['observe only reports', { mode: 'observe' }, 'report WouldRepair'],
    ['off does nothing', { mode: 'off' }, 'rest'],
    ['storage that cannot be seen is reported if Flux is stuck', { stored: 'unreachable' }, 'report CannotRepair'],
    ['and not otherwise', { stored: 'unreachable', ready: ['False', 'chart not found'] }, 'rest'],
    ['though a repair under way waits for it', { stored: 'unreachable', ready: ['False'], note: { step: 'amended' } }, 'wait'],
  ]);

  test('a report is made again only for another write of the revision', () => {
    const facts = factsOf({ mode: 'observe' });
    const abouts = ['v2', 'v2', 'later'].map((resourceVersion) => {
      facts.storage.history[1].resourceVersion = resourceVersion;
      return decide(facts).about;
    });
    expect(new Set(abouts).size).toBe(2);
  });

  test('storage that cannot be seen is looked at again, and the report says why it cannot', () => {
    const message = expect.stringMatching(/cannot look at it\. No\.$/);
    expect(decide(factsOf({ stored: 'unreachable' }))).toMatchObject({ message, requeueAfter: true });
  });
});

describe('amending', () => {
  const amended: Scene = {
    stored: ['superseded', 'failed'],
    note: { step: 'amended', version: 'old' },
    annotations: woken(20),
  };
  // prettier-ignore
  table([
    ['follows its note', { note: { step: 'amending' } }, 'amend'],
    ['is followed by waking Flux, after a crash too', { ...amended, note: { step: 'amending', version: 'old' }, writtenAgo: 0 }, 'wake'],
    ['is not repeated on a revision that changed since', { note: { step: 'amending', version: 'old' } }, 'wake'],
    ['is only a wake-up if nothing is left to amend', { ...amended, note: { step: 'amending' } }, 'wake'],
    ['wakes nobody in observe', { ...amended, note: { step: 'amending' }, annotations: UNLISTED, mode: 'observe' }, 'rest'],
    ['is not judged before Flux has answered', amended, 'rest'],
    ['even if it changed nothing', { ...amended, note: { step: 'amended' } }, 'rest'],
    ['nor while Flux is at work', { ...amended, status: answered(20), ready: ['Unknown'] }, 'rest'],
    ['is over once there is a newer revision', { ...amended, stored: ['superseded', 'failed', 'deployed'] }, 'forget note'],
    ['or none at all', { ...amended, stored: [] }, 'forget note'],
    ['gives way to deleting if it did not work', { ...amended, status: answered(20) }, 'suspend 2'],
    ['but only once the amended revision has stood', { ...amended, status: answered(20), writtenAgo: 1 }, 'wait'],
    ['gives way to deleting if it was refused', { note: { step: 'refused' } }, 'suspend 2'],
    ['is tried again if it was refused and nothing can be deleted', { stored: ['deployed twice', 'deployed'], note: { step: 'refused', revision: 1 } }, 'announce 1'],
    ['is tried again on a revision that changed since', { note: { step: 'refused', version: 'old' } }, 'announce 2'],
    ['has worked if Flux fails for another cause', { ...amended, status: answered(20), ready: ['False', 'bad values'] }, 'forget note'],
    ['by someone else is followed by waking Flux, not by a deletion', { stored: ['superseded', 'failed'], strategy: 'delete' }, 'announce 2'],
    ['stops when the mode is lowered', { note: { step: 'amending' }, mode: 'observe' }, 'forget note'],
    ['is started afresh under a damaged note', { annotations: { 'belay.dev/repair': '{' } }, 'announce 2'],
  ]);
});

describe('under our suspension', () => {
  const ours: Scene = {
    suspendedBy: ['belay-plunger'],
    annotations: MARKER,
    finalizers: [FLUX, REPAIR],
    note: { step: 'suspended' },
  };
  const recorded: Scene = { ...ours, annotations: { ...MARKER, ...processed(2) }, note: { step: 'recorded' } };
  // prettier-ignore
  table([
    ['the revision is recorded first', ours, 'record 2'],
    ['also if an earlier one had its number', { ...recorded, note: { step: 'suspended' } }, 'record 2'],
    ['also if the record was taken off', { ...recorded, annotations: MARKER }, 'record 2'],
    ['and then deleted', recorded, 'delete 2'],
    ['so is an undecodable one', { ...recorded, stored: ['superseded', 'undecodable'] }, 'delete 2'],
    ['a failed one further down is not', { ...recorded, stored: ['superseded', 'failed', 'failed'] }, 'resume'],
    ['nor an undecodable one that Helm does not collide with, above an unfinished one', { ...ours, stored: ['uninstalling', 'undecodable', 'undecodable'], note: { step: 'suspended', revision: 3, version: 'v3' } }, 'resume'],
    ['the one below is not', { ...recorded, stored: ['uninstalling'] }, 'resume'],
    ['whatever the note says', { ...recorded, stored: ['uninstalling'], note: { step: 'suspended', revision: 1, version: 'v1' } }, 'resume'],
    ['nor one that has been written since', { ...recorded, note: { step: 'recorded', version: 'old' } }, 'resume'],
    ['nor a sound one that a note names', { ...recorded, stored: ['superseded', 'deployed'] }, 'resume'],
    ['nor one that Flux is to uninstall, since its name has changed', { ...recorded, ...renamed }, 'resume'],
    ["nor someone else's, with a borrowed account", { ...recorded, isForeign: true }, 'resume'],
    ['a deletion lifts it', { ...recorded, deletedAgo: 0 }, 'resume'],
    ['a failed step lifts it', { ...recorded, notBefore: NOW + 1 }, 'resume'],
    ['one whose back-off is over does not', { ...recorded, notBefore: NOW }, 'delete 2'],
    ['a cluster that is away lifts it', { ...recorded, stored: 'unreachable' }, 'resume'],
    ['a Release that has come lifts it', { ...recorded, isBelays: true }, 'resume'],
    ['observe lifts it', { ...recorded, mode: 'observe' }, 'resume'],
    ['off lifts it', { ...recorded, mode: 'off' }, 'resume'],
  ]);
});

describe('markers', () => {
  // prettier-ignore
  table([
    ['one on a resumed object is reaped, in any mode', { annotations: MARKER, mode: 'off' }, 'reap'],
    ['one under a new suspension is reaped, not believed', { annotations: MARKER, suspendedBy: ['flux'] }, 'reap'],
    ['the recorded revision is none', { annotations: processed(2), suspendedBy: ['belay-plunger'] }, 'rest'],
    ["our finalizer does not outstay an operator's takeover", { finalizers: [REPAIR], suspendedBy: ['flux'], annotations: UNLISTED, note: { step: 'recorded' } }, 'let go'],
    ["Cozystack's is believed alone", { annotations: LEGACY, suspendedBy: ['flux-plunger'] }, 'resume'],
    ['and reaped when stale', { annotations: LEGACY }, 'reap'],
    ['but left to its owner short of enforce', { annotations: LEGACY, suspendedBy: ['flux-plunger'], mode: 'observe' }, 'rest'],
  ]);
});

describe('history', () => {
  const requeueAfter: Scene = { strategy: 'delete', stored: ['uninstalling'] };
  // prettier-ignore
  table([
    ['is not walked down', { ...requeueAfter, annotations: processed(2) }, 'report CannotRepair'],
    ["nor below Cozystack's record", { ...requeueAfter, annotations: { 'flux-plunger.cozystack.io/last-processed-version': '2' } }, 'report CannotRepair'],
    ['may still be amended there', { ...requeueAfter, strategy: 'amend', annotations: processed(2) }, 'announce 1'],
    ['may lose a new revision of the same number', { ...requeueAfter, annotations: processed(1) }, 'suspend 1'],
    ['starts again once a fresh install works', { stored: ['deployed'], ready: ['True'], annotations: processed(7) }, 'forget revision'],
    ['not in observe', { stored: ['deployed'], ready: ['True'], annotations: processed(7), mode: 'observe' }, 'rest'],
    ['not while Flux says that it fails', { stored: ['deployed'], annotations: processed(7) }, 'rest'],
    ['not while Helm says so', { stored: ['failed'], ready: ['True'], annotations: processed(7) }, 'rest'],
    ['and not at the number on record', { stored: ['deployed'], ready: ['True'], annotations: processed(1) }, 'rest'],
  ]);
});

describe('after the resume', () => {
  const owed: Scene = {
    stored: [],
    finalizers: [FLUX, REPAIR],
    note: { step: 'recorded' },
    annotations: { ...UNLISTED, ...woken(1) },
  };
  const status = { ...answered(1), observedGeneration: 1, history: [{ name: 'web', version: 1 }] };
  const recovered: Scene = { ...owed, stored: ['deployed'], ready: ['True'], status };
  // prettier-ignore
  table([
    ['the note comes off', { ...owed, annotations: {} }, 'forget note'],
    ['it stays, with the finalizer, while only we know of some objects', { ...owed, annotations: { ...UNLISTED, ...woken(600) } }, 'rest'],
    ['the finalizer does not stay for a list with no note', { ...owed, note: undefined }, 'let go'],
    ['nor once the mode is lowered', { ...owed, mode: 'observe' }, 'let go'],
    ['those objects are swept once Flux has deployed', recovered, 'sweep'],
    ['however late', { ...recovered, finalizers: [FLUX] }, 'sweep'],
    ['not for a list with no note', { ...recovered, note: undefined }, 'let go'],
    ['not on a status from before the resume', { ...recovered, status: { ...status, ...answered(30) } }, 'rest'],
    ['nor on one about another revision', { ...recovered, stored: ['superseded', 'deployed'], note: { step: 'recorded', version: 'old' } }, 'rest'],
    ['nor on one about an earlier spec', { ...recovered, status: { ...status, observedGeneration: 0 } }, 'rest'],
    ['nor on one that is not ready', { ...recovered, ready: ['False'] }, 'rest'],
    ['nor on one that has no history', { ...recovered, status: { ...status, history: undefined } }, 'rest'],
    ['or an empty one', { ...recovered, status: { ...status, history: [] } }, 'rest'],
    ['nor if Helm has the revision as failed', { ...recovered, stored: ['failed'] }, 'rest'],
    ['or not at all', { ...recovered, stored: [] }, 'rest'],
    ['nor in observe', { ...recovered, finalizers: [FLUX], mode: 'observe' }, 'rest'],
  ]);
});

test.each<[Scene, number[]]>([
  [{ stored: ['failed', 'failed', 'uninstalling'], installHook: true }, [1, 2]],
  [{ stored: ['superseded', 'failed', 'uninstalling'], installHook: true }, []],
])('with the newest revision of %j go the revisions %j', (scene, numbers) => {
  expect(deletedWith(factsOf(scene)).map(({ number }) => number)).toEqual(numbers);
});
