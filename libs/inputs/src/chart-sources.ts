import type { ChartLocation } from '@belay/api';
import { ChartError, ChartStore, permanent, readChart, type Chart, type ListedChart } from '@belay/charts';
import { ConfigMaps, formatKey, Secrets, type Client, type Clock, type Log } from '@belay/k8s';
import { LRUCache } from 'lru-cache';
import { describeReference, type Reference } from './reference';

/** The ConfigMap or Secret that a chart depends on, at the version that is wanted. */
export interface VersionedReference {
  reference: Reference;
  version: string | undefined;
}

/** What resolving inputs needs. An `App` is one. */
export interface InputContext {
  /** Reads the ConfigMaps and Secrets that Releases name. */
  client: Client;
  clock: Clock;
  log: Log;
  settings: { namespace: string; retryMax: number };
}

/** Gets a chart from wherever a Release or a CatalogEntry says. What many of them name is read once. */
export class ChartSources {
  private readonly store: ChartStore;
  private readonly packaged = new LRUCache<string, Promise<Chart>>({ max: 64 });
  private readonly credentials = new LRUCache<string, Promise<Record<string, Buffer>>>({ max: 256 });

  constructor(private readonly context: InputContext) {
    this.store = new ChartStore({ clock: context.clock, log: context.log });
  }

  async fetch(chart: ChartLocation, pinned: VersionedReference | undefined, notBefore: number): Promise<ListedChart> {
    if (chart.configMapRef && pinned) {
      return { chart: await this.fromConfigMap(pinned, chart.configMapRef.key), listedAt: this.context.clock.now() };
    }
    const { repository = '', name = '', version = '', plainHttp } = chart;
    const credentials = pinned && { scope: formatKey(pinned.reference), data: await this.secretData(pinned) };
    return this.store.resolve({ repository, name, version, plainHttp, credentials }, { notBefore });
  }

  private async fromConfigMap(pinned: VersionedReference, key: string): Promise<Chart> {
    const load = (): Promise<Chart> => once(this.packaged, pinned, key, () => this.readPackaged(pinned.reference, key));
    const { archive: _, ...facts } = await load();
    // Every Release holds on to what this returns, so the archive itself stays in the bounded cache.
    return {
      ...facts,
      archive: async (signal) => {
        const chart = await load();
        if (chart.digest !== facts.digest) throw new Error(`${describeReference(pinned.reference)} has just changed`);
        return chart.archive(signal);
      },
    };
  }

  private async readPackaged(reference: Reference, key: string): Promise<Chart> {
    const where = describeReference(reference);
    const configMap = await this.context.client.get(ConfigMaps, reference);
    const encoded = new Map(Object.entries(configMap?.binaryData ?? {})).get(key);
    if (encoded === undefined) {
      const create = `kubectl -n ${reference.namespace} create configmap ${reference.name} --from-file=${key}=CHART.tgz`;
      throw permanent(
        configMap
          ? `${where} has no key ${key} in binaryData. Put the archive that helm package makes there, or correct configMapRef.key.`
          : `${where} does not exist. Create it with: ${create}`,
      );
    }
    return readChart(Buffer.from(encoded, 'base64')).catch((error: unknown) => {
      throw error instanceof ChartError ? permanent(`${where}, key ${key}: ${error.message}`) : error;
    });
  }

  private secretData(pinned: VersionedReference): Promise<Record<string, Buffer>> {
    return once(this.credentials, pinned, '', async () => {
      const secret = await this.context.client.get(Secrets, pinned.reference);
      if (!secret)
        throw permanent(`${describeReference(pinned.reference)} does not exist. Create it, or remove secretRef.`);
      const entries = Object.entries(secret.data ?? {});
      return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, 'base64')]));
    });
  }
}

function once<T>(
  cache: LRUCache<string, Promise<T>>,
  pinned: VersionedReference,
  part: string,
  read: () => Promise<T>,
): Promise<T> {
  // An object that was missing has no version to remember it by.
  if (pinned.version === undefined) return read();
  const key = `${pinned.version} ${part}`;
  const known = cache.get(key);
  if (known) return known;
  const reading = read();
  cache.set(key, reading);
  reading.catch(() => cache.delete(key));
  return reading;
}
