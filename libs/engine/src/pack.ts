import {
  isSmall,
  memoryFor,
  packRelease,
  parseTexts,
  Undecodable,
  unpackRelease,
  type RevisionTexts,
  type StoredRelease,
} from '@belay/helm';
import type { ReleaseContext } from './context';
import { fail } from './failure';
import { textsOf, whileParsed } from './objects/revision';

/** The outcome of each hook and the description are written later, and must still fit. */
const MAX_SECRET_BYTES = 2 ** 20 - 4096;

/** A revision that is ready to be stored. Whatever it unpacks to, this takes little more than 1 MiB. */
export interface PackedRevision
  extends Pick<StoredRelease, 'version'>, Pick<StoredRelease['info'], 'status' | 'description'> {
  data: string;
  /** The memory that parsing it takes. */
  bytes: number;
  /** Those of a small revision, which are not worth unpacking again. */
  texts?: RevisionTexts;
}

/** Runs `work` on the texts of a revision that is not stored yet, once there is memory to parse them. */
export function withPacked<T>(
  context: ReleaseContext,
  packed: PackedRevision,
  work: (texts: RevisionTexts) => Promise<T>,
): Promise<T> {
  const where = { namespace: context.release.namespace, signal: context.signal };
  return whileParsed(context, packed.bytes, async () => {
    const texts = packed.texts ?? (await unpackRelease(packed.data, where, parseTexts).catch(refuseUndecodable));
    return work(texts);
  });
}

export function refuseUndecodable(error: unknown): never {
  if (!(error instanceof Undecodable)) throw error;
  return fail('ReleaseTooLarge', undefined, `The release is too large: ${error.message}. Split the chart.`);
}

/** A revision that does not fit a Secret is a failure. */
export async function packRevision(stored: StoredRelease): Promise<PackedRevision> {
  const {
    version,
    info: { status, description },
    manifest,
    hooks,
  } = stored;
  const [data, bytes] = [await packRelease(stored), memoryFor(textsOf(stored))];
  const texts = isSmall(bytes) ? { manifest, hooks } : undefined;
  if (Buffer.byteLength(data, 'base64') <= MAX_SECRET_BYTES)
    return { version, status, description, data, bytes, texts };
  return fail(
    'ReleaseTooLarge',
    undefined,
    'The release is too large for the Secret in which Helm stores it (1 MiB for chart, values and manifest, compressed). Leave files out of the chart with .helmignore, or split it.',
  );
}
