import { once } from 'node:events';
import { connect, type AddressInfo, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import tls from 'node:tls';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import semver from 'semver';
import type { TestContext } from 'vitest';
import { startPlainServer } from './plain-server';

/**
 * Runs a nats-server that greets only after the TLS handshake. One older than 2.10.4 has no `handshake_first`, so it
 * gets a front that changes the order of those two steps and nothing else.
 */
export async function startTlsFirstServer(
  context: TestContext,
  { cert, key, ca }: { cert: string; key: string; ca: string },
  file: (text: string) => string,
  ...flags: string[]
): Promise<string> {
  const { stdout } = await execa((await ensurePrograms(['nats-server']))['nats-server'], ['--version']);
  const isNative = semver.gte(semver.coerce(stdout) ?? '0.0.0', '2.10.4');
  const fields = [`cert_file: "${file(cert)}"`, `key_file: "${file(key)}"`, 'timeout: 2'];
  const config = `tls { ${[...fields, ...(isNative ? ['handshake_first: true'] : [])].join(', ')} }`;
  const server = await startPlainServer(context, '--config', file(config), ...flags);
  if (isNative) return server;

  const [host, port] = server.split(':');
  const front = tls.createServer({ cert, key, handshakeTimeout: 2000 }, (client) => {
    client.on('error', () => {});
    const socket: Socket = connect(Number(port), host).on('error', () => client.destroy());
    socket.once('data', (greeting) => {
      client.write(greeting);
      const options = { socket, host, ca, allowPartialTrustChain: true };
      pipeline(client, tls.connect(options), client, () => {});
    });
  });
  front.on('tlsClientError', (_error, client) => client.destroy());
  await once(front.listen(0, '127.0.0.1'), 'listening');
  context.onTestFinished(() => void front.close());
  return `127.0.0.1:${(front.address() as AddressInfo).port}`;
}
