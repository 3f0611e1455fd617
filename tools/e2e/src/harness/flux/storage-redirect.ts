import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { LOOPBACK, type ControlPlane } from '@belay/sandbox';

/**
 * Flux can keep a release's storage in another namespace than its objects; Helm's CLI cannot. This relay stands
 * before the API server for one helm run, and sends the requests for Helm's Secrets to that other namespace.
 */
export async function startStorageRedirect(
  tls: ControlPlane['tls'],
  upstream: { server: string; ca: string },
  { from, to }: { from: string; to: string },
): Promise<{ server: string; ca: string; stop(): void }> {
  const secrets = `/api/v1/namespaces/${from}/secrets`;
  const cert = readFileSync(tls.certFile, 'utf8');
  const listener = https.createServer({ cert, key: readFileSync(tls.keyFile) }, (incoming, response) => {
    const forward = (content: Buffer): void => {
      const { method, url = '/', headers: all } = incoming;
      const { host: _host, ...headers } = all;
      const isStorage =
        url.startsWith(secrets) &&
        (/sh\.helm\.release|owner%3Dhelm/.test(url) || content.includes('helm.sh/release.v1'));
      const path = isStorage ? url.replace(secrets, `/api/v1/namespaces/${to}/secrets`) : url;
      const request = https.request(
        upstream.server,
        { method, path, headers, ca: upstream.ca, agent: false },
        (reply) =>
          reply.on('error', () => response.destroy()).pipe(response.writeHead(reply.statusCode ?? 502, reply.headers)),
      );
      request.on('error', () => response.destroy()).end(content);
      response.on('close', () => request.destroy());
    };
    buffer(incoming).then(forward, () => response.destroy());
  });
  await once(listener.listen(0, LOOPBACK), 'listening');
  return {
    server: `https://${LOOPBACK}:${(listener.address() as AddressInfo).port}`,
    ca: cert,
    stop: () => listener.close().closeAllConnections(),
  };
}
