import { expect, test } from 'vitest';
import { claim, UNKNOWN_CLUSTER } from './claim.fixture';
import { policyOfOwner, succession } from './succession';

const ADOPT = { adopt: true };
const wanting = (name, declared, actual?) => claim(name, { chart: { declared, actual } });

test.each([
  ['nobody follows when nobody waits', [], 'app', undefined],
  ['the first with the same chart follows', [claim('a'), claim('b')], 'app', 'a: same chart'],
  ['another chart does not stand in the way', [wanting('a', 'db', 'db')], 'app', undefined],
  ['the same chart goes before an older other one', [wanting('a', 'db', 'db'), claim('b')], 'app', 'b: same chart'],
  ['the name in the spec is enough while the source is down', [wanting('a', 'app')], 'app', 'a: same chart'],
  ['the name inside the chart overrules it', [wanting('a', 'app', 'db')], 'app', undefined],
  ['so another name in the spec proves nothing yet', [wanting('a', 'alias')], 'app', 'a: not yet known'],
  ['a ConfigMap that was not read holds the uninstall back', [wanting('a', undefined)], 'app', 'a: not yet known'],
  ['so does a cluster that is not known', [claim('a', UNKNOWN_CLUSTER)], 'app', 'a: not yet known'],
  ['damaged storage goes to the first in the queue', [wanting('a', 'db', 'db')], undefined, 'a: same chart'],
])('%s', (_, successors, storedChart, expected) => {
  const { successor, wants } = succession(successors, { chart: storedChart, revision: 1, policy: 'Uninstall' });
  expect(successor && `${successor.owner.name}: ${wants}`).toBe(expected);
});

const compared = (name, sameInputs, revision = 2) => claim(name, { existing: { revision, sameInputs } });

test.each([
  ['equal inputs follow', [compared('a', true)], 'a: same chart'],
  ['other inputs do not', [compared('a', false)], undefined],
  ['inputs that cannot be read do not', [compared('a', undefined)], undefined],
  ['other inputs follow with adopt', [claim('a', ADOPT)], 'a: same chart'],
  ['another chart does not, even with adopt', [{ ...wanting('a', 'db', 'db'), ...ADOPT }], undefined],
  ['equal inputs go before older other ones', [compared('a', false), compared('b', true)], 'b: same chart'],
  ['an older adopter goes before equal inputs', [claim('a', ADOPT), compared('b', true)], 'a: same chart'],
  ['a younger one does not', [compared('a', true), claim('b', ADOPT)], 'a: same chart'],
  ['nor does one whose chart is not known', [{ ...wanting('a'), ...ADOPT }, compared('b', true)], 'b: same chart'],
  ['which is waited for if it is alone', [{ ...wanting('a'), ...ADOPT }], 'a: not yet known'],
  ['an adopter goes before older other inputs', [compared('a', false), claim('b', ADOPT)], 'b: same chart'],
  ['and before an older new Release', [claim('a', { observed: false }), claim('b', ADOPT)], 'b: same chart'],
  ['one that the deployer has seen and could not compare is not waited for', [claim('a')], undefined],
  ['a new Release is waited for', [claim('a', { observed: false })], 'a: not yet compared'],
  ['so is one that was compared with an older revision', [compared('a', true, 1)], 'a: not yet compared'],
  ['one whose cluster cannot be asked does not follow', [{ ...compared('a', true), cluster: undefined }], undefined],
])('under the policy Orphan, %s', (_, successors, expected) => {
  const { successor, wants } = succession(successors, { chart: 'app', revision: 2, policy: 'Orphan' });
  expect(successor && `${successor.owner.name}: ${wants}`).toBe(expected);
});

const withPolicy = (name, policy) => claim(name, { deletion: { policy } });

test.each([
  ['its own, whatever is on record', [withPolicy('b', 'Orphan'), withPolicy('a', 'Uninstall')], 'Orphan', 'Uninstall'],
  ['the one on record once it has vanished', [withPolicy('b', 'Uninstall')], 'Orphan', 'Orphan'],
  ['the default if none is on record', [], undefined, 'Uninstall'],
])("an owner's deletion policy is %s", (_, claims, deletionPolicy, expected) => {
  expect(policyOfOwner({ spec: { owner: claim('a').owner, deletionPolicy } }, claims)).toBe(expected);
});
