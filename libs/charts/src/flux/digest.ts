import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { blake3 } from '@noble/hashes/blake3';

/** The algorithms of source-controller's `--artifact-digest-algo`. */
export const ARTIFACT_DIGEST =
  /^(sha1:[\da-f]{40}|(sha256|blake3):[\da-f]{64}|sha384:[\da-f]{96}|sha512:[\da-f]{128})$/;

const PIECE = 512 * 1024;

/** `digest` must match `ARTIFACT_DIGEST`. */
export async function hasDigest(content: Buffer, digest: string): Promise<boolean> {
  const [algorithm = '', expected] = digest.split(':');
  const hash = algorithm === 'blake3' ? blake3.create({}) : createHash(algorithm);
  for (let at = 0; at < content.length; at += PIECE) {
    hash.update(content.subarray(at, at + PIECE));
    // BLAKE3 runs in JavaScript, and a large archive in one piece would keep all other work waiting.
    await setImmediate();
  }
  return Buffer.from(hash.digest()).toString('hex') === expected;
}
