import { createHash } from 'node:crypto';
import canonicalize from 'canonicalize';

/** A hash of JSON that ignores key order and fits a label. Stored hashes depend on it, so it never changes. */
export function hash(value: unknown): string {
  return createHash('sha256')
    .update(canonicalize(value) ?? '')
    .digest('hex')
    .slice(0, 40);
}
