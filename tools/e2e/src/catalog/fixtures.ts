import { API_VERSION, CATALOG_FINALIZER, CatalogEntries, Releases, type Release } from '@belay/api';
import { anyKind, anyObjectSchema, ConfigMaps, type AnyObject, type Key, type Kind } from '@belay/k8s';
import { eventually, testChart, type PackagedChart, type World } from '../harness';
import { isReported, type Reporting } from '../harness/releases';
import { createStrictly, TestObject } from '../harness/test-object';

export const GROUP = 'apps.example.com';

export function chartWith(
  schema: object | string,
  options: Parameters<typeof testChart>[0] = {},
): Promise<PackagedChart> {
  const text = typeof schema === 'string' ? schema : JSON.stringify(schema);
  return testChart({ ...options, files: { 'values.schema.json': text, ...options.files } });
}

/** An entry or an instance, as its user handles it. */
export class Handle extends TestObject<Reporting> {
  constructor(
    protected readonly world: World,
    kind: Kind<AnyObject>,
    key: Key,
  ) {
    super(world.client, kind, key);
  }

  /** Waits until `Ready` has this reason, and such a message, for today's spec. */
  reaches(reason: string, message = ''): Promise<Reporting> {
    return this.until(`${reason} ${message}`, (object) => isReported(object, reason, message));
  }
}

export class TestEntry extends Handle {
  readonly instances: Kind<AnyObject>;
  readonly crd: string;

  constructor(
    world: World,
    name: string,
    private readonly spec: { kind: string; releasePrefix?: string; [field: string]: unknown },
  ) {
    super(world, { ...CatalogEntries, schema: anyObjectSchema }, { name });
    this.instances = anyKind(`${GROUP}/v1`, spec.kind);
    this.crd = `${this.instances.plural}.${GROUP}`;
  }

  async apply(): Promise<this> {
    const spec = { group: GROUP, version: 'v1', ...this.spec };
    await this.world.apply({ apiVersion: API_VERSION, kind: CatalogEntries.kind, metadata: { ...this.key }, spec });
    return this;
  }

  async served(): Promise<this> {
    await this.apply();
    await this.reaches('Served');
    return this;
  }

  async create(namespace: string, name: string, spec?: object, metadata: object = {}): Promise<TestInstance> {
    await this.world.client.create(this.instances, { metadata: { namespace, name, ...metadata }, spec });
    return new TestInstance(this.world, this.instances, { namespace, name }, this.spec.releasePrefix ?? '');
  }

  /** The spec as the API server would store it. Rejects if it would not. */
  async admit(spec: object | undefined, name = 'trial'): Promise<unknown> {
    const object = { metadata: { namespace: 'default', name }, spec };
    return (await createStrictly(this.world.client, this.instances, object, { dryRun: 'All' })).spec;
  }
}

export class TestInstance extends Handle {
  readonly releaseKey: { namespace: string; name: string };

  constructor(world: World, kind: Kind<AnyObject>, key: { namespace: string; name: string }, prefix: string) {
    super(world, kind, key);
    this.releaseKey = { ...key, name: prefix + key.name };
  }

  release(): Promise<Release | undefined> {
    return this.world.client.get(Releases, this.releaseKey);
  }

  get onRelease(): Handle {
    return new Handle(this.world, { ...Releases, schema: anyObjectSchema }, this.releaseKey);
  }

  async deployed(revision = 1): Promise<this> {
    await this.reaches('Deployed', `at revision ${revision}.`);
    await eventually(() => this.isProtected());
    return this;
  }

  /** The version that the ConfigMap of `testChart` was rendered from, if it is there. */
  async version(): Promise<string | undefined> {
    return (await this.world.client.get(ConfigMaps, this.releaseKey))?.data?.chartVersion;
  }

  async isProtected(): Promise<boolean> {
    return (await this.find())?.metadata.finalizers?.includes(CATALOG_FINALIZER) ?? false;
  }

  /** The values that the ConfigMap of `testChart` was rendered with, if it is there. */
  async workload(): Promise<unknown> {
    const values = (await this.world.client.get(ConfigMaps, this.releaseKey))?.data?.values;
    return values && JSON.parse(values);
  }
}
