import { formatKey, type AnyObject, type Client, type Key, type Kind, type KubeObject } from '@belay/k8s';
import { eventually } from './eventually';

type ServedAs = Pick<Kind, 'apiVersion' | 'kind' | 'plural'>;

export function collectionOf({ apiVersion, plural }: ServedAs, namespace?: string): string {
  const scope = namespace ? `/namespaces/${namespace}` : '';
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${scope}/${plural}`;
}

/** Creates an object as it is given. A field that the server would drop is an error. */
export async function createStrictly(
  client: Client,
  resource: ServedAs,
  object: { metadata: Key; [field: string]: unknown },
  query: Record<string, string> = {},
): Promise<AnyObject> {
  const path = collectionOf(resource, object.metadata.namespace);
  const body = { apiVersion: resource.apiVersion, kind: resource.kind, ...object };
  const reply = await client.request({ method: 'POST', path, query: { fieldValidation: 'Strict', ...query }, body });
  return reply as AnyObject;
}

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
    const path = `${collectionOf(this.kind, this.key.namespace)}/${this.key.name}`;
    const contentType = 'application/merge-patch+json';
    await this.client.request({ method: 'PATCH', path, query: { fieldManager }, contentType, body });
  }

  edit(spec: object): Promise<void> {
    return this.patch({ spec });
  }

  /** Waits until the object is as `holds` wants it. `what` completes "it is not ..." in the failure. */
  until(what: string, holds: (object: T) => boolean): Promise<T> {
    return eventually(async () => {
      const object = await this.get();
      if (holds(object)) return object;
      throw new Error(`${this.kind.kind} ${formatKey(this.key)} is not ${what}: ${JSON.stringify(object)}`);
    });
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
