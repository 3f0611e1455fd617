import { createGunzip } from 'node:zlib';
import { extract } from 'tar-stream';

/** Whether a packaged chart has a `crds/` folder, or a packaged subchart that might. */
export async function mayShipCrds(chart: Buffer): Promise<boolean> {
  const entries = extract();
  const gunzip = createGunzip().on('error', (error) => entries.destroy(error));
  gunzip.end(chart).pipe(entries);
  try {
    for await (const entry of entries) {
      if (/[/\\]crds[/\\]|\.tgz$/.test(entry.header.name)) return true;
      entry.resume();
    }
    return false;
  } catch {
    // Helm says better what is wrong with the archive.
    return true;
  } finally {
    gunzip.destroy();
  }
}
