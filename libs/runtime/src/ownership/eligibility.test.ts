import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import {
  findSuccession,
  findSuccessors,
  isEligible,
  missingPermission,
  permissionToAwait,
  storedChartName,
} from './eligibility';

const claim = (name, change = {}, namespace = 'shop') => ({
  owner: { kind: 'Release', namespace, name, uid: name },
  storage: { namespace: 'shop', name: 'web' },
  cluster: 'local',
  access: { user: name },
  createdAt: '2030-01-01T00:00:00Z',
  observed: true,
  ...change,
});
const record = (spec = {}) => ({ spec: { release: { cluster: 'local' }, owner: claim('owner').owner, ...spec } });
const object = (apiVersion, kind, name = 'web') => ({ apiVersion, kind, namespace: 'shop', name });
const objects = [
  object('v1', 'ConfigMap'),
  object('v1', 'ConfigMap', 'other'),
  object('gone.example.com/v1', 'Unserved'),
  object('apps/v1', 'Deployment'),
];
const running = record({ inventory: { objects } });

/** A cluster that refuses the claim's identity these resources, and notes what it is asked. */
function cluster(refused: string[] = []) {
  const asked: string[] = [];
  const can = ({ verb, group, resource, namespace }) => {
    asked.push(`${verb} ${group}/${resource} in ${namespace}`);
    return !refused.includes(resource);
  };
  const discoverAnyVersion = (_, kind) => (kind === 'Unserved' ? undefined : { plural: `${kind.toLowerCase()}s` });
  return { asked, access: {}, client: { can }, storage: { discoverAnyVersion } };
}
const caches = { inCluster: ({ isAway, refused }, ask) => (isAway ? undefined : ask(cluster(refused))) };

const STORAGE = ['create /secrets in shop'];
const stranger = claim('a', {}, 'bank');

// prettier-ignore
test.each([
  ["a claim from the owner's namespace must be able to write the storage", claim('a'), running, STORAGE],
  ['so must one from a trusted namespace', { ...stranger, trusted: true }, running, STORAGE],
  ['a stranger also each kind of the release that is still served', stranger, running, [...STORAGE, 'patch /configmaps in shop', 'patch apps/deployments in shop']],
  ['but no more where no object is on record', stranger, record(), STORAGE],
  ['or where there is no record', stranger, undefined, STORAGE],
])('%s', async (_, claim, record, permissions) => {
  const open = cluster();
  expect(await missingPermission(open, claim, record)).toBeUndefined();
  expect(open.asked).toEqual(permissions);
});

test.each([
  ['Belay asks about a local identity, and impersonates nobody', { user: 'u' }, 'about u'],
  ['a remote identity asks for itself', { user: 'u', kubeConfig: {} }, 'for itself'],
  ["so does a kubeconfig's own user", { kubeConfig: {} }, 'for itself'],
])('%s', async (_, access, how) => {
  const asked: string[] = [];
  const client = { can: () => asked.push('for itself') };
  const storage = { allows: (user) => asked.push(`about ${user}`) };
  await missingPermission({ access, client, storage }, claim('a'), undefined);
  expect(asked).toEqual([how]);
});

test('the first permission that is refused is the one that is named', async () => {
  expect(await missingPermission(cluster(['configmaps', 'deployments']), stranger, running)).toMatchObject({
    resource: 'configmaps',
  });
});

test.each([
  ['with the permissions is eligible', {}, true],
  ['without them is not', { refused: ['secrets'] }, false],
  ['that tenancy refuses is not, whatever its permissions', { tenancyError: 'no' }, false],
  ['whose cluster is away is not judged', { isAway: true }, undefined],
])('a claim %s', async (_, change, expected) => {
  expect(await isEligible(caches, claim('a', change), running)).toBe(expected);
});

// prettier-ignore
test.each([
  ['are those in the queue, in its order', [claim('b'), claim('a')], ['a in local', 'b in local']],
  ["are not an object of the owner's name, one that is being deleted, or one without the permissions", [claim('owner'), claim('a', { terminating: true }), claim('b', { refused: ['secrets'] })], []],
  ['keep their place while they cannot be asked, but are not placed', [claim('a', { isAway: true }), claim('b')], ['a in doubt', 'b in local']],
  ['end with those whose kubeconfig has not been tried', [claim('a', { cluster: undefined, observed: false }), claim('b')], ['b in local', 'a in doubt']],
])('heirs %s', async (_, claims, expected) => {
  const successors = await findSuccessors(caches, running, claims);
  expect(successors.map(({ owner, cluster = 'doubt' }) => `${owner.name} in ${cluster}`)).toEqual(expected);
});

