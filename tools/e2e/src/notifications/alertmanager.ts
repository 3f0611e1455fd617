import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensurePrograms } from '@belay/programs';
import { Child, LOOPBACK, onFreePort } from '@belay/sandbox';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';

export interface Alertmanager {
  url: string;
  /** The alerts that fire. */
  alerts(): Promise<unknown>;
}

/** A real Alertmanager with no peers, which passes each change on to `webhook`. It lasts until the end of the test. */
export async function startAlertmanager(parent: string, webhook: string): Promise<Alertmanager> {
  const { alertmanager: command } = await ensurePrograms(['alertmanager']);
  const dir = mkdtempSync(join(parent, 'alertmanager-'));
  const config = {
    route: { receiver: 'test', group_by: ['...'], group_wait: '0s', group_interval: '1s' },
    receivers: [{ name: 'test', webhook_configs: [{ url: webhook, send_resolved: true }] }],
  };
  writeFileSync(join(dir, 'config.yaml'), stringify(config));
  // Debian's build needs these two files. A webhook uses neither.
  const templates = join(dir, 'usr/share/prometheus/alertmanager');
  mkdirSync(templates, { recursive: true });
  for (const name of ['default.tmpl', 'email.tmpl']) writeFileSync(join(templates, name), '');
  return onFreePort(async (port) => {
    const url = `http://${LOOPBACK}:${port}`;
    const args = [
      `--config.file=${dir}/config.yaml`,
      `--storage.path=${dir}/data`,
      `--web.listen-address=${LOOPBACK}:${port}`,
      `--web.external-url=${url}`,
      '--cluster.listen-address=',
    ];
    const child = new Child({ name: 'alertmanager', command, args, cwd: dir, logFile: join(dir, `${port}.log`) });
    onTestFinished(() => child.kill());
    await child.waitUntil(() => child.output().includes('Listening on'));
    return { url, alerts: async () => (await fetch(`${url}/api/v2/alerts`)).json() };
  });
}
