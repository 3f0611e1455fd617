import type { ValuesReference } from '@belay/api';
import { ConfigMaps, Secrets, Slots, type Client } from '@belay/k8s';
import { LRUCache } from 'lru-cache';
import type { Reference } from './reference';

/** An entry of `valuesFrom`, with the version of its object if that exists. */
export interface VersionedEntry {
  entry: ValuesReference;
  reference: Reference;
  version: string | undefined;
}

type Data = ReadonlyMap<string, Buffer>;

const CACHED_BYTES = 32 * 2 ** 20;
/** For how many Releases the sources are in memory at once, beside those that are being rendered. */
const AT_ONCE = 8;

const never = new AbortController().signal;

/** Reads the Secrets and ConfigMaps that hold values. What many Releases name is read once for each version. */
export class ValuesObjects {
  private readonly turns = new Slots(AT_ONCE);
  private readonly cache = new LRUCache<string, Data, Reference>({
    maxSize: CACHED_BYTES,
    sizeCalculation: (data) => [...data.values()].reduce((sum, bytes) => sum + 256 + bytes.length, 1024),
    // A read that is pushed out of the cache is still good for those who wait for it.
    ignoreFetchAbort: true,
    fetchMethod: (_version, _stale, { context }) => this.read(context),
  });

  constructor(private readonly client: Pick<Client, 'get'>) {}

  /** The data is read after its version, so it is never older. If it is newer, the next version replaces it anyway. */
  async dataOf({ reference, version }: VersionedEntry): Promise<Data | undefined> {
    return version === undefined ? undefined : this.cache.fetch(version, { context: reference });
  }

  /** Runs work that holds the data of these entries, when it is their namespace's turn. */
  inTurn<T>([first]: readonly VersionedEntry[], work: () => Promise<T>): Promise<T> {
    return first ? this.turns.use(first.reference.namespace ?? '', never, 1, work) : work();
  }

  private async read(reference: Reference): Promise<Data | undefined> {
    if (reference.kind === 'Secret') {
      const secret = await this.client.get(Secrets, reference);
      return secret && new Map(decode(secret.data, 'base64'));
    }
    const configMap = await this.client.get(ConfigMaps, reference);
    return configMap && new Map([...decode(configMap.data, 'utf8'), ...decode(configMap.binaryData, 'base64')]);
  }
}

function decode(data: Record<string, string> | undefined, encoding: BufferEncoding): [string, Buffer][] {
  return Object.entries(data ?? {}).map(([key, text]) => [key, Buffer.from(text, encoding)]);
}
