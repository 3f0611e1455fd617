import { expect, test } from 'vitest';
import { claimBy, INTENT, recordOf, revision } from '../fixtures';
import { decideProtection, type Facts } from './decide';

const AT_REST: Facts = {
  claim: claimBy('web'),
  claims: [],
  record: recordOf('web'),
  isLocked: false,
  history: [revision(1, 'deployed')],
  goesWithBelay: false,
};
const claim = claimBy('web', { hasFinalizer: false });
const compared = (actual: string) => ({ ...claim, chart: { actual }, existing: { revision: 1, chartName: 'app' } });
const withIntent = recordOf('web', { intent: INTENT });
const objects = [{ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' }];
const withObjects = recordOf('web', { inventory: { revision: 1, everDeployed: true, objects } });
const others = [revision(1, 'deployed', { by: 'old' })];
const inherited = { record: recordOf('web', { inheritedStamp: claimBy('old').ownerHash }), history: others };
const flux = recordOf('web', { owner: { ...claim.owner, kind: 'HelmRelease', uid: 'flux' } });
const handedOn = recordOf('successor', { inheritedStamp: claim.ownerHash });

test.each<[string, Partial<Facts>, string]>([
  ['a protected owner', {}, 'none'],
  ['an owner whose finalizer was stripped', { claim }, 'add finalizer'],
  [
    'a first install, while helm runs',
    { claim, isLocked: true, history: [revision(1, 'pending-install')] },
    'add finalizer',
  ],
  ['a failed first install', { claim, history: [revision(1, 'failed')] }, 'add finalizer'],
  ['an owner whose record is lost', { claim: compared('app'), record: undefined }, 'add finalizer'],
  ["a Release of the last owner's name, until its chart is known", { claim, record: undefined }, 'wait'],
  ['the same, with another chart', { claim: compared('db'), record: undefined }, 'none'],
  [
    'the same, with a copied finalizer',
    { claim: { ...compared('db'), hasFinalizer: true }, record: recordOf('old') },
    'remove finalizer',
  ],
  ['an intent, until the finalizer is on', { claim, record: withIntent }, 'add finalizer'],
  ['an intent, once it is', { record: withIntent }, 'clear intent'],
  [
    "another owner's intent",
    { claim: { ...compared('app'), hasFinalizer: true }, record: recordOf('old', { intent: INTENT }) },
    'none',
  ],

  ['a Release that has stored nothing', { claim, history: [] }, 'none'],
  ['one whose helm is about to', { claim, history: [], isLocked: true }, 'wait'],
  ['a protected one between two revisions', { history: [], isLocked: true }, 'wait'],
  ['a release that a person uninstalled', { history: [] }, 'remove finalizer'],
  ['the same, with its history kept', { history: [revision(1, 'uninstalled')] }, 'remove finalizer'],
  ['objects that may have outlived their storage', { history: [], record: withObjects }, 'check objects'],
  ['a release that someone else made anew', { history: others, record: withObjects }, 'remove finalizer'],

  ['a claimant in the queue', { claim, record: recordOf('old'), history: others, isLocked: true }, 'none'],
  ['a claimant restored with a finalizer', { record: recordOf('old'), history: others }, 'remove finalizer'],
  ['a successor, first', { ...inherited, claim }, 'add finalizer'],
  ['a successor, second', inherited, 'label storage'],
  ['a successor, while the lock is taken', { ...inherited, isLocked: true }, 'wait'],
  ['a Release of the same name as an owner that has handed over', { claim, record: handedOn }, 'none'],

  ['a Release whose labels are on a release that Flux drives', { record: flux }, 'remove finalizer'],
  ['the same, once it has no finalizer', { claim, record: flux }, 'none'],

  ['a protected Release whose cluster is down', { history: undefined }, 'none'],
  ['an unprotected one', { claim, history: undefined }, 'wait'],

  ["a Release that goes with Belay's namespace", { goesWithBelay: true }, 'remove finalizer'],
  ['the same, once it has no finalizer', { claim, goesWithBelay: true }, 'none'],
  ['the same, with no record', { record: undefined, goesWithBelay: true }, 'remove finalizer'],
  ['the same, with an intent', { claim, record: withIntent, goesWithBelay: true }, 'clear intent'],
])('what protects %s', (_, change, action) => {
  const writes = !['none', 'wait', 'check objects'].includes(action);
  const reason = writes ? expect.stringMatching(/\w/) : undefined;
  expect(decideProtection({ ...AT_REST, ...change })).toEqual({ action, reason });
});
