import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { renderChart } from '@belay/sandbox';

const CACHE = fileURLToPath(new URL('../../../../.cache/manifests', import.meta.url));

type Rendered = Awaited<ReturnType<typeof renderChart>>;

/** Renders the chart once for all test files, and again whenever a file of it or the values differ. */
export async function manifestsOf(chart: Parameters<typeof renderChart>[0], values: object = {}): Promise<Rendered> {
  const hash = createHash('sha256').update(JSON.stringify([chart.helm, chart.namespace, values]));
  for (const path of readdirSync(chart.chartDir, { recursive: true, encoding: 'utf8' }).sort()) {
    const file = join(chart.chartDir, path);
    if (statSync(file).isFile()) hash.update(`\0${path}\0`).update(readFileSync(file));
  }
  const cached = join(CACHE, `${hash.digest('hex')}.json`);
  if (existsSync(cached)) return JSON.parse(readFileSync(cached, 'utf8')) as Rendered;

  const manifests = await renderChart(chart, values);
  // The file is renamed into place, because another worker may be reading it.
  const draft = `${cached}.${randomUUID()}`;
  mkdirSync(CACHE, { recursive: true });
  writeFileSync(draft, JSON.stringify(manifests));
  renameSync(draft, cached);
  return manifests;
}
