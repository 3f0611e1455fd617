import { describe, expect, test } from 'vitest';
import { claim, configMap, facts, inventory, recordKey, recordOf, recreated, stored } from '../facts.fixture';
import { transition } from './transition';

const [a, b] = [claim('a'), claim('b')];
const EPOCH = '1970-01-01T00:00:00Z';
const orphaned = { at: EPOCH, because: 'its deletion policy is Orphan' };
const orphan = (change?) =>
  recordOf('a', { phase: 'Orphaned', orphaned, leftovers: [configMap], inventory, ...change });
const intent = { recordUid: 'uid-record', crdUid: 'uid-crd', ...a.deletion };
const ownerState = { attempts: { of: 'x' }, lock: { replica: 'dead' }, releasedAt: EPOCH, uninstall: 'Purging' };
const volume = { ...configMap, kind: 'PersistentVolumeClaim' };

const newRecord = ({ owner, access }, change?) => ({ ...recordKey, owner, access, phase: 'Owned', ...change });
const rebuilt = (everDeployed) => ({ inventory: { everDeployed, objects: [] } });

/** Each row is the facts, the action and whom it is for, the whole record afterwards, and the events. */
function table(title, rows) {
  describe(title, () => {
    test.each(Object.entries(rows))('%s', (_, [given, [action, claim], spec, events]) => {
      const next = transition(facts(given), { action, claim, reason: 'of the table' });
      expect(next.spec).toEqual(spec);
      expect(next.events.map(({ type, object, reason }) => `${type} ${object.name} ${reason}`)).toEqual(events);
      for (const { message } of next.events) expect(message).toMatch(/^Release shop\/[ab] .*Helm release shop\/web/);
    });
  });
}

const GRANTED = ['ownership.granted a Granted'];

table('a grant', {
  'of a release with nothing stored names the owner and its access': [{}, ['grant', a], newRecord(a), GRANTED],
  'notes the deletion policy Orphan, for when the owner has vanished': [
    {},
    ['grant', claim('a', { deletion: { ...a.deletion, policy: 'Orphan' } })],
    newRecord(a, { deletionPolicy: 'Orphan' }),
    GRANTED,
  ],
  'to the labelled owner leaves the inventory to be taken': [
    { history: stored('a') },
    ['grant', a],
    newRecord(a, rebuilt(true)),
    GRANTED,
  ],
  'knows an install that never worked': [
    { history: stored('a', 'failed') },
    ['grant', a],
    newRecord(a, rebuilt(false)),
    GRANTED,
  ],
  'in an unreachable cluster assumes that it did': [
    { history: undefined },
    ['grant', a],
    newRecord(a, rebuilt(true)),
    GRANTED,
  ],
  "over a pending revision of Belay's starts locked by the replica in its owner label": [
    { history: stored('a', 'pending-install') },
    ['grant', a],
    newRecord(a, {
      ...rebuilt(false),
      lock: { replica: 'deployer-1', operation: 'install', since: EPOCH, digest: 'digest', revision: 1 },
    }),
    GRANTED,
  ],
  "over anyone else's does not": [
    { history: stored(undefined, 'pending-install') },
    ['grant', a],
    newRecord(a),
    GRANTED,
  ],
  'to an adopter keeps the orphan on record until that has labelled it': [
    { record: orphan(), history: stored('a') },
    ['grant', b],
    recordOf('b', { orphaned, leftovers: [configMap], inventory }).spec,
    ['ownership.granted b Granted'],
  ],
  "of an orphan's empty storage keeps only what was left behind": [
    { record: orphan() },
    ['grant', b],
    recordOf('b', { orphaned, leftovers: [configMap] }).spec,
    ['ownership.granted b Granted'],
  ],
  "to the orphan's own owner ends the orphaning": [
    { record: orphan(), history: stored('a') },
    ['grant', a],
    recordOf('a', { inventory }).spec,
    GRANTED,
  ],
  'but keeps what an earlier owner left': [
    { record: orphan({ leftovers: [volume, configMap] }), history: stored('a') },
    ['grant', a],
    recordOf('a', { inventory, orphaned, leftovers: [volume] }).spec,
    GRANTED,
  ],
});

