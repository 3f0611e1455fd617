import { isDeepStrictEqual } from 'node:util';
import {
  CatalogEntries,
  LOCAL_CLUSTER,
  Releases,
  ReleaseSets,
  SET_LABEL,
  type EventSubject,
  type Release,
} from '@belay/api';
import type { App } from '@belay/controller';
import { HelmReleases } from '@belay/flux';
import type { CacheOptions, Kind, KubeObject } from '@belay/k8s';
import { storageOf } from '@belay/releases';
import { LRUCache } from 'lru-cache';
import { findingsOfHelmRelease, findingsOfRelease, findingsOfRollout } from './rules/findings';
import { keyOf, type Subject } from './subject';

type Details = Omit<Subject, 'object' | 'resourceVersion' | 'labels'>;

/** Live reads of one kind. */
interface Reader {
  get(object: EventSubject, signal: AbortSignal): Promise<Subject | undefined>;
  list(namespace: string | undefined, signal: AbortSignal): Promise<Subject[]>;
}

/** The objects whose problems are followed, of every kind. */
export class Subjects {
  /** By namespace, which is empty for a cluster-scoped object, and then by `keyOf`. */
  readonly #cached = new Map<string, Map<string, Subject>>();
  readonly #readers = new Map<string, Reader>();
  /** The last events of an object arrive when it is gone, and a selector still needs its labels. */
  readonly #labelsOfDeleted = new LRUCache<string, Record<string, string>>({ max: 5000 });
  readonly #listeners: ((object: EventSubject) => void)[] = [];

  constructor(private readonly app: App) {
    this.#follow(Releases, detailsOfRelease, {
      trim: (release) => ({ ...release, spec: { ...release.spec, values: undefined } }),
    });
    this.#follow(ReleaseSets, (set) => ({ findings: findingsOfRollout(set) }));
    this.#follow(CatalogEntries, (entry) => ({ findings: findingsOfRollout(entry) }));
    if (app.settings.flux !== 'off')
      this.#follow(HelmReleases, (release) => ({ findings: findingsOfHelmRelease(release) }), {
        trim: ({ status: { conditions, observedGeneration }, ...rest }) => ({
          ...rest,
          status: { conditions, observedGeneration },
        }),
      });
  }

  /** A copy of those of one namespace, or of all, by `keyOf`. */
  all(namespace?: string): Map<string, Subject> {
    if (namespace !== undefined) return new Map(this.#cached.get(namespace));
    return new Map([...this.#cached.values()].flatMap((subjects) => [...subjects]));
  }

  cached(object: EventSubject): Subject | undefined {
    return this.#cached.get(object.namespace ?? '')?.get(keyOf(object));
  }

  /** Returns undefined if the object is gone, or of a kind that is not followed. */
  async live(object: EventSubject, signal: AbortSignal): Promise<Subject | undefined> {
    const subject = await this.#readers.get(object.kind)?.get(object, signal);
    return subject && keyOf(subject.object) === keyOf(object) ? subject : undefined;
  }

  async allLive(namespace: string | undefined, signal: AbortSignal): Promise<Subject[]> {
    return (await Promise.all([...this.#readers.values()].map((reader) => reader.list(namespace, signal)))).flat();
  }

  /** The cache may not have seen the deletion yet. */
  labelsOfDeleted(object: EventSubject): Record<string, string> | undefined {
    return this.#labelsOfDeleted.get(keyOf(object)) ?? this.cached(object)?.labels;
  }

  onChange(listener: (object: EventSubject) => void): void {
    this.#listeners.push(listener);
  }

  #follow<T extends KubeObject>(kind: Kind<T>, detailsOf: (object: T) => Details, options?: CacheOptions<T>): void {
    const toSubject = (from: T): Subject => {
      const { namespace, name, uid, resourceVersion, labels = {} } = from.metadata;
      const object = { kind: kind.kind, ...(namespace && { namespace }), name, uid };
      return { object, resourceVersion, labels, ...detailsOf(from) };
    };
    const { client } = this.app;
    this.#readers.set(kind.kind, {
      async get(object, signal) {
        if (kind.namespaced !== Boolean(object.namespace)) return undefined;
        const found = await client.get(kind, object, { signal });
        return found && toSubject(found);
      },
      async list(namespace, signal) {
        if (namespace && !kind.namespaced) return [];
        return ((await client.listIfServed(kind, { namespace, signal })) ?? []).map(toSubject);
      },
    });
    this.app.watch(kind, { ...options, optional: true }).onChange(({ type, object }) => {
      const subject = toSubject(object);
      const before = this.cached(subject.object);
      if (type !== 'deleted' && isDeepStrictEqual({ ...subject, resourceVersion: before?.resourceVersion }, before))
        return;
      this.#store(subject, type === 'deleted');
      for (const listener of this.#listeners) listener(subject.object);
    });
  }

  #store(subject: Subject, isDeleted: boolean): void {
    const [namespace, key] = [subject.object.namespace ?? '', keyOf(subject.object)];
    const subjects = this.#cached.get(namespace) ?? new Map<string, Subject>();
    this.#cached.set(namespace, subjects.set(key, subject));
    if (!isDeleted) return;
    this.#labelsOfDeleted.set(key, subject.labels ?? {});
    subjects.delete(key);
    if (subjects.size === 0) this.#cached.delete(namespace);
  }
}

function detailsOfRelease(release: Release): Details {
  const { spec, status } = release;
  const cluster = spec.kubeConfig ? status.cluster : LOCAL_CLUSTER;
  return {
    release: cluster === undefined ? undefined : { cluster, ...storageOf(release) },
    revision: status.revision,
    target: spec.kubeConfig && (release.metadata.labels?.[SET_LABEL.cluster] ?? spec.kubeConfig.secretRef.name),
    findings: findingsOfRelease(release),
  };
}
