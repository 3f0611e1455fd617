import { posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { extract } from 'tar-stream';
import { ChartError, permanent, quote } from '../error';
import { formatSize, limits } from '../limits';

export interface ChartFile {
  /** Relative to the chart's root. */
  path: string;
  content: Buffer;
}

/** What a chart has unpacked so far. Its packed subcharts count too, since Helm will unpack them all. */
export interface Usage {
  bytes: number;
  entries: number;
}

const BOM = Buffer.from('\uFEFF');

export function isGzip(bytes: Buffer): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

export function badArchive(problem: string): ChartError {
  return permanent(`The chart archive ${problem}.`);
}

/** The files that Helm will see in an archive, one at a time. Nothing is written to disk. */
export async function* unpack(archive: Buffer, usage: Usage = { bytes: 0, entries: 0 }): AsyncGenerator<ChartFile> {
  if (archive.length > limits.packedChart) throw badArchive(`is larger than ${formatSize(limits.packedChart)}`);
  if (!isGzip(archive)) throw badArchive('is not a gzipped tar file. Make it with "helm package"');

  const entries = extract();
  const fed = pipeline(createGunzip({ chunkSize: 64 * 1024 }).end(archive), counting(usage), entries);
  // A failure while feeding also ends the loop below, which reports it.
  fed.catch(() => undefined);
  try {
    for await (const entry of entries) {
      if (++usage.entries > limits.chartFiles) throw badArchive(`has more than ${limits.chartFiles} files`);
      const { name, type, size = 0 } = entry.header;
      if (type === 'directory') continue;
      // Helm would read a link as an empty file, and deploy a chart with a piece missing.
      if (type !== 'file') throw badArchive(`holds ${quote(name)}, which is a link or a device. Use "helm package"`);
      if (size > limits.chartFile) {
        throw badArchive(`holds ${quote(name)}, which is larger than ${formatSize(limits.chartFile)}`);
      }
      const path = pathInChart(name);
      const content = await buffer(entry);
      yield { path, content: content.subarray(0, BOM.length).equals(BOM) ? content.subarray(BOM.length) : content };
    }
    await fed;
  } catch (error) {
    throw error instanceof ChartError ? error : badArchive('is corrupt or cut short. Package and publish it again');
  }
}

function counting(usage: Usage): (chunks: AsyncIterable<Buffer>) => AsyncGenerator<Buffer> {
  return async function* (chunks) {
    for await (const chunk of chunks) {
      usage.bytes += chunk.length;
      if (usage.bytes > limits.unpackedChart) {
        throw badArchive(`unpacks to more than ${formatSize(limits.unpackedChart)}`);
      }
      yield chunk;
    }
  };
}

/** Helm drops the top folder, whatever its name, and reads a name with a backslash as one from Windows. */
function pathInChart(name: string): string {
  const [top, ...rest] = name.split(name.includes('\\') ? '\\' : '/');
  const path = posix.normalize(rest.join('/'));
  if (path === '.' || top === 'Chart.yaml') {
    throw badArchive(`holds ${quote(name)} outside the chart's folder. Make it with "helm package"`);
  }
  if (/^(\/|\.\.|[a-z]:\/)/i.test(path)) throw badArchive(`holds ${quote(name)}, a path that leaves the chart`);
  // Different bytes would decode to the same name, and so to the same digest.
  if (path.includes('\uFFFD')) throw badArchive(`holds ${quote(name)}, whose name is not UTF-8`);
  return path;
}
