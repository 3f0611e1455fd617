import { randomUUID } from 'node:crypto';
import { formatKey, withFields, type Key, type Log } from '@belay/k8s';

/** How the log lines of every app name a release, so that one filter finds them all. */
export interface ReleaseLogFields {
  /** The Release or HelmRelease, as `belay why` takes it. */
  release: string;
  /** The Helm release that it drives, if that is known. */
  storage?: string;
}

export function logFieldsOf(owner: Key, storage?: Key): ReleaseLogFields {
  return { release: formatKey(owner), storage: storage && formatKey(storage) };
}

/** For a cache of Releases or HelmReleases. The cache names an object by `key`, and logs outside any reconcile. */
export function namingReleases(log: Log): Log {
  return withFields(log, (fields) => ('key' in fields ? { release: fields.key, reconcileId: randomUUID() } : {}));
}
