/** A query, and the legend of its series. */
type PanelQuery = [expr: string, legend: string];

interface Panel {
  title: string;
  description: string;
  queries: PanelQuery[];
  unit: string;
  /** A number that turns red from this value on, in place of a graph. */
  alarmAt?: number;
}

const DATASOURCE = { type: 'prometheus', uid: '${datasource}' };
const GRID_WIDTH = 24;
const APPS = '{job=~"belay-.+"}';

const rate = (counter: string, by: string): string => `sum by (${by}) (rate(${counter}[$__rate_interval]))`;
const p95 = (histogram: string, by: string): string =>
  `histogram_quantile(0.95, ${rate(`${histogram}_bucket`, `${by}, le`)})`;
/** Every replica reports every release, so the replicas are aggregated before the kinds are added up. */
const total = (gauge: string): string => `sum(max by (kind) (${gauge}))`;

const graph = (title: string, description: string, unit: string, ...queries: PanelQuery[]): Panel => ({
  title,
  description,
  unit,
  queries,
});

function alarm(title: string, description: string, expr: string, alarmAt = 1, unit = 'short'): Panel {
  return { ...graph(title, description, unit, [expr, '']), alarmAt };
}

const ROWS: Record<string, Panel[]> = {
  'The five failures': [
    alarm('Stuck', 'Helm releases that are overdue for a repair.', total('belay_stuck_releases')),
    alarm('Orphaned', 'Helm releases that a deletion left behind.', total('belay_orphans')),
    alarm(
      'Oldest deletion',
      'How long the oldest terminating object has waited.',
      'max(belay_deletion_oldest_age_seconds)',
      1800,
      's',
    ),
    alarm('Fought over', 'Objects that claim a Helm release which another drives.', total('belay_conflicts')),
    alarm(
      'Upgraded again and again',
      'Helm releases with four or more revisions from the last hour.',
      total('belay_churning_releases'),
    ),
    alarm('Finalizer missing', "HelmReleases that have lost Flux's finalizer.", 'max(belay_unprotected_helmreleases)'),
  ],
  Workloads: [
    graph('Health', 'Releases, by the condition Healthy.', 'short', [
      'max by (healthy) (belay_releases_by_health)',
      '{{healthy}}',
    ]),
    graph('Problems', 'Which release has which problem. A line with no name counts those past the limit.', 'short', [
      'max by (problem, namespace, name) (belay_release_problems) > 0',
      '{{problem}} {{namespace}}/{{name}}',
    ]),
  ],
  Releases: [
    graph('By state', 'Releases and HelmReleases.', 'short', [
      'max by (kind, state) (belay_releases) > 0',
      '{{kind}} {{state}}',
    ]),
    graph(
      'Not deployed, or drifted',
      'Releases, by the reason of Ready.',
      'short',
      ['max by (reason) (belay_releases_by_reason{reason!="Deployed"}) > 0', '{{reason}}'],
      ['max(belay_drifted_releases)', 'drifted'],
    ),
    graph('Events', 'What Belay did or found.', 'ops', [rate('belay_events_total', 'type'), '{{type}}']),
    graph('Repairs', "Of Helm's storage, in the last hour.", 'short', [
      'sum by (kind, repair) (increase(belay_repairs_total[1h]))',
      '{{kind}} {{repair}}',
    ]),
  ],
  Helm: [
    graph('Runs', 'Finished helm processes.', 'ops', [
      rate('belay_helm_duration_seconds_count', 'command, result'),
      '{{command}} {{result}}',
    ]),
    graph(
      'Duration',
      'The 95th percentile of finished runs, and the oldest operation that still runs.',
      's',
      [p95('belay_helm_duration_seconds', 'command'), '{{command}}'],
      ['max(belay_operation_oldest_age_seconds)', 'oldest running'],
    ),
    graph(
      'Slots',
      'Add replicas when operations wait.',
      'short',
      ['sum by (job) (belay_helm_slots)', '{{job}} total'],
      ['sum by (job) (belay_helm_slots_in_use)', '{{job}} in use'],
      ['sum by (job) (belay_helm_slots_waiting)', '{{job}} waiting'],
    ),
  ],
  Queues: [
    graph('Depth', 'Keys that are due and wait for a worker.', 'short', [
      'sum by (job, queue) (belay_queue_depth)',
      '{{job}} {{queue}}',
    ]),
    graph('Age', 'How long the oldest key has waited. Add replicas when this stays up.', 's', [
      'max by (job, queue) (belay_queue_oldest_age_seconds)',
      '{{job}} {{queue}}',
    ]),
    graph('Reconciles', 'Finished reconciles, by result.', 'ops', [
      rate('belay_reconcile_total', 'job, result'),
      '{{job}} {{result}}',
    ]),
    graph('Reconcile duration', 'The 95th percentile.', 's', [
      p95('belay_reconcile_duration_seconds', 'job'),
      '{{job}}',
    ]),
  ],
  'The guard': [
    graph(
      'Reviews',
      'Admission responses by outcome, and requests that got none.',
      'ops',
      [rate('belay_guard_reviews_total', 'outcome'), '{{outcome}}'],
      [rate('belay_guard_refusals_total', 'code'), 'refused with {{code}}'],
    ),
    graph('Review duration', 'The 95th percentile. The API server waits ten seconds.', 's', [
      p95('belay_guard_review_duration_seconds', 'job'),
      '{{job}}',
    ]),
    graph('Certificate', 'The time that it has left.', 's', [
      'min(belay_guard_certificate_expiry_timestamp_seconds > 0) - time()',
      'left',
    ]),
  ],
  Replicas: [
    graph(
      'Ready',
      'Ready replicas, and Leases lost in the last hour.',
      'short',
      ['sum by (job) (belay_ready)', '{{job}}'],
      ['sum(increase(belay_lease_lapses_total[1h]))', 'lost Leases'],
    ),
    graph(
      'NATS',
      'Replicas that should be connected and are not, and events on their way.',
      'short',
      ['sum(belay_nats_configured - belay_nats_connected)', 'disconnected'],
      ['sum(belay_events_pending)', 'in the outbox'],
      ['sum(increase(belay_events_dropped_total[1h]))', 'dropped in the last hour'],
    ),
    graph('CPU', 'Cores, without helm. A replica can use about one.', 'short', [
      rate(`process_cpu_seconds_total${APPS}`, 'job, instance'),
      '{{job}} {{instance}}',
    ]),
    graph('Memory', 'Resident, without helm.', 'bytes', [
      `process_resident_memory_bytes${APPS}`,
      '{{job}} {{instance}}',
    ]),
  ],
};

