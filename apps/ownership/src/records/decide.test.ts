import { describe, expect, test } from 'vitest';
import { contenders, decide, isUpToDate } from './decide';
import { claim, facts, inventory, recreated, recordOf, recordKey, stored } from './facts.fixture';

const [a, b] = [claim('a'), claim('b')];
const holding = (name) => claim(name, { hasFinalizer: true });
const terminating = (name) => claim(name, { hasFinalizer: true, terminating: true });
const only = (...names) => new Set(names.map((name) => `uid-${name}`));
const intent = { recordUid: 'uid-record', crdUid: 'uid-crd', ...a.deletion };

const UNREACHABLE = { history: undefined };
const OWNED = { record: recordOf('a', { inventory }), history: stored('a') };
const SUCCESSOR = { succession: { successor: b, wants: 'same chart' } };
const owned = (change) => ({ ...OWNED, record: recordOf('a', { inventory, ...change }) });
/** The owner's revision 2 is gone, and revision 1 is from before it. */
const lostRevision = (by?) => ({
  record: recordOf('a', { inventory: { ...inventory, revision: 2 } }),
  history: stored(by),
});
const handingOver = (change?) => ({
  record: recordOf('b', { inventory, previousOwner: a.owner, inheritedStamp: a.ownerHash, ...change }),
  history: stored('a'),
});

/** A new Release with the owner's name, once the deployer has found this chart in Helm's storage. */
const compared = (chartName = 'app') => recreated('a', { existing: { revision: 1, sameInputs: false, chartName } });

const FLUX = { record: recordOf('a', { owner: { ...a.owner, kind: 'HelmRelease' } }) };

/** Each row is a claim about the facts, the action with the name of whom it is for, and what the event says. */
function table(title, rows) {
  describe(title, () => {
    test.each(Object.entries(rows))('%s', (_, [given, expected, reason = /\w/]) => {
      const decision = decide(facts(given));
      expect([decision.action, decision.claim?.owner.name].filter(Boolean).join(': ')).toBe(expected);
      if (decision.action !== 'none') expect(decision.reason).toMatch(reason);
    });
  });
}

table('with no record', {
  'nobody claims it': [{}, 'none'],
  'nor is an unreachable cluster polled for nobody': [UNREACHABLE, 'none'],
  'the first in the queue gets a release with nothing stored': [{ claims: [b, a] }, 'grant: a', 'first in the queue'],
  'one without the permissions is passed over': [{ claims: [a, b], eligible: only('b') }, 'grant: b'],
  'one without the permissions is asked again': [{ claims: [a], eligible: only() }, 'wait'],
  'also beside one that tenancy refuses': [
    { claims: [a, claim('b', { tenancyError: 'no' })], eligible: only() },
    'wait',
  ],
  'one that tenancy refuses gets nothing and is not polled': [{ claims: [claim('a', { tenancyError: 'no' })] }, 'none'],
  "another scope's claim is not in this queue": [{ claims: [claim('a', { scope: 'shop' })] }, 'none'],
  'the labelled owner goes before an older adopter': [
    { claims: [claim('a', { adopt: true }), holding('b')], history: stored('b') },
    'grant: b',
    'has its owner label',
  ],
  'a leaving labelled owner gets its record back, to end its deletion': [
    { claims: [a, terminating('b')], history: stored('b') },
    'grant: b',
  ],
  "someone else's release needs adopt": [{ claims: [a], history: stored() }, 'wait'],
  'an adopter goes before an older claimant': [
    { claims: [a, claim('b', { adopt: true })], history: stored() },
    'grant: b',
    'asks to adopt',
  ],
  'adopt takes nothing from a live Release in another scope': [
    { claims: [claim('a', { adopt: true }), claim('b', { scope: 'shop' })], history: stored('b') },
    'wait',
  ],
  'nobody is granted a release that cannot be seen': [{ claims: [a], ...UNREACHABLE }, 'wait'],
  'but a terminating claim with the finalizer is': [
    { claims: [a, terminating('b')], ...UNREACHABLE },
    'grant: b',
    'its finalizer says',
  ],
});

