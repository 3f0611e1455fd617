import { formatKey, type Client, type Key, type Kind, type KubeObject } from '@belay/k8s';
import { eventually } from './eventually';

/** A custom resource in a test, with what a user would do to any of them. */
export class TestObject<T extends KubeObject> {
  constructor(
    protected readonly client: Client,
    readonly kind: Kind<T>,
    readonly key: Key,
  ) {}

  find(): Promise<T | undefined> {
    return this.client.get(this.kind, this.key);
  }

  async get(): Promise<T> {
    const object = await this.find();
    if (!object) throw new Error(`${this.kind.kind} ${formatKey(this.key)} is gone`);
    return object;
  }

  /** A merge patch: `null` removes a field. */
  async patch(body: object, fieldManager?: string): Promise<void> {
    const { namespace, name } = this.key;
    const path = `/apis/${this.kind.apiVersion}${namespace ? `/namespaces/${namespace}` : ''}/${this.kind.plural}/${name}`;
    const contentType = 'application/merge-patch+json';
    await this.client.request({ method: 'PATCH', path, query: { fieldManager }, contentType, body });
  }

  edit(spec: object): Promise<void> {
    return this.patch({ spec });
  }

  /** Asks for the deletion; `gone` waits for its end. */
  async delete(): Promise<void> {
    await this.client.delete(this.kind, this.key);
  }

  async gone(): Promise<void> {
    await eventually(async () => {
      const object = await this.find();
      if (object) throw new Error(`${this.kind.kind} ${formatKey(this.key)} is still there: ${JSON.stringify(object)}`);
    });
  }
}
