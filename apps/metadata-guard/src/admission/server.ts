import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { Releases } from '@belay/api';
import { HelmReleases } from '@belay/flux';
import { formatKey, messageOf, onAbort, withFields, type Log } from '@belay/k8s';
import { Counter, Histogram, type Registry } from 'prom-client';
import { TIMEOUT_SECONDS, type AdmissionHandler } from './admission';
import { answerTo, OUTCOMES, parseReview, type AdmissionRequest } from './review';

const MIB = 1024 * 1024;

export interface Limits {
  bodyBytes: number;
  /** The limit on the bodies of all the requests in flight together. */
  heldBytes: number;
  /** The time limit for the handshake, and again for the whole request. */
  milliseconds: number;
}

/** A review holds two objects, and the API server takes none over 3 MiB. */
const LIMITS: Limits = { bodyBytes: 8 * MIB, heldBytes: 32 * MIB, milliseconds: TIMEOUT_SECONDS * 1000 };
/**
 * This is longer than Go's 90 seconds, because the API server would not repeat a call on a connection that we closed
 * under it.
 */
const KEEP_ALIVE = 120_000;

const CLOSE = { connection: 'close' };

const REFUSALS = [400, 404, 405, 413, 415, 500, 503] as const;

class Refusal extends Error {
  constructor(
    readonly status: (typeof REFUSALS)[number],
    message: string,
  ) {
    super(message);
  }
}

type AdmissionRoute = Pick<AdmissionHandler, 'path' | 'review'>;

/** Speaks the admission protocol to whoever connects: the API server shows no certificate by default. */
export class AdmissionServer {
  readonly #server: Server;
  readonly #routes: Map<string, AdmissionRoute>;
  readonly #limits: Limits;
  readonly #log: Log;
  readonly #reviews: Counter<'outcome'>;
  readonly #refusals: Counter<'code'>;
  readonly #duration: Histogram;
  #heldBytes = 0;

