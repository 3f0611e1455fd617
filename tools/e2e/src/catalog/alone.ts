import { API_VERSION, CATALOG_CRD, CatalogEntries, INSTANCE_LABEL, Releases } from '@belay/api';
import {
  anyKind,
  anyObjectSchema,
  ClusterRoles,
  CustomResourceDefinitions,
  Namespaces,
  withMetadata,
  type CustomResourceDefinition,
} from '@belay/k8s';
import fc from 'fast-check';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import {
  eventually,
  testChart,
  TestRelease,
  untilRefused,
  type ApiProxy,
  type PackagedChart,
  type Replica,
  type World,
} from '../harness';
import type { ChartRepository, RepositorySource } from '../harness/repository';
import { chartWith, GROUP, Handle, TestEntry, TestInstance } from './fixtures';
import { anySchema, anyValue } from './schemas';

type Fields = Record<string, unknown>;

/**
 * What the API server refuses, races between writers, and how the catalog is removed. No other app may run yet.
 * It leaves the cluster as it found it, so that the tests with every app need no control plane of their own.
 */
export function testCatalogAlone(world: World): void {
  let repository: ChartRepository, catalog: Replica, proxy: ApiProxy, plain: RepositorySource;

  beforeAll(async () => {
    repository = await world.startRepository();
    plain = repository.publish(await testChart());
    proxy = await world.startProxy('catalog');
    catalog = await world.startApp('catalog', { proxy });
  });
  // The permissions on a new kind may reach the authorizer just after the catalog's first list of it.
  beforeEach(() => world.expectRefusal({ user: 'belay-catalog', group: GROUP, verb: 'list' }));
  afterAll(async () => {
    await catalog.stop();
    await world.kubectl('delete', 'catalogentries,releases.belay.dev', '--all', '-A');
    await world.kubectl('delete', 'crd', '-l', CATALOG_CRD.entry);
    await world.install();
  });

  const offer = (kind: string, spec: object = {}): TestEntry =>
    new TestEntry(world, kind.toLowerCase(), { kind, chart: plain, ...spec });

  test('whatever Helm accepts of random schemas, defaults and values is stored', async () => {
    const fields = (arbitrary: fc.Arbitrary<unknown>, round = 0): Fields => {
      const seed = (fc.readConfigureGlobal().seed ?? 0) + round;
      return Object.fromEntries(fc.sample(arbitrary, { numRuns: 300, seed }).map((each, at) => [`f${at}x`, each]));
    };
    const schema = { $schema: 'http://json-schema.org/draft-07/schema#', properties: fields(anySchema()) };
    const chartOf = (defaults: Fields): Promise<PackagedChart> => chartWith(schema, { name: 'random', defaults });
    /** Helm names every field that it refuses, so one run judges them all. */
    const acceptedOf = async (values: Fields, chart: PackagedChart): Promise<Fields> => {
      const args = ['template', world.chartFile(chart), '-f', '-'];
      const { stderr } = await world
        .run('helm4', args, { input: JSON.stringify(values) })
        .catch((error: unknown) => error as { stderr: string });
      const refused = new Set([...stderr.matchAll(/at '\/(f\d+x)/g)].map(([, field]) => field));
      const accepted = Object.entries(values).filter(([field]) => !refused.has(field));
      expect(Math.min(refused.size, accepted.length), stderr.slice(0, 500)).toBeGreaterThan(30);
      return Object.fromEntries(accepted);
    };
    const defaults = await acceptedOf(fields(anyValue(), 100), await chartOf({}));
    const chart = await chartOf(defaults);
    const entry = await offer('Random', { chart: repository.publish(chart) }).served();
    // A null that the chart has no use for is dropped, which to Helm is the same.
    const withoutNulls = (value: unknown): unknown =>
      JSON.parse(JSON.stringify(value, (_key, each: unknown) => each ?? undefined));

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

  test('a new schema is served, and drops nothing, where stored values have the types of the old one', async () => {
    const entry = await offer('Retyped').served();
    const spec = { port: { number: 80 }, zones: ['a', null], env: [{ name: 'A' }] };
    const instance = await entry.create('default', 'retyped', spec);
    const properties = {
      port: { type: ['string', 'integer'] },
      zones: { type: 'array', items: { type: 'string' }, uniqueItems: true },
      env: { type: 'object', additionalProperties: { type: 'string' } },
    };
    await entry.patch({ spec: { chart: repository.publish(await chartWith({ properties }, { name: 'retyped' })) } });
    await entry.reaches('Served');
    await untilRefused(() => entry.admit({ env: [] }), /spec\.env/);
    expect(await instance.find()).toMatchObject({ spec });
    await instance.delete();
  });

  test('values that are one map of several types can have a required key', async () => {
    const schema = { required: ['region'], additionalProperties: { type: ['string', 'object'] } };
    const entry = await offer('Mapped', {
      chart: repository.publish(await chartWith(schema, { name: 'mapped' })),
    }).served();
    expect(await entry.admit({ region: 'a' })).toEqual({ region: 'a' });
    await expect(entry.admit({})).rejects.toThrow('spec.region: Required value');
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
    const grant = (rule: object): Promise<unknown> =>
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
    await expect(grant({ apiGroups: ['belay.dev'], resources: ['ownerships'] })).rejects.toThrow(
      'that it did not make',
    );

    const { metadata, spec } = await eventually(
      async () => (await world.client.get(CustomResourceDefinitions, { name: 'releases.belay.dev' })) ?? false,
    );
    const claimed = { metadata: { name: metadata.name, labels: { 'belay.dev/catalog-entry': 'x' } }, spec };
    await expect(client.replace(CustomResourceDefinitions, claimed)).rejects.toThrow('only the CRDs that it made');

    const theirs = await TestRelease.create(world, { namespace: 'default', name: 'theirs' }, { chart: plain });
    await expect(client.delete(Releases, theirs)).rejects.toThrow('only the Releases that it made');
    const own = {
      metadata: { namespace: 'belay-system', name: 'x', labels: { [INSTANCE_LABEL.name]: 'x' } },
      spec: { chart: plain },
    };
    await expect(client.create({ ...Releases, schema: anyObjectSchema }, own)).rejects.toThrow(
      'only the chart of a CatalogEntry',
    );
  });

  test('an instance says that its Release is refused, and goes on when it no longer is', async () => {
    const entry = await offer('Limited').served();
    const policy = proxy.fail({ verb: 'create', resource: 'releases' }, { status: 403, times: Infinity });
    const instance = await entry.create('default', 'limited');
    const { metadata } = await instance.reaches('ReleaseRefused', 'Its Release cannot be written');
    const tries = policy.caught.length;
    await eventually(() => policy.caught.length > tries + 1);
    expect((await instance.find())?.metadata).toEqual(metadata);
    expect(metadata.finalizers).toBeUndefined();
    policy.release();
    await instance.reaches('Progressing', 'has yet to report');
  });

  test('an update is tried again after a conflict, but never over a spec that is newer than its own', async () => {
    const instance = await (await offer('Raced').served()).create('default', 'raced', { n: 1 });
    const overtaken = async (n: number, meanwhile: () => Promise<void>): Promise<void> => {
      await instance.reaches('Progressing', 'has yet to report');
      const put = proxy.hold({ verb: 'update', resource: 'releases' });
      await instance.patch({ spec: { n } });
      const held = await put.arrived;
      await meanwhile();
      put.release();
      await instance.reaches('Progressing', 'has yet to report');
      expect(held.status).toBe(409);
    };

    await overtaken(2, () => instance.onRelease.patch({ metadata: { labels: { cost: '7' } } }));
    expect(await instance.release()).toMatchObject({ metadata: { generation: 2, labels: { cost: '7' } } });

    // While this replica is frozen with 3 in hand, another writes 4, and a person chooses to keep the workload.
    const spec = { values: { n: 4 }, deletion: { policy: 'Orphan' } };
    await overtaken(3, async () => {
      await instance.patch({ spec: { n: 4 } });
      await instance.onRelease.patch({ spec });
    });
    expect(await instance.release()).toMatchObject({ metadata: { generation: 3 }, spec });
  });

  /** Makes its Release say that it has a revision. */
  async function protect(instance: TestInstance): Promise<TestInstance> {
    const release = await eventually(async () => (await instance.release()) ?? false);
    await world.client.patchStatus(Releases, release, (live) => ({
      ...live,
      status: { ...live.status, revision: 1 },
    }));
    await eventually(() => instance.isProtected());
    return instance;
  }

  test("it removes its finalizer from the instances in Belay's namespace when that is deleted, and detach frees the others", async () => {
    const entry = await offer('Held').served();
    const home = await protect(await entry.create('belay-system', 'held'));
    const other = await offer('Tight').served();
    const [away, misfit] = [
      await protect(await entry.create('default', 'held')),
      await protect(await other.create('default', 'misfit', { old: 1 })),
    ];
    const tight = await chartWith(
      { required: ['region'], properties: { region: { type: 'string' } }, additionalProperties: false },
      { name: 'tight' },
    );
    await other.patch({ spec: { chart: repository.publish(tight) } });
    await untilRefused(() => other.admit({}), /spec\.region: Required value/);
    // With its Release held too, only the namespace's end can make the catalog remove its finalizer.
    await home.onRelease.patch({ metadata: { finalizers: ['example.com/hold'] } });
    world.expectRefusal({ user: 'belay-catalog' });
    await world.client.delete(Namespaces, { name: 'belay-system' });
    await eventually(async () => !(await home.isProtected()));
    expect(await away.isProtected()).toBe(true);
    await catalog.stop();
    await home.onRelease.patch({ metadata: { finalizers: null } });
    await eventually(async () => !(await world.client.get(Namespaces, { name: 'belay-system' })));

    const { stdout } = await world.belay('detach');
    expect(stdout).toContain(`Removed the catalog's finalizer from 1 instance of ${entry.crd}.`);
    expect(stdout).toContain(`Made ${other.crd} take any spec`);
    expect(await misfit.find()).toMatchObject({ spec: { old: 1 } });
    expect(await misfit.isProtected()).toBe(false);
    await misfit.delete();
    await away.delete();
    expect(await away.find()).toBeUndefined();
    await world.install();
    const back = await world.startApp('catalog');
    await eventually(async () => (await away.release())?.metadata.labels?.[INSTANCE_LABEL.missing] === 'true');
    await untilRefused(() => other.admit({}), /spec\.region: Required value/);
    await back.stop();
    expect(world.writes({ user: 'belay-catalog', verb: 'delete', resource: 'releases' })).toEqual([]);
  });

  test("with an administrator's kubeconfig it needs no role, and a stripped CRD uninstalls nothing", async () => {
    for (const role of ['instances', 'edit', 'view'])
      await world.client.delete(ClusterRoles, { name: `belay-catalog-${role}` });
    const replica = await world.startApp('catalog', { proxy: await world.startProxy() });
    const key = { name: 'minimal' };
    const spec = { group: GROUP, kind: 'Proxy', chart: plain };
    await world.apply({ apiVersion: API_VERSION, kind: CatalogEntries.kind, metadata: key, spec });
    await new Handle(world, { ...CatalogEntries, schema: anyObjectSchema }, key).reaches('Served');
    const kind = { ...anyKind(`${GROUP}/v1alpha1`, 'Proxy'), plural: 'proxies' };
    const labels = { team: 'a', 'example.com/team': 'b' };
    const metadata = { namespace: 'default', name: 'edge' };
    await world.client.create(kind, { metadata: { ...metadata, labels } });
    const edge = await protect(new TestInstance(world, kind, metadata, ''));
    expect((await edge.release())?.metadata.labels).toMatchObject({
      'catalog.belay.dev/team': 'a',
      'catalog.belay.dev/example.com_team': 'b',
    });

    // The deletion of the CRD hangs on the instance, and a person ends it by force. The instance stays in etcd.
    replica.freeze();
    const findCrd = (): Promise<CustomResourceDefinition | undefined> =>
      world.client.get(CustomResourceDefinitions, { name: `proxies.${GROUP}` });
    await world.client.delete(CustomResourceDefinitions, { name: `proxies.${GROUP}` });
    await eventually(async () => (await edge.find())?.metadata.deletionTimestamp !== undefined);
    const old = await eventually(async () => (await findCrd()) ?? false);
    await world.client.patch(CustomResourceDefinitions, old, (live) => withMetadata(live, { finalizers: [] }));
    await eventually(async () => (await findCrd()) === undefined);
    replica.thaw();
    await eventually(async () => expect(await world.client.list(kind)).toEqual([]));
    await eventually(async () => (await edge.release())?.metadata.labels?.[INSTANCE_LABEL.missing] === 'true');
    await replica.stop();
  });
}
