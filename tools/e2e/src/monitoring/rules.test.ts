import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { alertsOf, ALL_ON, fromRoot, read, renderMonitoring } from './shipped';

const rules = parse(read('deploy/monitoring/alerts.yaml'));
const alerts = alertsOf(rules);

test('promtool accepts the rules, and their tests pass', async () => {
  const { promtool } = await ensurePrograms(['promtool']);
  const cwd = fromRoot('deploy/monitoring');
  await execa(promtool, ['check', 'rules', '--lint-fatal', 'alerts.yaml'], { cwd });
  expect((await execa(promtool, ['test', 'rules', 'alerts.test.yaml'], { cwd })).stdout).toContain('SUCCESS');
});

test('those tests show each alert firing, and not firing', () => {
  const cases = parse(read('deploy/monitoring/alerts.test.yaml')).tests.flatMap((each) => each.alert_rule_test);
  const shown = new Set(cases.map(({ alertname, exp_alerts }) => `${alertname} ${exp_alerts.length > 0}`));
  expect(shown).toEqual(new Set(alerts.flatMap(({ alert }) => [`${alert} true`, `${alert} false`])));
});

test('each alert points to its own entry in the runbook, and each entry has an alert', () => {
  const entries = read('docs/runbook.md').match(/(?<=^### ).*/gm);
  expect(alerts.map(({ alert, annotations }) => [alert, annotations.runbook_url])).toEqual(
    entries.map((heading) => [heading, `docs/runbook.md#${heading.toLowerCase()}`]),
  );
});

test('the chart adds nothing for monitoring unless it is asked to', async () => {
  expect(await renderMonitoring()).toEqual({});
});

test('the chart ships the rules and the dashboard as they are in deploy/monitoring', async () => {
  const { PrometheusRule, ConfigMap } = await renderMonitoring(...ALL_ON);
  expect(PrometheusRule.spec).toEqual(rules);
  expect(ConfigMap.data).toEqual({ 'belay.json': read('deploy/monitoring/dashboard.json') });
  expect(ConfigMap.metadata.labels.grafana_dashboard).toBe('1');
});

test("the chart sets the runbook's address, adds labels, and leaves alerts out", async () => {
  const { PrometheusRule, PodMonitor } = await renderMonitoring(
    ...ALL_ON,
    'monitoring.podMonitor.labels.release=metrics,monitoring.podMonitor.interval=1m',
    'monitoring.rules.labels.release=alerts,monitoring.rules.alertLabels.team=platform',
    'monitoring.rules.runbookUrl=https://wiki.example.com/belay,monitoring.rules.disabled={BelayReleaseOrphaned}',
  );
  expect([PodMonitor, PrometheusRule].map(({ metadata }) => metadata.labels.release)).toEqual(['metrics', 'alerts']);
  expect(PodMonitor.spec.podMetricsEndpoints[0].interval).toBe('1m');
  expect(alertsOf(PrometheusRule.spec)).toEqual(
    alerts
      .filter(({ alert }) => alert !== 'BelayReleaseOrphaned')
      .map((rule) => ({
        ...rule,
        labels: { ...rule.labels, team: 'platform' },
        annotations: { ...rule.annotations, runbook_url: `https://wiki.example.com/belay#${rule.alert.toLowerCase()}` },
      })),
  );
});

test('leaving out an alert that does not exist is refused', async () => {
  const rendering = renderMonitoring(...ALL_ON, 'monitoring.rules.disabled={BelayOrphan}');
  await expect(rendering).rejects.toThrow("names BelayOrphan, which is no alert of Belay's");
});

test('with no ownership manager, nobody is expected to report on the releases', async () => {
  const off = ['ownership', 'deployer', 'finalizer', 'plunger'].map((app) => `apps.${app}.enabled=false`);
  const { PrometheusRule } = await renderMonitoring(
    ...ALL_ON,
    ...off,
    'helmAccount.create=false,settings.flux=observe',
  );
  expect(alertsOf(PrometheusRule.spec)).toEqual(alerts.filter(({ alert }) => alert !== 'BelayFleetUnwatched'));
});
