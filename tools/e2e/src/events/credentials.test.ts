import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readSettings } from '@belay/controller';
import { EventBus, readTimeline } from '@belay/events';
import { pino } from 'pino';
import { afterAll, describe, expect, test, type TestContext } from 'vitest';
import { issueChain } from '../guard/issuer';
import { eventually, runCli } from '../harness';
import { newOperator } from './operator';
import { startPlainServer } from './plain-server';
import { startTlsFirstServer } from './tls-first';

const dir = mkdtempSync(join(tmpdir(), 'belay-credentials-'));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

function file(text: string) {
  const path = join(mkdtempSync(join(dir, 'file-')), 'file');
  writeFileSync(path, text);
  return path;
}

const withJetStream = () => ['--jetstream', '--store_dir', mkdtempSync(join(dir, 'store-'))];

/** A bus with these variables, as an app would open it. */
function open({ onTestFinished }: TestContext, server: string, env: Record<string, string>) {
  const { natsUrl: url, natsCredentials: credentials } = readSettings({ BELAY_NATS_URL: server, ...env });
  let output = '';
  const bus = new EventBus({ url, credentials, source: '/test', log: pino({}, { write: (line) => (output += line) }) });
  onTestFinished(() => bus.close());
  return {
    async storesAndReads() {
      const object = { kind: 'Release', namespace: 'shop', name: 'web', uid: 'u1' };
      bus.publish({ type: 'release.deployed', object, reason: 'Installed', message: 'It is installed.' });
      await eventually(() => expect(bus.counts.published).toBe(1));
      const read = [];
      for await (const event of readTimeline({ url, credentials, filter: {} })) read.push(event);
      expect(read).toMatchObject([{ object }]);
    },
    output: () => output,
    connects: () => eventually(() => expect(bus.connected, output).toBe(true)),
    async isRefused(cause: RegExp) {
      await eventually(() => expect(output).toMatch(cause));
      expect(bus.connected).toBe(false);
    },
  };
}

describe.concurrent('logging in to NATS', () => {
  test.for([
    { flags: ['--user', 'me', '--pass', 'hunter2,@%'], env: { BELAY_NATS_USER: 'me' }, secret: 'BELAY_NATS_PASSWORD' },
    { flags: ['--auth', 'hunter2,@%'], env: {}, secret: 'BELAY_NATS_TOKEN' },
  ])('$secret needs no encoding, and is never logged', async ({ flags, env, secret }, context) => {
    const server = await startPlainServer(context, ...flags);
    const right = open(context, server, { ...env, [secret]: 'hunter2,@%' });
    const wrong = open(context, server, { ...env, [secret]: 'hunter2' });
    await right.connects();
    await wrong.isRefused(/Authorization Violation/);
    expect(right.output() + wrong.output()).not.toContain('hunter2');
  });

  test('a .creds file is read for each attempt, so a fixed one needs no restart', async (context) => {
    const { config, creds } = newOperator();
    const server = await startPlainServer(context, '--config', file(config));
    const path = file('hunter2');
    const client = open(context, server, { BELAY_NATS_CREDS_FILE: path });
    await client.isRefused(/BELAY_NATS_CREDS_FILE must name a .creds file/);
    writeFileSync(path, newOperator().creds);
    await client.isRefused(/Authorization Violation/);
    writeFileSync(path, creds);
    await client.connects();
    expect(client.output()).not.toMatch(/hunter2|SU[A-Z2-7]{56}/);
  });

  test('with a private authority and a client certificate, events are stored and read back', async (context) => {
    const [ours, theirs] = [await issueChain('127.0.0.1'), await issueChain('127.0.0.1')];
    const server = await startPlainServer(
      context,
      ...['--tlsverify', '--tlscert', file(theirs.cert), '--tlskey', file(theirs.key), '--tlscacert', file(ours.ca)],
      ...withJetStream(),
    );
    const trust = { BELAY_NATS_CA_FILE: file(theirs.ca) };
    const identity = { BELAY_NATS_CERT_FILE: file(ours.cert), BELAY_NATS_KEY_FILE: file(ours.key) };

    await open(context, server, { ...trust, ...identity }).storesAndReads();
    await open(context, server, identity).isRefused(/unable to verify/);
    await open(context, server, trust).isRefused(/NATS is unreachable/);
    const mismatched = { ...trust, ...identity, BELAY_NATS_KEY_FILE: file(theirs.key) };
    await open(context, server, mismatched).isRefused(/must name a certificate and its key/);
  });

  test('a server that starts with TLS is recognized, and an intermediate authority is trusted', async (context) => {
    const chain = await issueChain('127.0.0.1', { intermediate: true });
    const server = await startTlsFirstServer(context, chain, file, ...withJetStream());
    await Promise.all([
      open(context, server, { BELAY_NATS_CA_FILE: file(chain.ca) }).storesAndReads(),
      open(context, server, {}).isRefused(/unable to verify/),
    ]);
  });

  test('a user with only the documented permissions stores events and reads them back', async (context) => {
    const permissions = { publish: ['belay.v1.>', '$JS.>'], subscribe: ['belay.v1.>', '_INBOX.>'] };
    const config = `authorization { users: [{ user: me, password: hunter2, permissions: ${JSON.stringify(permissions)} }] }`;
    const server = await startPlainServer(context, '--config', file(config), ...withJetStream());
    await open(context, server, { BELAY_NATS_USER: 'me', BELAY_NATS_PASSWORD: 'hunter2' }).storesAndReads();
  });

  test('the CLI logs in with the same variables', async (context) => {
    const server = await startPlainServer(context, '--auth', 'hunter2', ...withJetStream());
    await open(context, server, { BELAY_NATS_TOKEN: 'hunter2' }).storesAndReads();
    // The stream answers, so the cluster, for which the NATS server's address stands in, is never asked.
    const kubeconfig = {
      ...{ apiVersion: 'v1', kind: 'Config', 'current-context': 'none', users: [{ name: 'none', user: {} }] },
      clusters: [{ name: 'none', cluster: { server: `https://${server}` } }],
      contexts: [{ name: 'none', context: { cluster: 'none', user: 'none' } }],
    };
    const events = (env) =>
      runCli(['events', '-A', '--nats-url', server], { env: { KUBECONFIG: file(JSON.stringify(kubeconfig)), ...env } });
    expect(await events({ BELAY_NATS_TOKEN: 'hunter2' })).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining('It is installed.'),
    });
    expect(await events({ BELAY_NATS_USER: 'me' })).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('must be set together'),
    });
  });

  test('naming an authority requires TLS, and a file that is wrong is named by its variable', async (context) => {
    const server = await startPlainServer(context);
    const withAuthority = (path: string) => open(context, server, { BELAY_NATS_CA_FILE: path });
    await withAuthority(file((await issueChain('127.0.0.1')).ca)).isRefused(/does not offer TLS/);
    await withAuthority(file('')).isRefused(/BELAY_NATS_CA_FILE must name a PEM file/);
    const missing = withAuthority(join(dir, 'hunter2'));
    await missing.isRefused(/cannot read the file that BELAY_NATS_CA_FILE names \(ENOENT\)/);
    expect(missing.output()).not.toContain('hunter2');
  });
});
