import { createHash } from 'node:crypto';
import canonicalize from 'canonicalize';
import { LRUCache } from 'lru-cache';

const recent = new LRUCache<string, string>({ max: 1000 });

/** A hash of JSON that ignores key order and fits a label. Stored hashes depend on it, so it never changes. */
export function hash(value: unknown): string {
  return createHash('sha256')
    .update(canonicalize(value) ?? '')
    .digest('hex')
    .slice(0, 40);
}

/** Caches the hash of a few names, because each watch event needs those of its release several times. */
export function hashOfNames(...names: string[]): string {
  const key = JSON.stringify(names);
  const known = recent.get(key) ?? hash(names);
  recent.set(key, known);
  return known;
}
