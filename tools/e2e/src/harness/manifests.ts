import { createHash, randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ensurePrograms } from '@belay/programs';
import { BELAY_NAMESPACE, privateHome, renderChart } from '@belay/sandbox';
import { CHART_DIR } from './bundles';

const CACHE = fileURLToPath(new URL('../../../../.cache/manifests', import.meta.url));

export type Rendered = Awaited<ReturnType<typeof renderChart>>;

/** Renders the chart once for all test files, and again whenever a file of it or the values differ. */
export async function manifestsOf(values: object = {}): Promise<Rendered> {
  const { helm4: helm } = await ensurePrograms(['helm4']);
  const chart = { chartDir: CHART_DIR, helm, home: privateHome(join(CACHE, 'home')), namespace: BELAY_NAMESPACE };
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
  writeFileSync(draft, JSON.stringify(manifests));
  renameSync(draft, cached);
  return manifests;
}
