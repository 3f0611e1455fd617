import { API_VERSION } from '@belay/api';
import { anyObjectSchema, type AnyObject, type Key } from '@belay/k8s';
import { eventually, type TestManifest, type World } from '../harness';
import { collectionOf } from '../harness/test-object';

export interface Shape {
  apiVersion: string;
  kind: string;
  plural: string;
  /** The least that the server takes, beside the metadata. */
  body: { spec?: object; data?: object };
}

export const RELEASE: Shape = {
  apiVersion: API_VERSION,
  kind: 'Release',
  plural: 'releases',
  body: { spec: { chart: { configMapRef: { name: 'chart', key: 'chart.tgz' } } } },
};

export const HELM_RELEASE: Shape = {
  apiVersion: 'helm.toolkit.fluxcd.io/v2',
  kind: 'HelmRelease',
  plural: 'helmreleases',
  body: { spec: { interval: '1h', chartRef: { kind: 'HelmChart', name: 'chart' } } },
};

export const CONFIG_MAP: Shape = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps', body: { data: {} } };

export interface Fields {
  metadata?: object;
  spec?: object;
  data?: object;
}

/** An object in a test, and each way in which people and tools write to it. */
export class Subject {
  constructor(
    private readonly world: World,
    readonly shape: Shape,
    readonly key: Required<Key>,
  ) {}

  /** As a tool that knows nothing of the stored object would write it. */
  manifest({ metadata, spec, data }: Fields = {}): TestManifest {
    const { apiVersion, kind, body } = this.shape;
    const content = body.spec ? { spec: { ...body.spec, ...spec } } : { data: { ...body.data, ...data } };
    return { apiVersion, kind, metadata: { ...this.key, ...metadata }, ...content };
  }

  async create(fields?: Fields): Promise<this> {
    const path = collectionOf(this.shape, this.key.namespace);
    await this.world.client.request({ method: 'POST', path, body: this.manifest(fields) });
    return this;
  }

  find(): Promise<AnyObject | undefined> {
    return this.world.client.get({ ...this.shape, namespaced: true, schema: anyObjectSchema }, this.key);
  }

  async get(): Promise<AnyObject> {
    return anyObjectSchema.parse(await this.find());
  }

  /** A PUT of a Go struct into which only the UID and the version were copied. */
  async rebuild(fields: Fields = {}, query: Record<string, string> = {}): Promise<AnyObject> {
    const { uid, resourceVersion } = (await this.get()).metadata;
    const metadata = { uid, resourceVersion, creationTimestamp: null, ...fields.metadata };
    return this.put({ ...this.manifest({ ...fields, metadata }), ...(this.shape.body.spec && { status: {} }) }, query);
  }

  async put(body: object, query: Record<string, string> = {}, subresource = ''): Promise<AnyObject> {
    const request = { path: this.path + subresource, query: { fieldManager: 'tool', ...query }, body };
    return anyObjectSchema.parse(await this.world.client.request({ method: 'PUT', ...request }));
  }

  async patch(body: object): Promise<AnyObject> {
    const contentType = Array.isArray(body) ? 'application/json-patch+json' : 'application/merge-patch+json';
    const request = { path: this.path, query: { fieldManager: 'patcher' }, contentType, body };
    return anyObjectSchema.parse(await this.world.client.request({ method: 'PATCH', ...request }));
  }

  /** Server-side apply, without force. */
  apply(fieldManager: string, fields?: Fields): Promise<AnyObject> {
    const kind = { ...this.shape, namespaced: true, schema: anyObjectSchema };
    return this.world.client.apply(kind, this.manifest(fields), { fieldManager });
  }

  /** Gives kubectl the manifest, and returns the warnings that it printed. */
  async kubectl(command: string, fields?: Fields, ...flags: string[]): Promise<string> {
    const input = JSON.stringify(this.manifest(fields));
    return String((await this.world.run('kubectl', [command, '-f', '-', ...flags], { input })).stderr);
  }

  async delete(): Promise<void> {
    await this.world.client.request({ method: 'DELETE', path: this.path });
  }

  /** Whether a replace would keep its labels, of which it must have one. Nothing is written. */
  async isGuarded(): Promise<boolean> {
    const { resourceVersion } = (await this.get()).metadata;
    const result = await this.put(this.manifest({ metadata: { resourceVersion } }), { dryRun: 'All' });
    return result.metadata.labels !== undefined;
  }

  /** The API server takes a moment to hear of a webhook configuration. */
  async untilGuarded(guarded = true): Promise<this> {
    await eventually(async () => (await this.isGuarded()) === guarded);
    return this;
  }

  get path(): string {
    return `${collectionOf(this.shape, this.key.namespace)}/${this.key.name}`;
  }
}

let subjects = 0;

/** Creates an object under a new name, with the label `team: a` unless told otherwise. */
export function createSubject(
  world: World,
  shape: Shape,
  fields: Fields = {},
  namespace = 'default',
): Promise<Subject> {
  const subject = new Subject(world, shape, { namespace, name: `subject-${++subjects}` });
  return subject.create({ ...fields, metadata: { labels: { team: 'a' }, ...fields.metadata } });
}
