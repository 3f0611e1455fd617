import { Client, Connection, ManualClock } from '@belay/k8s';
import { bundleOf } from '@belay/programs';
import { execa } from 'execa';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { APPS_DIR, eventually, runCli, useWorld } from '../harness';
import { connectionFixtures, listen, whoIs } from './connections';

const world = useWorld();
const { write, kubeconfig, own, tls } = connectionFixtures(world);

/** A plugin that prints the file `output`, and adds what it was told to the file `runs`. */
function plugin(output: string, fields = {}) {
  const runs = write('');
  const script = 'echo "$KUBERNETES_EXEC_INFO" >> "$RUNS"; cat - "$0"';
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1',
    interactiveMode: 'Never',
    command: '/bin/sh',
    args: ['-c', script, output],
    env: [
      { name: 'RUNS', value: runs },
      { name: 'PATH', value: process.env.PATH },
    ],
    ...fields,
  };
  return { user: { exec }, runs: () => readFileSync(runs, 'utf8').trim().split('\n') };
}

const credential = (status) =>
  JSON.stringify({ apiVersion: 'client.authentication.k8s.io/v1', kind: 'ExecCredential', status });

const valid = () => write(credential({ token: world.plane.access().token }));

/** A plugin that asks for a code, and prints its credential once the file `done` exists. */
function prompting() {
  const done = join(world.dir, `${basename(write(''))}-done`);
  const script = 'echo "Enter the code WXYZ" >&2; touch "$1.asked"; until [ -e "$1" ]; do sleep 0.05; done; cat "$0"';
  return {
    ...plugin('', { args: ['-c', script, valid(), done] }),
    asked: () => eventually(() => existsSync(`${done}.asked`)),
    signIn: () => writeFileSync(done, ''),
  };
}

test('an exec plugin runs once for many calls, and again when its token is refused', async () => {
  const output = write(credential({ token: 'expired' }));
  const { user, runs } = plugin(output);
  const client = own({ user });
  await expect(whoIs(client)).rejects.toMatchObject({ status: 401 });
  const before = runs().length;
  writeFileSync(output, credential({ token: world.plane.access().token }));
  expect(await Promise.all([1, 2, 3].map(() => whoIs(client)))).toEqual(['admin', 'admin', 'admin']);
  await whoIs(client);
  expect(runs()).toHaveLength(before + 1);
  expect(JSON.parse(runs()[0])).toMatchObject({ kind: 'ExecCredential', spec: { interactive: false } });
});

test('an exec plugin runs again when its token has expired', async () => {
  const output = write(credential({ token: world.plane.access().token, expirationTimestamp: '2020-01-01T00:00:00Z' }));
  const client = own(plugin(output));
  expect(await whoIs(client)).toBe('admin');
  writeFileSync(output, credential({ token: world.plane.access('other-admin').token }));
  expect(await whoIs(client)).toBe('other-admin');
});

test('an exec plugin that fails is named, and what it printed is not quoted', async () => {
  await expect(whoIs(own(plugin(write('hunter2'))))).rejects.toThrow(/sh printed no ExecCredential\.$/);
  await expect(whoIs(own(plugin(join(world.dir, 'missing'))))).rejects.toThrow(/sh failed: cat: /);
});

test.each([
  [{ command: 'belay-no-such-plugin', installHint: 'Run: brew install it' }, {}, /not found\. Run: brew install it$/],
  [{ interactiveMode: 'Always' }, { token: 'a' }, 'standard input is not a terminal'],
  [{ apiVersion: 'client.authentication.k8s.io/v1beta1' }, { token: 'a' }, 'of another apiVersion'],
  [{}, { token: 'a', clientCertificateData: 'a' }, 'only one of clientCertificateData and clientKeyData'],
  [{ args: ['-c', 'exit 3', 'hunter2'] }, {}, /sh failed with exit status 3\.$/],
])('a plugin with %j that prints %j is refused, as by kubectl', async (fields, status, message) => {
  const parts = plugin(write(credential(status)), fields);
  await expect(whoIs(own(parts))).rejects.toThrow(message);
  const asKubectl = world.run('kubectl', ['get', '--raw', '/api'], { kubeconfig: write(kubeconfig(parts)) });
  await expect(asKubectl).rejects.toThrow('getting credentials');
});

