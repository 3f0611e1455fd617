import type { Permission } from '@belay/api';
import { groupOf, HELM_STORAGE_TYPE } from '@belay/helm';
import {
  isForbidden,
  metadataOnly,
  onAbort,
  silentLog,
  Watcher,
  type Client,
  type Clock,
  type Connection,
  type Kind,
  type ObjectRef,
  type Sink,
} from '@belay/k8s';
import * as z from 'zod';
import { healthOf } from '../rules/health';
import { typeOf, type LiveObject } from '../rules/object';

type Type = Pick<ObjectRef, 'apiVersion' | 'kind'>;

/** What a watch knows of an object. It can be stale, so anything but `ready` is a reason to read the object. */
export type Seen =
  | { state: 'ready' | 'not ready' | 'missing' | 'not listed yet' }
  /** The watch is refused for want of `permission`, or has been failing for too long. */
  | { state: 'not watched'; permission?: Permission };

/** Follows some objects until it is stopped. */
export interface Follower {
  /** It must be one of the objects that are followed. */
  seen(ref: ObjectRef): Seen;
  /** Resolves when each watch has listed its objects and has begun, or has failed to. */
  listed(): Promise<unknown>;
  stop(): void;
}

export interface Interest {
  onChange: () => void;
  /** Selects the objects whose every change matters. Of the others, only a change of their health does. */
  isEveryChangeOf: (type: Type) => boolean;
}

interface Options {
  clock: Clock;
  /** Ends every watch. */
  signal: AbortSignal;
  /** For how many milliseconds a watch may fail before its followers are told. */
  outageAfter: number;
}

const WITHOUT_STATUS = /^(?:\/(?:ConfigMap|Secret|ServiceAccount)|rbac\.authorization\.k8s\.io\/\w+)$/;

/** Whether an object of this kind can exist and still not be ready. */
export function hasStatus(type: Type): boolean {
  return !WITHOUT_STATUS.test(typeOf(type));
}

/** A list of all the cluster's CRDs can take a hundred megabytes, so they are watched by their metadata too. */
export function isWatchedWhole(type: Type): boolean {
  return hasStatus(type) && typeOf(type) !== 'apiextensions.k8s.io/CustomResourceDefinition';
}

/**
 * Tells when the health of objects changes. All the followers with one identity share a watch for each kind and
 * namespace, which lasts as long as they do. It keeps each object's name and health, and nothing else of it.
 */
export class HealthWatches {
  readonly #connections = new WeakMap<Connection, Shared>();

  constructor(private readonly options: Options) {}

  follow(client: Client, objects: readonly ObjectRef[], interest: Interest): Follower {
    const shared = this.#connections.get(client.connection) ?? { watches: new Map(), discoveries: new Map() };
    this.#connections.set(client.connection, shared);
    return new Subscription(shared, client, objects, interest, this.options);
  }
}

/** What the followers on one connection have in common. */
interface Shared {
  watches: Map<string, KindWatch>;
  /** The requests under way, by the type. A replica that starts asks about the same few for every namespace. */
  discoveries: Map<string, Promise<Kind | undefined>>;
}

class Subscription implements Follower {
  readonly #user: string | undefined;
  readonly #watched: { watch: KindWatch; name: string }[];

