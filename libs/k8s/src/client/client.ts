import * as z from 'zod';
import { nextVersion, type ObjectVersion } from '../cache/next-version';
import { systemClock, type Clock } from '../clock';
import type { Connection } from '../connection/connection';
import { ignoring, InvalidObject, isConflict, isNotFound } from '../errors';
import { silentLog, type Log } from '../log';
import type { AnyObject, Draft, Key, Kind, KubeObject } from '../object';
import type { CarryOverPolicy } from '../rules/carry-over';
import { Discovery } from './discovery';
import { listAll, type Selection } from './list';
import { accept, collectionPath, decode, decodeOrThrow, objectPath, typed } from './resource';
import { Transport, type ApiRequest, type Call } from './transport';
import { patch, read, replace, type Edit, type Writer, type Written } from './writes';

export interface ClientOptions {
  fieldManager: string;
  /** The deadline of one request in milliseconds, retries included. 30 seconds by default. */
  timeout?: number;
  impersonate?: string;
  /** Receives a warning for each object that a list skips. */
  log?: Log;
  clock?: Clock;
  /** Called just before each try of any request but a GET. If it throws, the request is not sent. */
  beforeWrite?: () => void;
  /** Called after each patch that was stored, with the resourceVersion that it replaced. */
  onPatched?: (kind: Kind, replaced: string, object: KubeObject) => void;
}

export interface DeleteOptions extends Call {
  uid?: string;
  resourceVersion?: string;
  propagation?: 'Background' | 'Foreground' | 'Orphan';
}

export interface ResourceAttributes {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

export type DeleteOutcome = 'deleted' | 'terminating' | 'gone' | 'changed';

/** The answer about an object that has gone at once is a Status, or that object without a deletionTimestamp. */
const removedSchema = z.object({ metadata: z.object({ deletionTimestamp: z.null().optional() }) });
const reviewSchema = z.object({ status: z.object({ allowed: z.boolean() }) });

/** Every read of an object is live, and has a deadline: only discovery is cached. For cached objects, use a `Cache`. */
export class Client {
  readonly connection: Connection;
  /** A `Watcher` takes it, and its options say who is impersonated. To send a request, use `request`. */
  readonly transport: Transport;
  readonly #options: ClientOptions;
  readonly #discovery: Discovery;

  constructor(connection: Connection, options: ClientOptions) {
    const { fieldManager, timeout = 30_000, clock = systemClock, impersonate, beforeWrite } = options;
    this.connection = connection;
    this.transport = new Transport(connection, { userAgent: fieldManager, timeout, clock, impersonate, beforeWrite });
    this.#options = options;
    this.#discovery = new Discovery(this.transport);
  }

