import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { APP_NAMES, MetadataPolicies, Releases } from '@belay/api';
import { readHistory } from '@belay/helm';
import { Client, ConfigMaps, Connection, Leases, Secrets } from '@belay/k8s';
import { OUTCOME_ANNOTATION } from '@belay/sandbox';
import { execa } from 'execa';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { eventually, runCli, testChart, untilPrinted } from '../harness';

let dir;
beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), "belay dev's "));
  return () => rmSync(dir, { recursive: true, force: true, maxRetries: 10 });
});

function spawnDev(settings = {}, ...flags) {
  // These say where the programs are cached.
  const { HOME, XDG_CACHE_HOME, BELAY_CACHE_DIR } = process.env;
  const run = runCli(['dev', '--dir', dir, ...flags], { env: { HOME, XDG_CACHE_HOME, BELAY_CACHE_DIR, ...settings } });
  onTestFinished(() => void run.kill('SIGKILL'));
  return { run };
}

async function startDev(settings, ...flags) {
  const { run } = spawnDev(settings, ...flags);
  await untilPrinted(run, 'ready');
  const client = new Client(Connection.load({ kubeconfig: join(dir, 'kubeconfig') }), { fieldManager: 'test' });
  onTestFinished(() => client.connection.close());
  return { run, client };
}

async function livingProcesses() {
  const { stdout } = await execa('ps', ['-A', '-ww', '-o', 'pid=', '-o', 'ppid=', '-o', 'stat=', '-o', 'args=']);
  const rows = stdout.split('\n').map((line) => line.trim().split(/\s+/));
  return rows
    .filter(([, , state]) => !state.startsWith('Z'))
    .map(([pid, parent, , ...args]) => ({ pid: Number(pid), parent: Number(parent), command: args.join(' ') }));
}

async function descendantsOf(pid) {
  const all = await livingProcesses();
  const below = (parent) => all.filter((row) => row.parent === parent).flatMap((row) => [row, ...below(row.pid)]);
  return below(pid);
}

const untilGone = (processes) =>
  eventually(async () =>
    expect((await livingProcesses()).filter((row) => processes.some(({ pid }) => pid === row.pid))).toEqual([]),
  );

async function createRelease(client, name, chartOptions, spec) {
  const metadata = { namespace: 'default', name };
  const binaryData = { 'chart.tgz': (await testChart(chartOptions)).archive.toString('base64') };
  await client.create(ConfigMaps, { metadata: { ...metadata, name: `${name}-chart` }, binaryData });
  await client.create(Releases, {
    metadata,
    spec: { serviceAccountName: 'belay', chart: { configMapRef: { name: `${name}-chart` } }, ...spec },
  });
  return async () => (await client.get(Releases, metadata)).status;
}

const JOB = `apiVersion: batch/v1
kind: Job
metadata: { name: work, annotations: { helm.sh/hook: pre-install } }
spec: { template: { spec: { restartPolicy: Never, containers: [{ name: work, image: work }] } } }`;

const HELD_HOOK = `apiVersion: batch/v1
kind: Job
metadata: { name: held, annotations: { helm.sh/hook: pre-install, ${OUTCOME_ANNOTATION}: hold } }
spec: { template: { spec: { restartPolicy: Never, containers: [{ name: hook, image: hook }] } } }`;

