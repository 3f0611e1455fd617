// Every release's storage labels depend on the content digest. Any change to how it is computed upgrades them all.
import { createHash } from 'node:crypto';
import { ChartError, permanent } from '../error';
import { formatSize, limits } from '../limits';
import { badArchive, unpack, Usage, type ChartFile, type UnpackedFile, type UnpackOptions } from './unpack';

/** Where Helm looks for packed subcharts. It ignores names that start with `_` or `.`. */
const PACKED_SUBCHART = /^(charts\/[^/_.][^/]*\/)*charts\/[^/_.][^/]*\.tgz$/;

export function sha256(content: Buffer | string): string {
  return createHash('sha256').update(content).digest('hex');
}

/**
 * The SHA-256 of one record per file, `<hash> <path>\0`, sorted by the UTF-8 bytes of the path. The hash is the
 * SHA-256 of the file in hex or, for a packed subchart, its own content digest. No path holds a NUL.
 *
 * `helm package` can write one path twice, and Helm then uses the first, the last or both, depending on the path.
 * So each copy that differs from the one before it has a record, in the archive's order.
 */
export function digestContent(
  archive: Buffer,
  options: UnpackOptions,
  onFile: (file: ChartFile) => void,
): Promise<string> {
  const usage = new Usage();
  let nestedBytes = 0;

  async function digest(packed: Buffer, depth: number): Promise<string> {
    if (depth > limits.subchartDepth) throw badArchive(`nests packed subcharts more than ${limits.subchartDepth} deep`);
    const files: { path: Buffer; hash: string }[] = [];
    for await (const file of unpack(packed, options, usage)) {
      if (depth === 0) onFile(file);
      const hash = PACKED_SUBCHART.test(file.path) ? await digestSubchart(file, depth + 1) : sha256(file.content);
      files.push({ path: Buffer.from(file.path), hash });
    }
    const records = files
      .sort((a, b) => Buffer.compare(a.path, b.path))
      .map(({ path, hash }) => `${hash} ${path.toString()}\0`);
    return sha256(records.filter((record, index) => record !== records[index - 1]).join(''));
  }

  async function digestSubchart({ what, content }: UnpackedFile, depth: number): Promise<string> {
    nestedBytes += content.length;
    try {
      if (nestedBytes > limits.nestedSubcharts) {
        throw badArchive(`nests more than ${formatSize(limits.nestedSubcharts)} of packed subcharts within each other`);
      }
      return await digest(content, depth);
    } catch (error) {
      throw depth === 1 && error instanceof ChartError ? permanent(`In subchart ${what}: ${error.message}`) : error;
    } finally {
      nestedBytes -= content.length;
    }
  }

  return digest(archive, 0);
}