  /** A client on the same sockets that impersonates `user`, or nobody. */
  as(user: string | undefined): Client {
    return new Client(this.connection, { ...this.#options, impersonate: user });
  }

  /** A client on the same sockets that sends no write, and no retry of one, once `check` throws. */
  fencedBy(check: () => void): Client {
    return new Client(this.connection, { ...this.#options, beforeWrite: check });
  }

  /** Undefined if there is no such object, or no such kind. */
  get<T extends KubeObject>(kind: Kind<T>, key: Key, call: Call = {}): Promise<T | undefined> {
    return read(this.#writer(kind, call), key);
  }

  /**
   * Waits for the version that directly follows one, which a cache or a read could skip. Undefined if the object is
   * deleted first, or the server ends the watch. If the server has forgotten that far back, it may be a later version.
   */
  nextVersion<T extends KubeObject>(kind: Kind<T>, of: ObjectVersion, deadline: AbortSignal): Promise<T | undefined> {
    return nextVersion(this.transport, kind, of, deadline);
  }

  /** An object that its schema refuses is logged and left out. */
  async list<T extends KubeObject>(kind: Kind<T>, options: Selection & Call = {}): Promise<T[]> {
    const { items } = await listAll(this.transport, kind, options, (raw) => decode(kind, raw));
    return items.filter((item): item is T => {
      if (!(item instanceof InvalidObject)) return true;
      (this.#options.log ?? silentLog).warn({ error: item.message }, 'Skipping an object that cannot be read');
      return false;
    });
  }

  /** Returns undefined if the cluster does not serve the kind, as when its CRD is not installed. */
  listIfServed<T extends KubeObject>(kind: Kind<T>, options?: Selection & Call): Promise<T[] | undefined> {
    return this.list(kind, options).catch(ignoring(isNotFound));
  }

  async create<T extends KubeObject>(kind: Kind<T>, draft: NoInfer<Draft<T>>, { signal }: Call = {}): Promise<T> {
    const created = await this.request({
      method: 'POST',
      path: collectionPath(kind, draft.metadata.namespace ?? ''),
      query: { fieldManager: this.#options.fieldManager },
      body: typed(kind, draft),
      accept: accept(kind),
      repeatable: Boolean(draft.metadata.name),
      signal,
    });
    return decodeOrThrow(kind, created);
  }

  /**
   * Sends the difference between `object` and `change(object)`, on condition that the object is still at that version.
   * After a conflict it reads the object and calls `change` again. If `change` wants nothing of `object`, no request
   * is made, so `unchanged` is only as fresh as `object` was.
   *
   * Fields that the kind's schema drops are left alone, but a changed list is sent whole: give the items of lists
   * that others write too a loose schema.
   */
  patch<T extends KubeObject>(kind: Kind<T>, object: T, change: Edit<T>, call: Call = {}): Promise<Written<T>> {
    return patch(this.#writer(kind, call), object, change, 'object');
  }

  /** As `patch`, for `status` alone. */
  patchStatus<T extends KubeObject>(kind: Kind<T>, object: T, change: Edit<T>, call: Call = {}): Promise<Written<T>> {
    return patch(this.#writer(kind, call), object, change, 'status');
  }

  /**
   * Makes an existing object what `desired` says, keeping what `carryOver` keeps. Each try starts from `desired` and
   * a fresh read. It never creates. With `desired.metadata.uid` it touches only that object, and otherwise only the
   * one that it read first. `onlyIf` is asked of each read: an object that it turns down is left `unchanged`.
   */
  replace<T extends KubeObject>(
    kind: Kind<T>,
    desired: NoInfer<Draft<T>> & { metadata: { uid?: string } },
    policy: CarryOverPolicy = {},
    { onlyIf, ...call }: Call & { onlyIf?: (live: KubeObject) => boolean } = {},
  ): Promise<Written<T>> {
    return replace(this.#writer(kind, call), desired, policy, onlyIf);
  }

  /** Server-side apply. */
  async apply<T extends KubeObject>(
    kind: Kind<T>,
    object: NoInfer<Draft<T>>,
    options: Call & { force?: boolean; dryRun?: boolean; fieldManager?: string } = {},
  ): Promise<T> {
    const { force, dryRun, fieldManager = this.#options.fieldManager, signal } = options;
    const applied = await this.request({
      method: 'PATCH',
      path: objectPath(kind, object.metadata),
      query: { fieldManager, force, dryRun: dryRun ? 'All' : undefined },
      contentType: 'application/apply-patch+yaml',
      body: typed(kind, object),
      accept: accept(kind),
      repeatable: true,
      signal,
    });
    return decodeOrThrow(kind, applied);
  }

  /** `deleted` means accepted: finalizers may still hold the object. `changed` means that a precondition failed. */
  async delete(kind: Kind, key: Key, options: DeleteOptions = {}): Promise<'deleted' | 'gone' | 'changed'> {
    const outcome = await this.remove(kind, key, options);
    return outcome === 'terminating' ? 'deleted' : outcome;
  }

  /** As `delete`, but `deleted` means that the object has gone, and `terminating` that it may still be there. */
  async remove(kind: Kind, key: Key, options: DeleteOptions = {}): Promise<DeleteOutcome> {
    const { uid, resourceVersion, propagation = 'Background', signal } = options;
    const conditional = uid !== undefined || resourceVersion !== undefined;
    try {
      const answer = await this.request({
        method: 'DELETE',
        path: objectPath(kind, key),
        body: {
          apiVersion: 'v1',
          kind: 'DeleteOptions',
          propagationPolicy: propagation,
          preconditions: { uid, resourceVersion },
        },
        accept: `${accept(kind)},application/json`,
        repeatable: conditional,
        signal,
      });
      return removedSchema.safeParse(answer).success ? 'deleted' : 'terminating';
    } catch (error) {
      if (isNotFound(error)) return 'gone';
      if (isConflict(error) && conditional) return 'changed';
      throw error;
    }
  }

  /**
   * Returns undefined if the kind is not served in that version. A hit is cached for a minute, unless `live` is set.
   */
  async discover(
    apiVersion: string,
    kind: string,
    call: Call & { live?: boolean } = {},
  ): Promise<Kind<AnyObject> | undefined> {
    const hit = call.live ? undefined : this.cachedKind(apiVersion, kind);
    return hit ?? this.#discovery.live(apiVersion, kind, call);
  }

  /** The kind, if discovery has found it within the last minute. It makes no request. */
  cachedKind(apiVersion: string, kind: string): Kind<AnyObject> | undefined {
    return this.#discovery.cached(apiVersion, kind);
  }

  /** The kind in a version that is served now, the preferred one if possible. The core group is `''`. */
  discoverAnyVersion(group: string, kind: string, call: Call = {}): Promise<Kind<AnyObject> | undefined> {
    return this.#discovery.anyVersion(group, kind, call);
  }

  /** Whether this client's user, or the user that it impersonates, has a permission. */
  can(access: ResourceAttributes, call: Call = {}): Promise<boolean> {
    return this.#review('SelfSubjectAccessReview', { resourceAttributes: access }, call);
  }

  /** What `as(user).can` would answer, for a caller that may not impersonate. */
  allows(user: string, access: ResourceAttributes, call: Call = {}): Promise<boolean> {
    return this.#review('SubjectAccessReview', { user, groups: groupsOf(user), resourceAttributes: access }, call);
  }

  /** Any other call. Returns the parsed JSON, and throws ApiError or Unreachable. */
  async request(request: ApiRequest): Promise<unknown> {
    return (await this.transport.call(request)).body;
  }

  /** Gets what is not JSON, as through the proxy to a Service. */
  download(path: string, maxBytes: number, { signal }: Call = {}): Promise<Buffer> {
    return this.transport.content({ method: 'GET', path, accept: '*/*', maxBytes, signal });
  }

  async #review(kind: string, spec: object, { signal }: Call): Promise<boolean> {
    const apiVersion = 'authorization.k8s.io/v1';
    const answer = await this.request({
      method: 'POST',
      path: `/apis/${apiVersion}/${kind.toLowerCase()}s`,
      body: { apiVersion, kind, spec },
      repeatable: true,
      signal,
    });
    const review = reviewSchema.safeParse(answer);
    if (!review.success) throw this.transport.unusable('sent something other than an access review');
    return review.data.status.allowed;
  }

  #writer<T extends KubeObject>(kind: Kind<T>, { signal }: Call): Writer<T> {
    const { fieldManager, onPatched } = this.#options;
    return { transport: this.transport, kind, fieldManager, onPatched, signal };
  }
}

/** The groups that the API server gives a user who is impersonated. A review knows only those that it is told. */
function groupsOf(user: string): string[] {
  const [, namespace] = /^system:serviceaccount:([^:]+):[^:]+$/.exec(user) ?? [];
  const accounts = namespace ? ['system:serviceaccounts', `system:serviceaccounts:${namespace}`] : [];
  return [...accounts, 'system:authenticated'];
}
