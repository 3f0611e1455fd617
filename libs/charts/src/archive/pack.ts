import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';

/** Packages files, by their paths from the chart's root. The same files give the same bytes. `level` is gzip's. */
export async function packChart(
  files: Iterable<{ path: string; content: Buffer | string }>,
  { folder = 'chart', level }: { folder?: string; level?: number } = {},
): Promise<Buffer> {
  const tar = pack();
  for (const { path, content } of files) tar.entry({ name: `${folder}/${path}`, mtime: new Date(0) }, content);
  tar.finalize();
  return gzipSync(await buffer(tar), { level });
}
