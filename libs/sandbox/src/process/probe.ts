import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';

const PROBE_TIMEOUT = 5_000;

/** The body of a GET that was answered with 200, or undefined for anything else. */
export function probe(url: string, { ca, token }: { ca?: string; token?: string } = {}): Promise<string | undefined> {
  const options = {
    ca,
    agent: false,
    headers: token ? { authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(PROBE_TIMEOUT),
  };
  return new Promise((resolve) => {
    const fail = (): void => resolve(undefined);
    (url.startsWith('https:') ? https : http)
      .get(url, options, (reply) => {
        text(reply).then((body) => resolve(reply.statusCode === 200 ? body : undefined), fail);
      })
      .on('error', fail);
  });
}
