import { randomUUID } from 'node:crypto';
import {
  ChartStore,
  CREDENTIAL_KEYS,
  permanent,
  transient,
  type ArtifactRelay,
  type ChartRequest,
  type ListedChart,
} from '@belay/charts';
import type { FetchFile } from '@belay/helm';
import { ConfigMaps, formatKey, Secrets, Slots, type Client, type Clock, type Log } from '@belay/k8s';
import { isTrusted, type Tenancy } from '@belay/releases';
import { LRUCache } from 'lru-cache';
import type { ChartAddress } from './origin';
import { describeReference, type Reference } from './reference';

/** The ConfigMap or Secret that a chart depends on, at the version that is wanted. */
export interface VersionedReference {
  reference: Reference;
  version: string | undefined;
}

/** What resolving inputs needs. An `App` is one. */
export interface InputContext {
  /** Reads the ConfigMaps, Secrets and Flux sources that Releases name. */
  client: Pick<Client, 'get'>;
  clock: Clock;
  log: Log;
  settings: Tenancy & { retryMax: number; recheck: number };
  /** For a command that runs outside the cluster. */
  relay?: ArtifactRelay;
}

type SecretData = Record<string, Buffer>;

/** The most that is cached of Secrets, and the most that fetches hold of those larger than `SECRET_UNIT`. */
const SECRET_BYTES = 4 * 1024 * 1024;
const SECRET_UNIT = 16 * 1024;

/** Gets a chart from wherever a Release or a CatalogEntry says. What many of them name is read once. */
export class ChartSources {
  private readonly store: ChartStore;
  private readonly secrets = new LRUCache<string, Promise<SecretData>>({ maxSize: SECRET_BYTES });
  private readonly secretsInUse = new Slots(SECRET_BYTES / SECRET_UNIT);

  constructor(private readonly context: InputContext) {
    this.store = new ChartStore({ clock: context.clock });
  }

  async fetch(
    location: ChartAddress,
    pinned: VersionedReference | undefined,
    request: ChartRequest & { signal: AbortSignal },
  ): Promise<ListedChart> {
    const { chart, listedAt } = await this.find(location, pinned, request);
    const { archive: _, ...facts } = chart;
    const { namespace, isTrusted } = request;
    // Every Release holds on to what this returns, so the archive and the Secret stay in their bounded caches.
    const archive = async (signal = new AbortController().signal): Promise<Buffer> => {
      const cached = this.store.cachedArchive(facts.key);
      if (cached) return cached;
      const again = { namespace, isTrusted, signal, notBefore: 0, needsArchive: true };
      const found = await this.find(location, pinned, again);
      if (found.chart.digest === facts.digest) return found.chart.archive(signal);
      throw transient('The chart changed while it was being deployed.');
    };
    return { chart: { ...facts, archive }, listedAt };
  }

  /** Fetches what the schemas of a namespace's charts refer to. */
  schemaFetcher(namespace: string): FetchFile {
    const caller = { namespace, isTrusted: isTrusted(namespace, this.context.settings) };
    return (url, limit, signal) => this.store.fetchSchema(url, limit, { ...caller, signal });
  }

  /** Whether the chart's `archive` would return at once. */
  hasArchive({ chart }: ListedChart): boolean {
    return this.store.cachedArchive(chart.key) !== undefined;
  }

  private async find(
    chart: ChartAddress,
    pinned: VersionedReference | undefined,
    request: ChartRequest & { signal: AbortSignal },
  ): Promise<ListedChart> {
    const { artifact, configMapRef, digest, ignoreIndexDigest, plainHttp } = chart;
    if (artifact) {
      const { clock, settings, relay } = this.context;
      // The URL comes from whoever may write in the source's namespace, and not from the Release.
      const asked = { ...request, isTrusted: isTrusted(artifact.namespace, settings) };
      return { chart: await this.store.openArtifact(artifact, asked, relay), listedAt: clock.now() };
    }
    if (configMapRef && pinned) {
      const { key } = configMapRef;
      const packaged = {
        // An object that was missing has no version to remember it by.
        key: `${pinned.version ?? randomUUID()} ${key}`,
        what: `${describeReference(pinned.reference)}, key ${key}`,
        digest,
        read: () => this.readPackaged(pinned.reference, key),
      };
      return { chart: await this.store.open(packaged, request), listedAt: this.context.clock.now() };
    }

    // Only a chart with a digest may have no version.
    const { repository = '', name = '', version = '>=0.0.0-0' } = chart;
    const ref = { repository, name, version, digest, ignoreIndexDigest, plainHttp };
    if (!pinned) return this.store.resolve(ref, request);
    const resolve = async (): Promise<ListedChart> => {
      const credentials = { scope: formatKey(pinned.reference), data: await this.secretData(pinned) };
      return this.store.resolve({ ...ref, credentials }, request);
    };
    const units = Math.floor((await this.secretData(pinned).then(sizeOf)) / SECRET_UNIT);
    return units === 0 ? resolve() : this.secretsInUse.use(request.namespace, request.signal, units, resolve);
  }

  private async readPackaged(reference: Reference, key: string): Promise<Buffer> {
    const where = describeReference(reference);
    const configMap = await this.context.client.get(ConfigMaps, reference);
    const encoded = new Map(Object.entries(configMap?.binaryData ?? {})).get(key);
    if (encoded !== undefined) return Buffer.from(encoded, 'base64');
    const create = `kubectl -n ${reference.namespace} create configmap ${reference.name} --from-file=${key}=CHART.tgz`;
    throw permanent(
      configMap
        ? `${where} has no key ${key} in binaryData. Put the archive that helm package makes there, or correct configMapRef.key.`
        : `${where} does not exist. Create it with: ${create}`,
    );
  }

  private secretData({ reference, version }: VersionedReference): Promise<SecretData> {
    if (version === undefined) return this.readSecret(reference);
    const known = this.secrets.get(version);
    if (known) return known;
    const reading = this.readSecret(reference);
    this.secrets.set(version, reading, { size: 1024 });
    reading.then(
      (data) => this.secrets.set(version, Promise.resolve(data), { size: 1024 + sizeOf(data) }),
      () => this.secrets.delete(version),
    );
    return reading;
  }

  private async readSecret(reference: Reference): Promise<SecretData> {
    const secret = await this.context.client.get(Secrets, reference);
    if (!secret) throw permanent(`${describeReference(reference)} does not exist. Create it, or remove secretRef.`);
    const entries = Object.entries(secret.data ?? {}).filter(([key]) => CREDENTIAL_KEYS.includes(key));
    return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, 'base64')]));
  }
}

function sizeOf(data: SecretData): number {
  return Object.values(data).reduce((sum, { length }) => sum + length, 0);
}