  constructor(
    private readonly shared: Shared,
    client: Client,
    objects: readonly ObjectRef[],
    private readonly interest: Interest,
    options: Options,
  ) {
    this.#user = client.transport.options.impersonate;
    this.#watched = objects.map((ref) => {
      const key = this.#keyOf(ref);
      const watch = shared.watches.get(key) ?? new KindWatch(shared, key, client, ref, options);
      watch.add(ref.name, interest);
      return { watch, name: ref.name };
    });
  }

  seen(ref: ObjectRef): Seen {
    return this.shared.watches.get(this.#keyOf(ref))?.seen(ref.name) ?? NOT_LISTED;
  }

  listed(): Promise<unknown> {
    return Promise.all(this.#watched.map(({ watch }) => watch.listed));
  }

  stop(): void {
    for (const { watch, name } of this.#watched.splice(0)) watch.drop(name, this.interest);
  }

  #keyOf({ apiVersion, kind, namespace }: ObjectRef): string {
    return JSON.stringify([this.#user, apiVersion, kind, namespace]);
  }
}

interface ObjectHealth {
  name: string;
  /** Empty if the object is ready. */
  problem: string;
}

/** A remote server can send anything. An object past these limits passes for missing, and so is read. */
const MAX_NAME = 512;
const MAX_OBJECTS = 20_000;

/** The rules of health check the shape of all else that they read. */
const watchedSchema = z.looseObject({
  metadata: z.object({
    name: z.string().max(MAX_NAME),
    generation: z.number().optional(),
    creationTimestamp: z.string().nullish(),
    deletionTimestamp: z.string().nullish(),
  }),
});

const UNSERVED_RECHECK = 5000;
const NOT_LISTED: Seen = { state: 'not listed yet' };

class KindWatch implements Sink<ObjectHealth> {
  readonly listed: Promise<void>;
  readonly #ref: ObjectRef;
  readonly #interests = new Map<string, Interest[]>();
  readonly #stop = new AbortController();
  #markListed = (): void => {};
  #kind: Kind | undefined;
  /** By name. It is undefined until the first list is in. */
  #problems: Map<string, string> | undefined;
  #failingSince: number | undefined;
  /** What is said of every object while the watch cannot be relied on. */
  #outage: Seen | undefined = NOT_LISTED;

  constructor(
    private readonly shared: Shared,
    private readonly key: string,
    client: Client,
    ref: ObjectRef,
    private readonly options: Options,
  ) {
    this.#ref = ref;
    this.listed = new Promise((resolve) => (this.#markListed = resolve));
    shared.watches.set(key, this);
    const stopListening = onAbort(options.signal, () => this.#stop.abort());
    void this.#run(client, this.#stop.signal).finally(stopListening);
  }

  seen(name: string): Seen {
    if (this.#outage) return this.#outage;
    const problem = this.#problems?.get(name);
    return { state: problem === undefined ? 'missing' : problem ? 'not ready' : 'ready' };
  }

  add(name: string, interest: Interest): void {
    this.#interests.set(name, (this.#interests.get(name) ?? []).concat(interest));
  }

  drop(name: string, interest: Interest): void {
    const others = this.#interests.get(name)?.filter((each) => each !== interest) ?? [];
    if (others.length > 0) this.#interests.set(name, others);
    else this.#interests.delete(name);
    if (this.#interests.size > 0 || this.#stop.signal.aborted) return;
    this.#stop.abort();
    this.shared.watches.delete(this.key);
  }

  convert(raw: unknown): ObjectHealth {
    const object = watchedSchema.safeParse(raw).data as LiveObject | undefined;
    if (!object) return { name: '', problem: '' };
    const health = healthOf(this.#ref, object, this.options.clock.now());
    return { name: object.metadata.name, problem: health.state === 'ready' ? '' : `${health.state}: ${health.why}` };
  }

  reset(items: ObjectHealth[], served: boolean): void {
    const before = this.#problems;
    const problems = (this.#problems = new Map(items.map(({ name, problem }) => [name, problem])));
    for (const name of this.#interests.keys()) {
      // A kind that is not served is listed again every few seconds, with nothing new.
      if (before && (served || before.has(name))) this.#tell(name, before.get(name) !== problems.get(name));
    }
    if (!served) this.watching();
  }

  put({ name, problem }: ObjectHealth): void {
    const isNews = this.#problems?.get(name) !== problem;
    const hasRoom = this.#problems && (this.#problems.size < MAX_OBJECTS || this.#problems.has(name));
    if (hasRoom || this.#interests.has(name)) this.#problems?.set(name, problem);
    this.#tell(name, isNews);
  }

  remove({ name }: ObjectHealth): void {
    this.#problems?.delete(name);
    this.#tell(name, true);
  }

  failed(error: unknown): void {
    const { clock, outageAfter } = this.options;
    this.#failingSince ??= clock.monotonic();
    const permission = isForbidden(error) ? this.#permission() : undefined;
    // An API server that restarts breaks every watch, and that must not cost a reconcile of every release.
    if (permission || this.#outage === NOT_LISTED || clock.monotonic() - this.#failingSince >= outageAfter)
      this.#setOutage({ state: 'not watched', permission });
  }

  watching(): void {
    this.#failingSince = undefined;
    this.#setOutage(undefined);
  }

  #setOutage(outage: Seen | undefined): void {
    if (JSON.stringify(outage) === JSON.stringify(this.#outage)) return;
    this.#outage = outage;
    this.#markListed();
    for (const name of this.#interests.keys()) this.#tell(name, true);
  }

  #permission(): Permission | undefined {
    if (!this.#kind) return undefined;
    const { namespace } = this.#ref;
    return {
      verb: this.#problems ? 'watch' : 'list',
      group: groupOf(this.#kind),
      resource: this.#kind.plural,
      ...(this.#kind.namespaced && namespace && { namespace }),
    };
  }

  #tell(name: string, hasHealthChanged: boolean): void {
    for (const { onChange, isEveryChangeOf } of this.#interests.get(name) ?? []) {
      if (hasHealthChanged || isEveryChangeOf(this.#ref)) onChange();
    }
  }

  async #run(client: Client, signal: AbortSignal): Promise<void> {
    const { clock } = this.options;
    while (!this.#kind && !signal.aborted) {
      try {
        this.#kind = await this.#discover(client);
        if (!this.#kind) this.reset([], false);
      } catch (error) {
        this.failed(error);
      }
      if (!this.#kind) await clock.sleep(UNSERVED_RECHECK, signal).catch(() => undefined);
    }
    if (!this.#kind) return;
    // Helm's storage changes with every deploy, and holds no object of a chart.
    const fieldSelector = typeOf(this.#ref) === '/Secret' ? `type!=${HELM_STORAGE_TYPE}` : undefined;
    const options = { selection: { namespace: this.#ref.namespace, fieldSelector }, optional: true, clock };
    const kind = isWatchedWhole(this.#ref) ? this.#kind : metadataOnly(this.#kind);
    return new Watcher(client.transport, kind, this, { ...options, log: silentLog }).run(signal);
  }

  #discover(client: Client): Promise<Kind | undefined> {
    const { apiVersion, kind } = this.#ref;
    const { discoveries } = this.shared;
    const type = `${apiVersion}/${kind}`;
    const call = { signal: this.options.signal };
    const discovery =
      discoveries.get(type) ??
      client
        .discover(apiVersion, kind, call)
        .then((served) => served ?? client.discoverAnyVersion(groupOf(this.#ref), kind, call))
        .finally(() => discoveries.delete(type));
    discoveries.set(type, discovery);
    return discovery;
  }
}