test('belay dev deploys a Release in default and to a further cluster, and Ctrl-C in the middle of an install leaves nothing', async () => {
  const { run, client } = await startDev({}, '--clusters', '1');
  const web = await createRelease(client, 'web');
  await eventually(async () =>
    expect((await web()).conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' })),
  );
  const secrets = await client.list(Secrets, { namespace: 'default', labelSelector: 'env=dev,ring=canary' });
  expect(secrets.map(({ metadata }) => metadata.name)).toEqual(['cluster-1']);
  const toMember = { serviceAccountName: undefined, kubeConfig: { secretRef: { name: 'cluster-1' } } };
  const far = await createRelease(client, 'far', { files: { 'templates/job.yaml': JOB } }, toMember);
  await eventually(async () =>
    expect((await far()).conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' })),
  );
  expect(await readHistory(client, { namespace: 'default', name: 'far' })).toEqual([]);
  const readSecrets = { verb: 'get', group: '', resource: 'secrets', namespace: 'default' };
  expect(await client.allows('system:serviceaccount:default:default', readSecrets)).toBe(false);
  await client.create(MetadataPolicies, {
    metadata: { name: 'maps' },
    spec: { resources: [{ resource: 'configmaps' }] },
  });
  const guard = 'system:serviceaccount:belay-system:belay-metadata-guard';
  await eventually(() => client.allows(guard, { verb: 'watch', group: '', resource: 'configmaps' }));
  const doctor = await runCli(['doctor', '-A'], { env: { KUBECONFIG: join(dir, 'kubeconfig') } });
  expect(doctor.exitCode).toBe(0);
  const { password } = (await client.get(Secrets, { namespace: 'belay-system', name: 'belay-nats' })).data;
  const slow = await createRelease(client, 'slow', { files: { 'templates/hook.yaml': HELD_HOOK } });
  await eventually(async () => expect((await slow()).revision).toBe(1));
  const processes = await descendantsOf(run.pid);
  expect(processes.map(({ command }) => command).join('\n')).toContain('run deployer');
  expect(processes.filter(({ command }) => command.includes('--etcd-servers'))).toHaveLength(2);
  expect(await readHistory(client, { namespace: 'default', name: 'slow' })).toMatchObject([
    { status: 'pending-install' },
  ]);

  run.kill('SIGINT');

  const { exitCode, stdout, stderr } = await run;
  expect(exitCode).toBe(0);
  expect(stdout + stderr).not.toContain(atob(password));
  expect(stdout).toMatch(/NATS: nats:\/\/127\.0\.0\.1:\d+\nBelay is ready.*no nodes.*bound to admin/s);
  expect(stdout).toMatch(/cluster-1 {2}env=dev,ring=canary,region=east {2}--kubeconfig /);
  await untilGone(processes);
});

test('belay dev passes settings on, restarts an app, holds its directory, and works there again once killed', async () => {
  writeFileSync(join(dir, 'notes'), 'mine');
  const { run, client } = await startDev({ BELAY_NAMESPACE: 'platform', BELAY_LOG_LEVEL: 'silent' });
  const deployers = async () =>
    (await client.list(Leases, { namespace: 'platform' })).filter(({ metadata }) =>
      metadata.name.startsWith('deployer'),
    );
  const [first] = await eventually(async () => (await deployers()).length > 0 && deployers());

  process.kill(
    (await descendantsOf(run.pid)).find(({ command }) => command.endsWith('launch.mjs run deployer')).pid,
    'SIGKILL',
  );
  await eventually(async () => (await deployers()).some(({ metadata }) => metadata.name !== first.metadata.name));

  expect(await spawnDev().run).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('in use by another') });

  const processes = await descendantsOf(run.pid);
  run.kill('SIGKILL');
  expect((await run).stderr).toContain('The deployer app was ended by SIGKILL, and is started again');
  await untilGone(processes);

  const again = await startDev();
  expect(await again.client.list(Leases, { namespace: 'platform' })).toEqual([]);
  expect(readFileSync(join(dir, 'notes'), 'utf8')).toBe('mine');

  // The same cluster serves `belay run`.
  const app = runCli(['run', 'deployer', '--kubeconfig', join(dir, 'kubeconfig')], { env: { BELAY_HELM: '/bin/sh' } });
  onTestFinished(() => void app.kill('SIGKILL'));
  await untilPrinted(app, 'listening');
  app.kill('SIGTERM');
  expect(await app).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('listening') });
});

test('Ctrl-C during the start leaves nothing, and never says ready', async () => {
  const { run } = spawnDev();
  const processes = await eventually(async () => {
    const found = await descendantsOf(run.pid);
    return found.some(({ command }) => command.includes('--etcd-servers')) && found;
  });

  run.kill('SIGINT');

  expect(await run).toMatchObject({ exitCode: 0, stdout: expect.not.stringContaining('ready') });
  await untilGone(processes);
});

test.each([
  [['deploy'], {}, 2, "unknown command 'deploy'"],
  [['run', '../cli'], {}, 2, `${APP_NAMES.join(', ')}, all`],
  [['dev', '--dir', ''], {}, 2, 'must not be empty'],
  [['dev', '--dir', '/dev/null'], { BELAY_LEASE: 'soon' }, 2, 'BELAY_LEASE must be a duration'],
  [['dev', '--dir', '/dev/null', '--clusters', '11'], {}, 2, 'a whole number from 0 to 10'],
  [['dev', '--dir', '/dev/null', '--clusters', '1.5'], {}, 2, 'a whole number from 0 to 10'],
  [['dev', '--dir', '/dev/null'], {}, 1, 'Cannot use /dev/null'],
])('belay %j with %j exits %i, with no stack trace', async (args, env, status, message) => {
  const { exitCode, stderr } = await runCli(args, { env });
  expect([exitCode, stderr]).toEqual([status, expect.stringContaining(message)]);
  expect(stderr).not.toMatch(/^\s+at /m);
});
