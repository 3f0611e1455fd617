import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { LOOPBACK } from '@belay/sandbox';
import { onTestFinished } from 'vitest';
import { eventually } from '../harness';

export interface Received {
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
  status?: number;
}

export interface Answer {
  status: number;
  headers?: Record<string, string>;
  body?: string;
}

export interface TestReceiver {
  /** A path on it, or a URL that it gets as a proxy, stands for one webhook. */
  url: string;
  /** Every request, in the order of arrival. */
  requests: Received[];
  /** How it answers from now on. By default it accepts everything. */
  answer: (request: Received) => Answer | Promise<Answer>;
  /** The requests that it has accepted for this path. */
  accepted(path: string): Received[];
  /** Waits until it has accepted at least so many for this path. */
  untilAccepted(path: string, count: number): Promise<Received[]>;
}

/** A server for webhooks, which lasts until the end of the test. */
export async function startReceiver(): Promise<TestReceiver> {
  const server = createServer((request, response) => {
    const serve = async (): Promise<void> => {
      const received: Received = { url: request.url ?? '', headers: request.headers, body: await text(request) };
      receiver.requests.push(received);
      const { status, headers, body } = await receiver.answer(received);
      received.status = status;
      response.writeHead(status, headers).end(body);
    };
    serve().catch(() => response.destroy());
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const receiver: TestReceiver = {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    requests: [],
    answer: () => ({ status: 200 }),
    accepted: (path) => receiver.requests.filter(({ url, status }) => url === path && status === 200),
    untilAccepted: (path, count) =>
      eventually(() => {
        const accepted = receiver.accepted(path);
        if (accepted.length < count)
          throw new Error(`${path} has only ${JSON.stringify(accepted.map(({ body }) => body))}`);
        return accepted;
      }),
  };
  return receiver;
}