table('with an orphan on record', {
  'its last owner, about to lose its finalizer, gets nothing': [
    { ...owned({ phase: 'Orphaned' }), claims: [terminating('a')] },
    'none',
  ],
  'a Release of the same name needs no adopt': [{ ...owned({ phase: 'Orphaned' }), claims: [compared()] }, 'grant: a'],
  'unless it has another chart': [{ ...owned({ phase: 'Orphaned' }), claims: [compared('db')] }, 'wait'],
  'so it waits until that is known': [{ ...owned({ phase: 'Orphaned' }), claims: [recreated('a')] }, 'wait'],
  'one with another chart keeps no adopter away': [
    { ...owned({ phase: 'Orphaned' }), claims: [compared('db'), claim('b', { adopt: true })] },
    'grant: b',
  ],
  'another Release does': [{ ...owned({ phase: 'Orphaned' }), claims: [b] }, 'wait'],
  'an adopter gets it': [{ ...owned({ phase: 'Orphaned' }), claims: [claim('b', { adopt: true })] }, 'grant: b'],
  'but not if Flux put its objects in another namespace': [
    { ...owned({ phase: 'Orphaned', targetNamespace: 'bank' }), claims: [claim('b', { adopt: true })] },
    'wait',
  ],
  'unless its history has gone': [
    { ...owned({ phase: 'Orphaned', targetNamespace: 'bank' }), history: [], claims: [b] },
    'grant: b',
  ],
});

table("with a HelmRelease's record", {
  'nothing is decided here, even with nothing stored': [{ ...FLUX, claims: [b] }, 'none'],
});

table('with an owner that stays', {
  'it keeps what it has stored, even without the permissions': [
    { ...OWNED, claims: [a, b], eligible: only('b') },
    'none',
  ],
  'it keeps objects that outlived their storage': [
    { ...OWNED, history: [], claims: [a, b], eligible: only('b') },
    'none',
  ],
  'with nothing stored it keeps its place': [{ record: recordOf('a'), claims: [a, b] }, 'none'],
  'with nothing stored and no permissions it yields': [
    { record: recordOf('a'), claims: [a, b], eligible: only('b') },
    'revoke',
    'may not write',
  ],
  'but not to one that has none either': [{ record: recordOf('a'), claims: [a, b], eligible: only() }, 'none'],
  'it loses a release that someone else made': [{ record: recordOf('a'), claims: [a], history: stored() }, 'revoke'],
  'what its deleted revisions made stays on record': [{ ...lostRevision(), claims: [a, b] }, 'orphan', 'were deleted'],
  'unless it adopts the release again': [{ ...lostRevision(), claims: [claim('a', { adopt: true }), b] }, 'none'],
  'or the revisions that stay are those of another Release': [{ ...lostRevision('b'), claims: [a, b] }, 'revoke'],
  'it loses a release that another Release has labelled': [
    { record: recordOf('a'), claims: [a, b], history: stored('b') },
    'revoke',
    'someone else made',
  ],
  'an unreachable cluster changes nothing': [{ ...OWNED, claims: [a, b], ...UNREACHABLE }, 'wait'],
  'a new identity is recorded, under the lock too': [
    { ...OWNED, isLocked: true, claims: [claim('a', { access: { user: 'other' } })] },
    'refresh: a',
  ],
  'a new deletion policy reaches the intent': [
    { ...owned({ intent: { ...intent, policy: 'Orphan' } }), claims: [a] },
    'refresh: a',
  ],
  'an intent that is up to date is left alone': [{ ...owned({ intent }), claims: [a] }, 'none'],
  'and the record follows the policy without one': [
    { ...owned({ deletionPolicy: 'Orphan' }), claims: [a] },
    'refresh: a',
  ],
  'a record restored from the time of a deletion is put right': [
    { ...owned({ phase: 'Releasing' }), claims: [a] },
    'rebind: a',
  ],
  'also if the identity has changed since': [
    { ...owned({ phase: 'Releasing', access: { user: 'old' } }), claims: [a] },
    'rebind: a',
  ],
});

