import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack, type Header } from 'tar-stream';

export type TarEntry = [name: string, content: string | Buffer, header?: Partial<Header>];

export async function tarOf(entries: TarEntry[]): Promise<Buffer> {
  const tar = pack();
  for (const [name, content, header] of entries) tar.entry({ name, mtime: new Date(0), ...header }, content);
  tar.finalize();
  return buffer(tar);
}

export async function tgzOf(entries: TarEntry[], level = 1): Promise<Buffer> {
  return gzipSync(await tarOf(entries), { level });
}

export function chartYaml(version = '1.0.0', name = 'web'): string {
  return `apiVersion: v2\nname: ${name}\nversion: ${version}\n`;
}

/** The chart `web`. Two with different `content` have different digests. */
export function packChart(version = '1.0.0', content = ''): Promise<Buffer> {
  return tgzOf([
    ['web/Chart.yaml', chartYaml(version)],
    ['web/templates/NOTES.txt', content],
  ]);
}