  constructor(routes: AdmissionRoute[], options: { prefix: string; log: Log; metrics: Registry; limits?: Limits }) {
    const { prefix, log, metrics, limits = LIMITS } = options;
    this.#routes = new Map(routes.map((route) => [prefix + route.path, route]));
    this.#limits = limits;
    this.#log = log;
    this.#reviews = new Counter({
      name: 'belay_guard_reviews_total',
      help: 'Requests that got an admission response, by outcome.',
      labelNames: ['outcome'],
      registers: [metrics],
    });
    this.#refusals = new Counter({
      name: 'belay_guard_refusals_total',
      help: 'Requests that got no admission response, by HTTP status.',
      labelNames: ['code'],
      registers: [metrics],
    });
    this.#duration = new Histogram({
      name: 'belay_guard_review_duration_seconds',
      help: 'How long reviews take, those that failed or that the caller gave up on included.',
      buckets: [0.005, 0.025, 0.1, 0.25, 1, 2.5, 5, TIMEOUT_SECONDS],
      registers: [metrics],
    });
    for (const outcome of OUTCOMES) this.#reviews.inc({ outcome }, 0);
    for (const code of REFUSALS) this.#refusals.inc({ code }, 0);
    this.#server = createServer(
      {
        handshakeTimeout: limits.milliseconds,
        headersTimeout: limits.milliseconds,
        requestTimeout: limits.milliseconds,
        connectionsCheckingInterval: Math.ceil(limits.milliseconds / 10),
        keepAliveTimeout: KEEP_ALIVE,
      },
      (request, response) => void this.#handle(request, response),
    );
  }

  /** Handshakes fail until `present` is called. Returns the port. */
  async listen({ host, port }: { host: string; port: number }): Promise<number> {
    try {
      await once(this.#server.listen(port, host || undefined), 'listening');
    } catch (error) {
      const way = 'Set BELAY_WEBHOOK_ADDRESS to listen elsewhere.';
      throw new Error(`Cannot listen for admission requests: ${messageOf(error)}. ${way}`, { cause: error });
    }
    return (this.#server.address() as AddressInfo).port;
  }

  /** Sets the certificate for new connections. Open ones carry on. */
  present({ cert, key }: { cert: string; key: string }): void {
    this.#server.setSecureContext({ cert, key });
  }

  /** Lets the requests in flight finish. */
  async close(deadline: AbortSignal): Promise<void> {
    const closed = once(this.#server.close(), 'close');
    const stopListening = onAbort(deadline, () => this.#server.closeAllConnections());
    // A closed server no longer enforces its time limits.
    const timeout = setTimeout(() => this.#server.closeAllConnections(), this.#limits.milliseconds);
    await closed;
    clearTimeout(timeout);
    stopListening();
  }

  async #handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const abandoned = new AbortController();
    response.once('close', () => abandoned.abort(new Error('The caller has stopped waiting')));
    let log = this.#log;
    try {
      const route = this.#routeOf(request);
      const review = parseReview(await this.#read(request, abandoned.signal));
      if ('problem' in review) throw new Refusal(400, review.problem);
      const fields = logFieldsOf(review.request);
      log = withFields(log, () => fields);
      const stopTimer = this.#duration.startTimer();
      const answer = await route.review(review.request, { log, signal: abandoned.signal }).finally(stopTimer);
      log.debug({ operation: review.request.operation, outcome: answer.outcome }, 'reviewed');
      this.#reviews.inc({ outcome: answer.outcome });
      response.writeHead(200, { 'content-type': 'application/json', ...(!this.#server.listening && CLOSE) });
      response.end(JSON.stringify(answerTo(review.request, answer)));
    } catch (error) {
      if (abandoned.signal.aborted) return;
      if (!(error instanceof Refusal)) log.error({ error: messageOf(error) }, 'a review failed');
      const { status, message } = error instanceof Refusal ? error : new Refusal(500, "See the guard's log.");
      this.#refusals.inc({ code: status });
      // What is left of the body is never read, so the connection is of no further use.
      response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8', ...CLOSE }).end(`${message}\n`);
    }
  }

  #routeOf({ url = '', method, headers }: IncomingMessage): AdmissionRoute {
    const route = this.#routes.get(url.replace(/\?.*/, ''));
    if (!route) throw new Refusal(404, 'There is no webhook at this path.');
    if (method !== 'POST') throw new Refusal(405, 'Send an AdmissionReview with POST.');
    if (!/^application\/json\b/i.test(headers['content-type'] ?? '')) throw new Refusal(415, 'Send application/json.');
    return route;
  }

  /** The bytes count as held until `finished` aborts. */
  async #read(request: IncomingMessage, finished: AbortSignal): Promise<Buffer> {
    const { bodyBytes, heldBytes } = this.#limits;
    const tooLarge = (): Refusal => new Refusal(413, `The body is larger than ${bodyBytes} bytes.`);
    if (Number(request.headers['content-length']) > bodyBytes) throw tooLarge();
    const chunks: Buffer[] = [];
    let size = 0;
    onAbort(finished, () => (this.#heldBytes -= size));
    for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      finished.throwIfAborted();
      size += chunk.length;
      this.#heldBytes += chunk.length;
      if (size > bodyBytes) throw tooLarge();
      if (this.#heldBytes > heldBytes) throw new Refusal(503, 'Too many large requests are in flight. Try again.');
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }
}

/** The name comes from the object, because the request to delete a collection has none. */
function logFieldsOf({ kind: { kind }, resource, namespace, object, oldObject }: AdmissionRequest): object {
  const key = formatKey({ namespace, name: (oldObject ?? object)?.metadata.name ?? '' });
  const isRelease = [Releases, HelmReleases].some(
    ({ apiVersion, plural }) => plural === resource.resource && apiVersion.startsWith(`${resource.group}/`),
  );
  return { kind, key, ...(isRelease && { release: key }), reconcileId: randomUUID() };
}
