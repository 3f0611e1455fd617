import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The text of each file of `deploy/chart`, by its path there. `tools/build/bundle.mjs` defines it. */
declare const EMBEDDED_CHART: Record<string, string> | undefined;

/** Writes Belay's own chart into `dir`, and returns the chart's folder. */
export function writeChart(dir: string): string {
  const chart = join(dir, 'belay');
  if (typeof EMBEDDED_CHART === 'undefined') {
    // Not bundled, as under vitest: this file is in the checkout.
    cpSync(fileURLToPath(new URL('../../../deploy/chart', import.meta.url)), chart, { recursive: true });
    return chart;
  }
  for (const [path, text] of Object.entries(EMBEDDED_CHART)) {
    mkdirSync(dirname(join(chart, path)), { recursive: true });
    writeFileSync(join(chart, path), text);
  }
  return chart;
}
