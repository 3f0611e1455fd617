import { INSTANCE_LABEL, Releases } from '@belay/api';
import { CustomResourceDefinitions, Namespaces } from '@belay/k8s';
import fc from 'fast-check';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { eventually, testChart, TestRelease, useWorld } from '../harness';
import { chartWith, GROUP, TestEntry } from './scene';
import { anySchema, anyValue } from './schemas';

// What the API server refuses, and how the catalog is removed. No other app runs here.

const world = useWorld();
let repository, catalog, plain;

beforeAll(async () => {
  repository = await world.startRepository();
  plain = repository.publish(await testChart());
  catalog = await world.startApp('catalog');
});
// The rights on a new kind may reach the authorizer just after the catalog's first list of it.
beforeEach(() => world.expectRefusal({ user: 'belay-catalog', group: GROUP, verb: 'list' }));

const offer = (kind, spec = {}) => new TestEntry(world, kind.toLowerCase(), { kind, chart: plain, ...spec });

test('whatever Helm accepts of random schemas, defaults and values is stored', async () => {
  const fields = (arbitrary, round = 0) => {
    const seed = (fc.readConfigureGlobal().seed ?? 0) + round;
    return Object.fromEntries(fc.sample(arbitrary, { numRuns: 300, seed }).map((each, at) => [`f${at}x`, each]));
  };
  const schema = { $schema: 'http://json-schema.org/draft-07/schema#', properties: fields(anySchema()) };
  const chartOf = (defaults) => chartWith(schema, { name: 'random', defaults });
  /** Helm names every field that it refuses, so one run judges them all. */
  const acceptedOf = async (values, chart) => {
    const args = ['template', world.chartFile(chart), '-f', '-'];
    const { stderr } = await world.run('helm4', args, { input: JSON.stringify(values) }).catch((error) => error);
    const refused = new Set([...stderr.matchAll(/at '\/(f\d+x)/g)].map(([, field]) => field));
    const accepted = Object.entries(values).filter(([field]) => !refused.has(field));
    expect(Math.min(refused.size, accepted.length), stderr.slice(0, 500)).toBeGreaterThan(30);
    return Object.fromEntries(accepted);
  };
  const defaults = await acceptedOf(fields(anyValue(), 100), await chartOf({}));
  const chart = await chartOf(defaults);
  const entry = await offer('Random', { chart: repository.publish(chart) }).served();
  // A null that the chart has no use for is dropped, which to Helm is the same.
  const withoutNulls = (value) => JSON.parse(JSON.stringify(value, (_key, each) => each ?? undefined));

  for (let round = 1; round <= 3; round++) {
    const accepted = await acceptedOf(fields(anyValue(), round), chart);
    expect(withoutNulls(await entry.admit(accepted))).toEqual(withoutNulls(accepted));
  }
});

test('bad values are refused at apply time, and nulls and unknown keys are kept', async () => {
  const properties = {
    mode: { enum: ['a', 'b'] },
    cpu: { type: ['string', 'number'] },
    port: { type: ['string', 'integer'], pattern: '^http', maximum: 65535 },
    zones: { type: 'array', items: { type: 'string' }, uniqueItems: true },
    closed: { type: 'object', properties: { known: { type: 'boolean' } }, additionalProperties: false },
    never: false,
  };
  const chart = await chartWith({ properties }, { name: 'strict', defaults: { mode: 'a' } });
  const entry = await offer('Strict', { chart: repository.publish(chart) }).served();

  const good = { mode: null, cpu: 0.5, port: 'http', zones: ['b', 'a'], closed: {}, extra: { deep: null } };
  expect(await entry.admit(good)).toEqual(good);
  const bad = [
    { mode: 'c' },
    { cpu: true },
    { cpu: {} },
    { port: 70000 },
    { port: 'ftp' },
    { zones: ['a', 'a'] },
    { closed: { typo: 1 } },
    { never: 1 },
  ];
  for (const spec of bad) await expect(entry.admit(spec)).rejects.toThrow(`spec.${Object.keys(spec)[0]}`);
});

test.for([
  [{ group: 'example' }, 'spec.group'],
  [{ group: 'rbac.authorization.k8s.io' }, 'a domain of your own'],
  [{ group: 'belay.dev' }, 'a domain of your own'],
  [{ kind: 'postgres' }, 'spec.kind'],
  [{ releasePrefix: '-' }, 'spec.releasePrefix'],
  [{ labels: { 'no spaces': 'a' } }, 'the key of a label'],
  [{ labels: { [INSTANCE_LABEL.name]: 'a' } }, "Belay's own"],
  [{ chart: {} }, 'exactly one source'],
] as const)('an entry with %j is refused', async ([spec, message]) => {
  await expect(offer('Bad', spec).apply()).rejects.toThrow(message);
});

test("an entry's names cannot change, and a catalogRef stands alone", async () => {
  const entry = await offer('Fixed').served();
  for (const field of ['group', 'version', 'plural', 'releasePrefix', 'kind']) {
    const value = { group: 'other.example.com', kind: 'Other' }[field] ?? 'other';
    await expect(entry.patch({ spec: { [field]: value } })).rejects.toThrow(`${field} is immutable`);
  }
  await expect(new TestEntry(world, 'n'.repeat(64), { kind: 'Long', chart: plain }).apply()).rejects.toThrow(
    '63 characters',
  );
  const chart = { ...plain, catalogRef: { name: 'fixed' } };
  await expect(TestRelease.create(world, { namespace: 'default', name: 'both' }, { chart })).rejects.toThrow(
    'exactly one source',
  );
});

test("the catalog's account can write only what is the catalog's", async () => {
  const client = await world.clientOf('catalog');
  const grant = (rule) =>
    client.request({
      method: 'PATCH',
      path: '/apis/rbac.authorization.k8s.io/v1/clusterroles/belay-catalog-instances',
      query: { dryRun: 'All' },
      contentType: 'application/merge-patch+json',
      body: { rules: [{ verbs: ['get'], ...rule }] },
    });
  await grant({ apiGroups: [GROUP], resources: ['fixeds'] });
  await expect(grant({ apiGroups: [''], resources: ['secrets'] })).rejects.toThrow('only on named resources');
  await expect(grant({ apiGroups: [GROUP], resources: ['*'] })).rejects.toThrow('only on named resources');
  await expect(grant({ apiGroups: ['belay.dev'], resources: ['ownerships'] })).rejects.toThrow('that it did not make');

  const { metadata, spec } = await world.client.get(CustomResourceDefinitions, { name: 'releases.belay.dev' });
  const claimed = { metadata: { name: metadata.name, labels: { 'belay.dev/catalog-entry': 'x' } }, spec };
  await expect(client.replace(CustomResourceDefinitions, claimed)).rejects.toThrow('only the CRDs that it made');

  const theirs = await TestRelease.create(world, { namespace: 'default', name: 'theirs' }, { chart: plain });
  await expect(client.delete(Releases, theirs)).rejects.toThrow('only the Releases that it made');
  const own = {
    metadata: { namespace: 'belay-system', name: 'x', labels: { [INSTANCE_LABEL.name]: 'x' } },
    spec: { chart: plain },
  };
  await expect(client.create(Releases, own)).rejects.toThrow('only the chart of a CatalogEntry');
});

/** An instance whose Release says that it has a revision. */
async function protectedInstance(entry: TestEntry, namespace: string) {
  const instance = await entry.create(namespace, 'held');
  await instance.reaches('Progressing');
  await world.client.patchStatus(Releases, await instance.release(), (live) => ({
    ...live,
    status: { ...live.status, revision: 1 },
  }));
  await eventually(() => instance.isProtected());
  return instance;
}

test("it lets go of the instances in Belay's namespace when that is deleted, and detach frees the others", async () => {
  const entry = await offer('Held').served();
  const [home, away] = [await protectedInstance(entry, 'belay-system'), await protectedInstance(entry, 'default')];
  // With its Release held too, only the namespace's end can make the catalog let go.
  await home.onRelease.patch({ metadata: { finalizers: ['example.com/hold'] } });
  world.expectRefusal({ user: 'belay-catalog' });
  await world.client.delete(Namespaces, { name: 'belay-system' });
  await eventually(async () => !(await home.isProtected()));
  expect(await away.isProtected()).toBe(true);
  await catalog.stop();
  await home.onRelease.patch({ metadata: { finalizers: null } });
  await eventually(async () => !(await world.client.get(Namespaces, { name: 'belay-system' })));

  expect((await world.belay('detach')).stdout).toContain(
    `Removed the catalog's finalizer from 1 instance of ${entry.crd}.`,
  );
  await away.delete();
  expect(await away.find()).toBeUndefined();
  await world.install();
  await world.startApp('catalog');
  await eventually(async () => (await away.release()).metadata.labels[INSTANCE_LABEL.missing] === 'true');
  expect(world.writes({ user: 'belay-catalog', verb: 'delete', resource: 'releases' })).toEqual([]);
});