function secretOf(number, chart) {
  const payload = {
    name: 'web',
    version: number,
    info: { status: 'deployed' },
    chart: { metadata: { name: chart, version: '1.0.0' } },
  };
  const release = btoa(gzipSync(JSON.stringify(payload)).toString('base64'));
  return { metadata: { uid: `v${number}` }, data: { release } };
}

test.each([
  ['is named by the newest revision', ['first', 'second', 'third'], 'pinned', 'third'],
  ['is taken from the record if that revision has gone', ['first', undefined], 'pinned', 'pinned'],
  ['or if nothing is stored', [], 'pinned', 'pinned'],
  ['is unknown if the record has none either', [], undefined, undefined],
])('the running chart %s', async (_, charts, pinned, expected) => {
  const release = { namespace: 'shop', name: 'web' };
  const history = charts.map((_, at) => ({ release, number: at + 1, uid: `v${at + 1}` }));
  const get = async (_kind, { name }) => {
    const number = Number(name.at(-1));
    return charts[number - 1] && secretOf(number, charts[number - 1]);
  };
  const chart = pinned && { name: pinned };
  expect(await storedChartName({ storage: { get } }, history, record({ chart }))).toBe(expected);
});

const inStorage = (history) => ({ history, cluster: { storage: { get: async () => secretOf(3, 'app') } } });
const STORED = inStorage([1, 2, 3].map((number) => ({ release: claim('a').storage, number, uid: `v${number}` })));
const wanting = (actual) => claim('a', { chart: { actual } });
const comparedAt = (revision) => claim('a', { existing: { revision, sameInputs: true } });
const PINNED = { chart: { name: 'db' } };
const ORPHAN = { deletionPolicy: 'Orphan', inventory: { revision: 1, objects: [] } };

// prettier-ignore
test.each([
  ["wants the chart in Helm's storage", wanting('app'), PINNED, STORED, 'same chart'],
  ['wants the chart on record, which storage overrules', wanting('db'), PINNED, STORED, undefined],
  ['wants that one while the cluster is away', wanting('db'), PINNED, undefined, 'same chart'],
  ['wants another while the cluster is away', wanting('app'), PINNED, undefined, undefined],
  ['wants any, where no chart is known', wanting('app'), {}, undefined, 'same chart'],
  ['has the inputs of the newest revision', comparedAt(3), ORPHAN, STORED, 'same chart'],
  ['has those of the revision on record, which storage overrules', comparedAt(1), ORPHAN, STORED, 'not yet compared'],
  ['has those while the cluster is away', comparedAt(1), ORPHAN, undefined, 'same chart'],
  ['has those of a revision that is gone', comparedAt(1), ORPHAN, inStorage([]), 'not yet compared'],
])('whether a claim follows the owner if it %s', async (_, successor, spec, stored, wants) => {
  expect((await findSuccession(caches, record(spec), [successor], stored)).wants).toBe(wants);
});

test("where nobody waits, Helm's storage is not read for a successor", async () => {
  const get = () => Promise.reject(new Error('It was read.'));
  expect(await findSuccession(caches, running, [], { ...STORED, cluster: { storage: { get } } })).toEqual({});
});

const permission = { verb: 'delete', group: '', resource: 'configmaps' };

test.each([
  ['a refused permission is waited for', permission, false, false, permission],
  ['also if it has been granted by now', permission, undefined, true, permission],
  ['and after the grant of another', permission, true, false, permission],
  ['but not if the refusal outlasts a grant', permission, true, true, undefined],
  ["a permission of Belay's own is not waited for", { verb: 'impersonate' }, false, false, undefined],
  ['a failure that names no permission waits for none', undefined, true, true, undefined],
])('%s', async (_, denied, permissionGranted, isHeld, expected) => {
  const client = { can: async ({ verb }) => verb === permission.verb && isHeld };
  expect(await permissionToAwait(client, denied, permissionGranted)).toBe(expected);
});