test('a plugin beside its kubeconfig is found, and is told what kubectl tells it', async () => {
  const script = write('#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$RUNS"; cat "$1"', 0o755);
  const { user, runs } = plugin('', { command: `./${basename(script)}`, args: [valid()], provideClusterInfo: true });
  const cluster = {
    server: `${world.plane.server}/`,
    'certificate-authority': basename(write(world.plane.access().ca)),
    'certificate-authority-data': undefined,
    'tls-server-name': 'kubernetes.default',
    'disable-compression': true,
    extensions: [
      { name: 'other', extension: { a: 1 } },
      { name: 'client.authentication.k8s.io/exec', extension: { audience: 'edge' } },
    ],
  };
  expect(await whoIs(own({ user, cluster }))).toBe('admin');
  await world.run('kubectl', ['get', '--raw', '/api'], { kubeconfig: write(kubeconfig({ user, cluster })) });
  const [ours, theirs] = runs().map((line) => JSON.parse(line));
  expect(ours).toEqual(theirs);
  expect(ours.spec.cluster.config).toEqual({ audience: 'edge' });
});

test('a plugin may give a certificate, and is not run for a user who has one', async () => {
  const answer = (request, response) => response.end(String(Boolean(request.socket.getPeerCertificate().subject)));
  const server = https.createServer({ ...tls(), requestCert: true, rejectUnauthorized: false }, answer);
  const cluster = { server: `https://${await listen(server)}` };
  const { user, runs } = plugin(write(credential({ clientCertificateData: tls().cert, clientKeyData: tls().key })));
  const inline = { 'client-certificate-data': btoa(tls().cert), 'client-key-data': btoa(tls().key) };
  for (const one of [user, { ...user, ...inline }]) {
    expect(await own({ cluster, user: one }).request({ method: 'GET', path: '/' })).toBe(true);
  }
  expect(runs()).toHaveLength(1);
});

test('another program gets the credential, and does not run the plugin again', async () => {
  const { user, runs } = plugin(valid());
  const client = own({ user });
  await whoIs(client);
  const path = write(await client.connection.toKubeconfig({ impersonate: 'tenant' }));
  const { stdout } = await world.run('kubectl', ['auth', 'whoami', '-o', 'json'], { kubeconfig: path });
  expect(JSON.parse(stdout).status.userInfo.username).toBe('tenant');
  expect(runs()).toHaveLength(1);
});

test.each([
  [true, 'admin'],
  [false, expect.stringContaining('did not answer within 15s')],
])('that a request outlasts its deadline while a person signs in is %s', async (attended, outcome) => {
  const { user, asked, signIn } = prompting();
  const connection = Connection.load({ kubeconfig: write(kubeconfig({ user })), attended });
  onTestFinished(() => connection.close());
  const clock = new ManualClock();
  const call = whoIs(new Client(connection, { fieldManager: 'test', clock, timeout: 15_000 })).catch(String);
  await asked();
  await clock.advance(600_000);
  signIn();
  expect(await call).toEqual(outcome);
});

test("the CLI shows a plugin's prompt while it waits", async () => {
  const { user, signIn } = prompting();
  const run = runCli(['status'], { env: { KUBECONFIG: write(kubeconfig({ user })) } });
  onTestFinished(signIn);
  let shown = '';
  run.stderr.on('data', (chunk) => (shown += chunk));
  await eventually(() => expect(shown).toContain('Enter the code WXYZ'));
  signIn();
  expect(await run).toMatchObject({ exitCode: 0 });
});

test.each([
  ['IfAvailable', 'true typed'],
  ['Never', 'false'],
])('in a terminal, a plugin with the interactiveMode %s sees: %s', async (interactiveMode, expected) => {
  const script = 'read -r line; echo "$KUBERNETES_EXEC_INFO" > "$RUNS"; echo "$line" >> "$RUNS"; cat "$0"';
  const { user, runs } = plugin('', { interactiveMode, args: ['-c', script, valid()] });
  const command = `'${process.execPath}' '${bundleOf(APPS_DIR, 'cli')}' status`;
  const args =
    process.platform === 'darwin' ? ['-q', '/dev/null', 'sh', '-c', command] : ['-qec', command, '/dev/null'];
  const env = { PATH: process.env.PATH, KUBECONFIG: write(kubeconfig({ user })) };
  await execa('script', args, { env, extendEnv: false, input: 'typed\n' });
  const [info, ...typed] = runs();
  expect([JSON.parse(info).spec.interactive, ...typed].join(' ')).toBe(expected);
});
