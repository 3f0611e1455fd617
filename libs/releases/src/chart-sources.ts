import type { ChartLocation } from '@belay/api';
import { ChartError, ChartStore, readChart, type Chart } from '@belay/charts';
import type { App } from '@belay/controller';
import { ConfigMaps, formatKey, Secrets } from '@belay/k8s';
import { LRUCache } from 'lru-cache';
import { describeReference, type Reference } from './reference';

/** The ConfigMap or Secret that a chart depends on, at the version that is wanted. */
export interface Pinned {
  reference: Reference;
  version: string | undefined;
}

export interface Listed {
  chart: Chart;
  /** When the source last said that this is the chart. */
  listedAt: number;
}

export function chartReference(chart: ChartLocation, namespace: string): Reference | undefined {
  if (chart.configMapRef) return { kind: 'ConfigMap', namespace, name: chart.configMapRef.name };
  return chart.secretRef && { kind: 'Secret', namespace, name: chart.secretRef.name };
}

/** Gets a chart from wherever a Release or a CatalogEntry says. What many of them name is read once. */
export class ChartSources {
  private readonly store: ChartStore;
  private readonly packaged = new LRUCache<string, Promise<Chart>>({ max: 64 });
  private readonly credentials = new LRUCache<string, Promise<Record<string, Buffer>>>({ max: 256 });

  constructor(private readonly app: App) {
    this.store = new ChartStore({ clock: app.clock, log: app.log });
  }

  async fetch(chart: ChartLocation, pinned: Pinned | undefined, notBefore: number): Promise<Listed> {
    if (chart.configMapRef && pinned) {
      return { chart: await this.fromConfigMap(pinned, chart.configMapRef.key), listedAt: this.app.clock.now() };
    }
    const { repository = '', name = '', version = '', plainHttp } = chart;
    const credentials = pinned && { scope: formatKey(pinned.reference), data: await this.secretData(pinned) };
    return this.store.resolve({ repository, name, version, plainHttp, credentials }, { notBefore });
  }

  private async fromConfigMap(pinned: Pinned, key: string): Promise<Chart> {
    const load = (): Promise<Chart> => once(this.packaged, pinned, key, () => this.readPackaged(pinned.reference, key));
    const { archive: _, ...facts } = await load();
    // The archive is left to the bounded cache: every Release holds on to what this returns.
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
    const configMap = await this.app.client.get(ConfigMaps, reference);
    const encoded = new Map(Object.entries(configMap?.binaryData ?? {})).get(key);
    if (encoded === undefined) {
      const create = `kubectl -n ${reference.namespace} create configmap ${reference.name} --from-file=${key}=CHART.tgz`;
      throw unavailable(
        configMap
          ? `${where} has no key ${key} in binaryData. Put the archive that helm package makes there, or correct configMapRef.key.`
          : `${where} does not exist. Create it with: ${create}`,
      );
    }
    return readChart(Buffer.from(encoded, 'base64')).catch((error: unknown) => {
      throw error instanceof ChartError ? unavailable(`${where}, key ${key}: ${error.message}`) : error;
    });
  }

  private secretData(pinned: Pinned): Promise<Record<string, Buffer>> {
    return once(this.credentials, pinned, '', async () => {
      const secret = await this.app.client.get(Secrets, pinned.reference);
      if (!secret)
        throw unavailable(`${describeReference(pinned.reference)} does not exist. Create it, or remove secretRef.`);
      const entries = Object.entries(secret.data ?? {});
      return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, 'base64')]));
    });
  }
}

function once<T>(
  cache: LRUCache<string, Promise<T>>,
  pinned: Pinned,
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

function unavailable(message: string): ChartError {
  return new ChartError(message, { permanent: true });
}
