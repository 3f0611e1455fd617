import { posix } from 'node:path';
import { createGunzip } from 'node:zlib';
import { ChartError, permanent, quote } from '../error';
import { formatSize, limits } from '../limits';
import { readTar } from './tar';

export interface ChartFile {
  /** Relative to the chart's root. */
  path: string;
  content: Buffer;
}

export interface UnpackedFile extends ChartFile {
  /** Names it in messages. */
  what: string;
}

export interface UnpackOptions {
  /** Messages give a file's number and not its name, because the archive may not be the user's to see. */
  hidesNames?: boolean;
  /** Paths are from the root of the archive. Helm drops the top folder. */
  keepsTopFolder?: boolean;
  signal?: AbortSignal;
}

/** What a chart has unpacked so far. Its packed subcharts count too, since Helm will unpack them all. */
export class Usage {
  bytes = 0;
  entries = 0;
  pathBytes = 0;
}

const BOM = Buffer.from('\uFEFF');

export function isGzip(bytes: Buffer): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

export function badArchive(problem: string): ChartError {
  return permanent(`The chart archive ${problem}.`);
}

/** The files that Helm will see in an archive, one at a time. Nothing is written to disk. */
export async function* unpack(
  archive: Buffer,
  { hidesNames, keepsTopFolder, signal }: UnpackOptions = {},
  usage = new Usage(),
): AsyncGenerator<UnpackedFile> {
  if (archive.length > limits.packedChart) throw badArchive(`is larger than ${formatSize(limits.packedChart)}`);
  if (!isGzip(archive)) throw badArchive('is not a gzipped tar file. Make it with "helm package"');

  const unzipped = createGunzip({ chunkSize: 64 * 1024 }).end(archive);
  let number = 0;
  try {
    for await (const { name, type, size, read } of readTar(counted(unzipped, usage, signal))) {
      number++;
      if (++usage.entries > limits.chartFiles) throw badArchive(`has more than ${limits.chartFiles} files`);
      if (type === 'directory') continue;
      const length = Buffer.byteLength(name);
      if (length > limits.path) throw badArchive(`has a path longer than ${formatSize(limits.path)}`);
      usage.pathBytes += length;
      if (usage.pathBytes > limits.allPaths) throw badArchive(`has more than ${formatSize(limits.allPaths)} of paths`);

      const what = hidesNames ? `entry ${number} of "tar -t"` : quote(name);
      // Helm would read a link as an empty file, and deploy a chart with a piece missing.
      if (type !== 'file') throw badArchive(`holds ${what}, which is a link or a device. Use "helm package"`);
      if (size > limits.chartFile) {
        throw badArchive(`holds ${what}, which is larger than ${formatSize(limits.chartFile)}`);
      }
      const path = pathInChart(name, what, keepsTopFolder);
      const content = await read();
      const hasBom = content.subarray(0, BOM.length).equals(BOM);
      yield { path, content: hasBom ? content.subarray(BOM.length) : content, what: hidesNames ? what : quote(path) };
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw error instanceof ChartError ? error : badArchive('is corrupt or cut short. Package and publish it again');
  } finally {
    unzipped.destroy();
  }
}

async function* counted(chunks: AsyncIterable<Buffer>, usage: Usage, signal?: AbortSignal): AsyncGenerator<Buffer> {
  for await (const chunk of chunks) {
    signal?.throwIfAborted();
    usage.bytes += chunk.length;
    if (usage.bytes > limits.unpackedChart)
      throw badArchive(`unpacks to more than ${formatSize(limits.unpackedChart)}`);
    yield chunk;
  }
}

/** Helm drops the top folder, whatever its name, and reads a name with a backslash as one from Windows. */
function pathInChart(name: string, what: string, keepsTopFolder = false): string {
  const parts = name.split(name.includes('\\') ? '\\' : '/');
  const [top, ...rest] = keepsTopFolder ? ['', ...parts] : parts;
  const path = posix.normalize(rest.join('/')).replace(/(?<=.)\/$/s, '');
  if (path === '.' || top === 'Chart.yaml') {
    throw badArchive(`holds ${what} outside the chart's folder. Make it with "helm package"`);
  }
  if (/^(\/|\.\.|[a-z]:\/)/i.test(path)) throw badArchive(`holds ${what}, a path that leaves the chart`);
  // Different bytes would decode to the same name, and so to the same digest.
  if (path.includes('\uFFFD')) throw badArchive(`holds ${what}, whose name is not UTF-8`);
  return path;
}