table("with a new object of the owner's name", {
  'it rebinds, ahead of any successor': [{ ...OWNED, ...SUCCESSOR, claims: [compared(), b] }, 'rebind: a'],
  'not until its chart is known': [{ ...OWNED, claims: [recreated('a')] }, 'wait'],
  'with another chart the release is orphaned': [{ ...OWNED, claims: [compared('db')] }, 'orphan', 'another chart'],
  'in an unreachable cluster it waits': [{ ...OWNED, ...UNREACHABLE, claims: [recreated('a')] }, 'wait'],
  'unless it was restored with the finalizer': [
    { ...OWNED, ...UNREACHABLE, claims: [recreated('a', { hasFinalizer: true })] },
    'rebind: a',
  ],
  'or asks to adopt': [{ ...OWNED, ...UNREACHABLE, claims: [recreated('a', { adopt: true })] }, 'rebind: a'],
  'or the record shows nothing stored': [
    { record: recordOf('a'), ...UNREACHABLE, claims: [recreated('a')] },
    'rebind: a',
  ],
  'not while the lock is held': [{ ...OWNED, isLocked: true, claims: [recreated('a')] }, 'wait'],
  'after an uninstall it queues like any other': [
    { record: recordOf('a', { phase: 'Releasing', uninstall: 'Done' }), claims: [recreated('a'), b] },
    'revoke',
  ],
  'while its cluster is unknown the release is neither bound to it nor given up': [
    { ...OWNED, ...SUCCESSOR, claims: [recreated('a', { cluster: undefined }), b] },
    'wait',
  ],
  'unless nothing is stored': [{ record: recordOf('a'), claims: [recreated('a', { cluster: undefined })] }, 'revoke'],
  'or nothing is on record for an unreachable cluster': [
    { record: recordOf('a'), ...UNREACHABLE, claims: [recreated('a', { cluster: undefined })] },
    'revoke',
  ],
  'or only revisions from before its own, which leaves an orphan': [
    { ...lostRevision(), claims: [recreated('a', { cluster: undefined })] },
    'orphan',
  ],
  'one in another cluster is unrelated': [{ ...OWNED, claims: [recreated('a', { cluster: 'edge' })] }, 'release'],
});

table('with an owner that leaves', {
  'nothing changes while the lock is held': [
    { ...OWNED, ...SUCCESSOR, isLocked: true, claims: [terminating('a'), b] },
    'wait',
  ],
  'with no successor it is released': [{ ...OWNED, claims: [terminating('a')] }, 'release', 'being deleted'],
  'a claim in another scope is none': [
    { ...OWNED, claims: [terminating('a'), claim('b', { scope: 'shop' })] },
    'release',
  ],
  'it is released from an unreachable cluster too': [
    { ...OWNED, claims: [terminating('a')], ...UNREACHABLE },
    'release',
  ],
  'with nothing stored its record goes': [{ record: recordOf('a'), claims: [b] }, 'revoke', 'stored nothing'],
  'with only revisions from before its own it leaves an orphan': [lostRevision(), 'orphan', 'were deleted'],
  'with earlier revisions of its own it is released': [lostRevision('a'), 'release'],
  'with nothing stored in an unreachable cluster its record goes': [
    { record: recordOf('a'), ...UNREACHABLE },
    'revoke',
  ],
  'a successor with the same chart gets it': [
    { ...OWNED, ...SUCCESSOR, claims: [terminating('a'), b] },
    'hand over: b',
  ],
  'so does one that comes late': [
    { ...owned({ phase: 'Releasing' }), ...SUCCESSOR, claims: [terminating('a'), b] },
    'hand over: b',
  ],
  'one whose chart is unknown does not yet': [
    { ...OWNED, succession: { successor: b, wants: 'not yet known' }, claims: [terminating('a'), b] },
    'release',
  ],
  'an owner whose claim moved to another scope leaves no orphan': [
    { ...OWNED, claims: [claim('a', { hasFinalizer: true, scope: 'shop' }), b] },
    'revoke',
    'trust',
  ],
  'a successor follows an owner that vanished': [{ ...OWNED, ...SUCCESSOR, claims: [b] }, 'hand over: b'],
  'but not on a restored record, whose owner may be still to come': [
    { ...owned({ confirmedAs: 'uid-before' }), ...SUCCESSOR, claims: [b] },
    'release',
    'has vanished',
  ],
  'the record stays while Belay removes what Helm forgot': [
    { record: recordOf('a', { phase: 'Releasing', uninstall: 'Purging' }), claims: [terminating('a')] },
    'wait',
  ],
  'a release that someone has made since is not handed over': [
    {
      ...owned({ phase: 'Releasing', uninstall: 'Purging' }),
      ...SUCCESSOR,
      history: stored(),
      claims: [terminating('a'), b],
    },
    'revoke',
  ],
  'after the uninstall the record waits for the finalizer': [
    { record: recordOf('a', { phase: 'Releasing', uninstall: 'Done' }), claims: [terminating('a'), b] },
    'wait',
  ],
  'and then goes': [{ record: recordOf('a', { phase: 'Releasing', uninstall: 'Done' }), claims: [b] }, 'revoke'],
});

