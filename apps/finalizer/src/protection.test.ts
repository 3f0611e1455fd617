import { expect, test } from 'vitest';
import { claimBy, INTENT, recordOf, revision } from './fixtures';
import { decideProtection, type ProtectionFacts } from './protection';

const AT_REST: ProtectionFacts = {
  claim: claimBy('web'),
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
const handedOn = recordOf('heir', { inheritedStamp: claim.ownerHash });

test.each<[string, Partial<ProtectionFacts>, string]>([
  ['a protected owner', {}, 'rest'],
  ['an owner whose finalizer was stripped', { claim }, 'protect'],
  ['a first install, while helm runs', { claim, isLocked: true, history: [revision(1, 'pending-install')] }, 'protect'],
  ['a failed first install', { claim, history: [revision(1, 'failed')] }, 'protect'],
  ['an incumbent whose record is lost', { claim: compared('app'), record: undefined }, 'protect'],
  ["a Release of the last owner's name, until its chart is known", { claim, record: undefined }, 'wait'],
  ['the same, with another chart', { claim: compared('db'), record: undefined }, 'rest'],
  [
    'the same, with a copied finalizer',
    { claim: { ...compared('db'), hasFinalizer: true }, record: recordOf('old') },
    'unprotect',
  ],
  ['an intent, until the finalizer is on', { claim, record: withIntent }, 'protect'],
  ['an intent, once it is', { record: withIntent }, 'clear intent'],
  [
    "another owner's intent",
    { claim: { ...compared('app'), hasFinalizer: true }, record: recordOf('old', { intent: INTENT }) },
    'rest',
  ],

  ['a Release that has stored nothing', { claim, history: [] }, 'rest'],
  ['one whose helm is about to', { claim, history: [], isLocked: true }, 'wait'],
  ['a protected one between two revisions', { history: [], isLocked: true }, 'wait'],
  ['a release that a person uninstalled', { history: [] }, 'unprotect'],
  ['the same, with its history kept', { history: [revision(1, 'uninstalled')] }, 'unprotect'],
  ['objects that may have outlived their storage', { history: [], record: withObjects }, 'check objects'],
  ['a release that someone else made anew', { history: others, record: withObjects }, 'unprotect'],

  ['a claimant in line', { claim, record: recordOf('old'), history: others, isLocked: true }, 'rest'],
  ['a claimant restored with a finalizer', { record: recordOf('old'), history: others }, 'unprotect'],
  ['an heir, first', { ...inherited, claim }, 'protect'],
  ['an heir, second', inherited, 'stamp'],
  ['an heir, while the lock is taken', { ...inherited, isLocked: true }, 'wait'],
  ['a namesake of an owner that has handed over', { claim, record: handedOn }, 'rest'],

  ['a Release whose stamp is on a release that Flux drives', { record: flux }, 'unprotect'],
  ['the same, once unprotected', { claim, record: flux }, 'rest'],

  ['a protected Release whose cluster is down', { history: undefined }, 'rest'],
  ['an unprotected one', { claim, history: undefined }, 'wait'],

  ["a Release that goes with Belay's namespace", { goesWithBelay: true }, 'unprotect'],
  ['the same, once unprotected', { claim, goesWithBelay: true }, 'rest'],
  ['the same, with no record', { record: undefined, goesWithBelay: true }, 'unprotect'],
  ['the same, with an intent', { claim, record: withIntent, goesWithBelay: true }, 'clear intent'],
])('what protects %s', (_, change, action) => {
  const writes = !['rest', 'wait', 'check objects'].includes(action);
  const reason = writes ? expect.stringMatching(/\w/) : undefined;
  expect(decideProtection({ ...AT_REST, ...change })).toEqual({ action, reason });
});
