import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { templateChart } from '@belay/helm';
import { ensurePrograms } from '@belay/programs';
import { parseAllDocuments } from 'yaml';
import * as z from 'zod';

export const fromRoot = (path: string): string => fileURLToPath(new URL(`../../../../${path}`, import.meta.url));
export const read = (path: string): string => readFileSync(fromRoot(path), 'utf8');

const strings = z.record(z.string(), z.string());

const rulesSchema = z.object({
  groups: z.array(
    z.looseObject({
      rules: z.array(z.looseObject({ alert: z.string(), expr: z.string(), labels: strings, annotations: strings })),
    }),
  ),
});

const dashboardSchema = z.object({
  panels: z.array(
    z.object({
      title: z.string(),
      targets: z.array(z.object({ expr: z.string(), legendFormat: z.string().default('') })).default([]),
    }),
  ),
});

export type Alert = z.infer<typeof rulesSchema>['groups'][number]['rules'][number];

export function alertsOf(rules: unknown): Alert[] {
  return rulesSchema.parse(rules).groups.flatMap(({ rules }) => rules);
}

/** Every query of a dashboard, as Grafana would send it. */
export function queriesOf(dashboard: string): { title: string; expr: string; legend: string }[] {
  return dashboardSchema.parse(JSON.parse(dashboard)).panels.flatMap(({ title, targets }) =>
    targets.map(({ expr, legendFormat }) => ({
      title,
      expr: expr.replaceAll('$__rate_interval', '1m'),
      legend: legendFormat,
    })),
  );
}

export const ALL_ON = ['podMonitor', 'rules', 'dashboard'].map((part) => `monitoring.${part}.enabled=true`);

/** What the chart's monitoring templates render with these `--set` arguments, by kind. */
export async function renderMonitoring(...values: string[]): Promise<Record<string, unknown>> {
  const { helm } = await ensurePrograms(['helm']);
  const flags = ['image.repository=belay', ...values].map((value) => `--set=${value}`);
  const yaml = await templateChart({ chartDir: fromRoot('deploy/chart'), helm, namespace: 'belay-system' }, { flags });
  const objects = parseAllDocuments(yaml, { version: '1.1' })
    .filter((document) => String(document).includes('# Source: belay/templates/monitoring/'))
    .map((document) => z.looseObject({ kind: z.string() }).parse(document.toJS()));
  return Object.fromEntries(objects.map((object) => [object.kind, object]));
}