table('the same owner', {
  'a refresh keeps the lock, and brings access and intent up to date': [
    {
      record: recordOf('a', {
        access: { user: 'old' },
        intent: { ...intent, policy: 'Orphan' },
        lock: ownerState.lock,
      }),
    },
    ['refresh', a],
    recordOf('a', { intent, lock: ownerState.lock }).spec,
    [],
  ],
  'a rebind confirms a restored record, and keeps only what is about the release': [
    { record: recordOf('a', { ...ownerState, inventory, phase: 'Releasing', confirmedAs: 'uid-before' }) },
    ['rebind', recreated('a')],
    recordOf('a', { inventory, owner: recreated('a').owner }).spec,
    ['ownership.granted a Rebound'],
  ],
});

const handingOver = recordOf('b', { inventory, previousOwner: a.owner, inheritedStamp: a.ownerHash });
const HANDED_BACK = ['ownership.released b HandedBack', 'ownership.granted a HandedBack'];

table('a hand-over', {
  "keeps the previous owner and its owner label on record, and none of that owner's time": [
    { record: recordOf('a', { ...ownerState, inventory, intent }), history: stored('a') },
    ['hand over', b],
    handingOver.spec,
    ['ownership.released a HandedOver', 'ownership.granted b HandedOver'],
  ],
  'ends by forgetting both': [
    { record: handingOver, history: stored('b') },
    ['complete hand-over'],
    recordOf('b', { inventory }).spec,
    ['ownership.released a HandOverComplete'],
  ],
  'keeps the owner label for a successor that never put on its own': [
    { record: handingOver, history: stored('a') },
    ['complete hand-over'],
    recordOf('b', { inventory, inheritedStamp: a.ownerHash }).spec,
    ['ownership.released a HandOverComplete'],
  ],
  'tells nobody if only the owner label was left': [
    { record: recordOf('b', { inventory, inheritedStamp: a.ownerHash }), history: stored('b') },
    ['complete hand-over'],
    recordOf('b', { inventory }).spec,
    [],
  ],
  'is undone by handing back': [
    { record: handingOver, history: stored('a') },
    ['hand back', a],
    recordOf('a', { inventory }).spec,
    HANDED_BACK,
  ],
  "lets the first owner inherit the successor's owner label in turn": [
    { record: handingOver, history: stored('b') },
    ['hand back', a],
    recordOf('a', { inventory, inheritedStamp: b.ownerHash }).spec,
    HANDED_BACK,
  ],
  'allows for that owner label in an unreachable cluster': [
    { record: handingOver, history: undefined },
    ['hand back', a],
    recordOf('a', { inventory, inheritedStamp: b.ownerHash }).spec,
    HANDED_BACK,
  ],
});

const RELEASED = ['ownership.released a Released'];

table('an ending', {
  'a release keeps what the uninstall needs, and drops the failed deploys': [
    { record: recordOf('a', { inventory, intent, attempts: ownerState.attempts }) },
    ['release'],
    recordOf('a', { inventory, intent, phase: 'Releasing', releasedAt: EPOCH }).spec,
    RELEASED,
  ],
  'revoking removes the record': [{ record: recordOf('a') }, ['revoke'], undefined, RELEASED],
  'and does not tell of a release twice': [
    { record: recordOf('a', { phase: 'Releasing' }) },
    ['revoke'],
    undefined,
    [],
  ],
  'an orphan that was never taken over is an orphan again': [
    { record: orphan({ ...ownerState, phase: 'Owned', intent, inheritedStamp: b.ownerHash }) },
    ['revoke'],
    orphan().spec,
    RELEASED,
  ],
});

test.each([
  ['lists the objects of the inventory', inventory, [configMap], ' Left behind: ConfigMap shop/web.'],
  ['lists nothing if there is none', undefined, [], ''],
])('an orphaning %s', (_, inventory, leftovers, list) => {
  const record = recordOf('a', { inventory, intent });
  const { spec, events } = transition(facts({ record }), { action: 'orphan', reason: orphaned.because });
  expect(spec).toEqual(orphan({ inventory, leftovers }).spec);
  const message = `Helm release shop/web is orphaned: ${orphaned.because}.${list}`;
  expect(events).toEqual([{ type: 'release.orphaned', object: a.owner, ...recordKey, reason: 'Orphaned', message }]);
});

test('only a grant can do without a record', () => {
  expect(() => transition(facts({}), { action: 'revoke', reason: '' })).toThrow(/shop\/web, which has no record/);
});