table('during a hand-over', {
  'the finalizer alone does not end it': [{ ...handingOver(), claims: [terminating('a'), holding('b')] }, 'wait'],
  'the owner label alone does not': [{ ...handingOver(), history: stored('b'), claims: [terminating('a'), b] }, 'wait'],
  'both do': [
    { ...handingOver(), history: stored('b'), claims: [terminating('a'), holding('b')] },
    'complete hand-over',
  ],
  'also while the successor holds the lock': [
    { ...handingOver(), isLocked: true, history: stored('b'), claims: [terminating('a'), holding('b')] },
    'complete hand-over',
  ],
  'but under the lock not without its finalizer': [
    { ...handingOver(), isLocked: true, history: stored('b'), claims: [terminating('a'), b] },
    'wait',
  ],
  'nor without the storage': [
    { ...handingOver(), isLocked: true, ...UNREACHABLE, claims: [terminating('a'), holding('b')] },
    'wait',
  ],
  'nor for a successor that leaves': [
    { ...handingOver(), isLocked: true, history: stored('b'), claims: [terminating('a'), terminating('b')] },
    'wait',
  ],
  'the loss of the storage completes it too': [
    { ...handingOver(), history: [], claims: [terminating('a'), b] },
    'complete hand-over',
  ],
  'a successor that vanishes hands back': [
    { ...handingOver(), history: stored('b'), claims: [terminating('a')] },
    'hand back: a',
  ],
  'so does one that leaves before it has set its owner label': [
    { ...handingOver(), claims: [terminating('a'), terminating('b')] },
    'hand back: a',
  ],
  'or in an unreachable cluster': [
    { ...handingOver(), ...UNREACHABLE, claims: [terminating('a'), terminating('b')] },
    'hand back: a',
  ],
  'one that leaves with both answers for the release itself': [
    { ...handingOver(), history: stored('b'), claims: [terminating('a'), terminating('b')] },
    'complete hand-over',
  ],
  'so does one with nobody to hand back to': [{ ...handingOver(), claims: [terminating('b')] }, 'complete hand-over'],
  'or with a previous owner that has lost its finalizer': [
    { ...handingOver(), claims: [claim('a', { terminating: true }), terminating('b')] },
    'complete hand-over',
  ],
  "or with only a new Release of that owner's name": [
    { ...handingOver(), claims: [recreated('a'), terminating('b')] },
    'complete hand-over',
  ],
  'such a Release gets it back if it has the finalizer': [
    { ...handingOver(), claims: [recreated('a', { hasFinalizer: true }), terminating('b')] },
    'hand back: a',
  ],
  'the previous owner itself needs none': [{ ...handingOver(), claims: [a, terminating('b')] }, 'hand back: a'],
  'a successor that is made anew with another chart hands back, and orphans nothing': [
    { ...handingOver(), claims: [terminating('a'), recreated('b', { existing: compared('db').existing })] },
    'hand back: a',
  ],
  'and what it inherited is then released, not forgotten': [
    { ...handingOver({ previousOwner: undefined }), claims: [terminating('b')] },
    'release',
  ],
});

test.each([
  ['all in the queue, for a release with nothing stored', { claims: [b, a, terminating('c')] }, ['a', 'b']],
  ["adopters, for someone else's", { claims: [a, claim('b', { adopt: true })], history: stored() }, ['b']],
  ['nobody, in an unreachable cluster', { claims: [a], ...UNREACHABLE }, []],
  ['nobody, for a lone owner', { record: recordOf('a'), claims: [a] }, []],
  ['an owner with nothing, and its rivals', { record: recordOf('a'), claims: [a, b] }, ['a', 'b']],
  ['nobody, for an owner with objects', { ...OWNED, history: [], claims: [a, b] }, []],
])('permissions are asked of %s', (_, given, names) => {
  expect(contenders(facts(given)).map(({ owner }) => owner.name)).toEqual(names);
});

test.each([
  ['no record and no claim', undefined, [], true],
  ['a claim with no record', undefined, [a], false],
  ['a lone owner', recordOf('a'), [a], true],
  ['an owner with the finalizer, and a rival', recordOf('a'), [holding('a'), b], true],
  ['an owner without it, and a rival', recordOf('a'), [a, b], false],
  ['an owner that leaves', recordOf('a'), [terminating('a')], false],
  ['a Release of the same name', recordOf('a'), [recreated('a')], false],
  ['a hand-over with a previous owner', handingOver({ inheritedStamp: undefined }).record, [holding('b')], false],
  [
    'a hand-over with a owner label to replace',
    handingOver({ previousOwner: undefined }).record,
    [holding('b')],
    false,
  ],
  ['a released record whose owner stays', recordOf('a', { phase: 'Releasing' }), [a], false],
  ['an orphan that nobody claims', recordOf('a', { phase: 'Orphaned' }), [], true],
  ["a HelmRelease's record", FLUX.record, [b], true],
])("the cached check of %s says whether Helm's storage can be left unread", (_, record, claims, expected) => {
  expect(isUpToDate(recordKey, record, claims)).toBe(expected);
});