/** Grafana's JSON model of the dashboard. */
export function dashboard(): object {
  let y = 0;
  const panels = Object.entries(ROWS).flatMap(([title, row]) => {
    const heading = { type: 'row', title, collapsed: false, gridPos: { x: 0, y, w: GRID_WIDTH, h: 1 } };
    const w = GRID_WIDTH / row.length;
    const h = row.every(({ alarmAt }) => alarmAt !== undefined) ? 4 : 8;
    const placed = row.map((panel, at) => ({ ...toGrafana(panel), gridPos: { x: at * w, y: y + 1, w, h } }));
    y += 1 + h;
    return [heading, ...placed];
  });
  return {
    uid: 'belay',
    title: 'Belay',
    description: 'Written by `npm run generate` from tools/generate/src/dashboard.ts.',
    tags: ['belay', 'helm'],
    schemaVersion: 39,
    graphTooltip: 1,
    refresh: '1m',
    time: { from: 'now-6h', to: 'now' },
    templating: { list: [{ name: 'datasource', label: 'Data source', type: 'datasource', query: 'prometheus' }] },
    panels: panels.map((panel, at) => ({ id: at + 1, ...panel })),
  };
}

function toGrafana({ title, description, queries, unit, alarmAt }: Panel): object {
  const isStat = alarmAt !== undefined;
  const targets = queries.map(([expr, legendFormat], at) => ({
    refId: String.fromCharCode('A'.charCodeAt(0) + at),
    datasource: DATASOURCE,
    expr,
    // A number must be today's: over a range, Grafana would go on showing the last one that it found.
    ...(isStat ? { instant: true } : { legendFormat }),
  }));
  const steps = [
    { color: 'green', value: null },
    { color: 'red', value: alarmAt },
  ];
  const defaults = isStat ? { unit, thresholds: { mode: 'absolute', steps } } : { unit, min: 0 };
  const type = isStat ? 'stat' : 'timeseries';
  return { type, title, description, datasource: DATASOURCE, targets, fieldConfig: { defaults, overrides: [] } };
}
