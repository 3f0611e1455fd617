import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { readValues } from '@belay/values';
import { compare } from 'semver';
import { parse } from 'yaml';
import * as z from 'zod';
import type { PackagedChart } from '../harness/charts';
import type { TestCluster } from '../harness/cluster';
import type { Scenario, Step } from './scenario';

const metadataSchema = z.object({ name: z.string(), version: z.string() });

/**
 * A scenario for each chart in a folder, the smallest first: an install, an upgrade to each later version, and an
 * uninstall. `NAME.values.yaml` in the folder has the values of the chart of that name.
 */
export async function scenariosIn(
  folder: string,
  cluster: Pick<TestCluster, 'helm4'>,
  scratch: string,
): Promise<Scenario[]> {
  const versions = new Map<string, PackagedChart[]>();
  for (const entry of readdirSync(folder)) {
    const path = join(folder, entry);
    const isUnpacked = statSync(path).isDirectory() && existsSync(join(path, 'Chart.yaml'));
    if (!isUnpacked && !entry.endsWith('.tgz')) continue;
    const { name, version } = metadataSchema.parse(parse(await cluster.helm4('show', 'chart', path)));
    const known = versions.get(name) ?? [];
    if (known.some((chart) => chart.version === version)) continue;
    if (isUnpacked) await cluster.helm4('package', path, `--destination=${scratch}`);
    const archive = readFileSync(isUnpacked ? join(scratch, `${name}-${version}.tgz`) : path);
    versions.set(name, [...known, { name, version, archive }]);
  }

  const sizeOf = (charts: PackagedChart[]): number => charts.reduce((sum, { archive }) => sum + archive.length, 0);
  return [...versions]
    .sort(([, a], [, b]) => sizeOf(a) - sizeOf(b))
    .map(([name, charts]) => {
      const file = join(folder, `${name}.values.yaml`);
      const values = existsSync(file) ? readValues(readFileSync(file)) : {};
      const deploys = charts
        .sort((a, b) => compare(a.version, b.version))
        .map((chart, index): Step => ({ do: index === 0 ? 'install' : 'upgrade', chart, values }));
      return { release: name, steps: [...deploys, { do: 'uninstall' }] };
    });
}
