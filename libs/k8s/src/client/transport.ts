import type { IncomingMessage } from 'node:http';
import type { Clock } from '../clock';
import { StaleSocket, type Connection } from '../connection/connection';
import { withDeadline } from '../deadline';
import { ApiError, Unreachable } from '../errors';
import { parseJson } from '../json';
import { toApiError } from './api-error';

export interface Call {
  signal?: AbortSignal;
}

export interface ApiRequest extends Call {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Already encoded. */
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  /** Sent as JSON. */
  body?: unknown;
  /** The values in the body that are no secret, and that an error may therefore quote. */
  clear?: ReadonlySet<string>;
  /** Writes the body in place of JSON.stringify. */
  encode?: (body: never) => string;
  /** Reads the answer in place of JSON.parse. */
  decode?: (text: string) => unknown;
  contentType?: string;
  accept?: string;
  /** Whether the request is idempotent, and so may be sent again. A GET always is. */
  repeatable?: boolean;
  /** A lower limit than the connection's for the answer. */
  maxBytes?: number;
}

export class AnswerTooLarge extends Unreachable {}

export interface TransportOptions {
  userAgent: string;
  timeout: number;
  clock: Clock;
  impersonate?: string;
  beforeWrite?: () => void;
}

const MAX_RETRIES_ASKED = 10;
const MAX_REFUSAL_BYTES = 8 * 1024 * 1024;
const NEWLINE = 0x0a;

/** JSON over a connection, with a deadline, a size limit and the retries that are safe. */
export class Transport {
  constructor(
    readonly connection: Connection,
    readonly options: TransportOptions,
  ) {}

  async call(request: ApiRequest): Promise<{ body: unknown; bytes: number }> {
    const content = await this.content(request);
    return { body: content.length > 0 ? this.#parse(content, request.decode) : undefined, bytes: content.length };
  }

  /** The answer as it came. */
  content(request: ApiRequest): Promise<Buffer> {
    return this.within(this.options.timeout, request.signal, async (signal) => {
      const response = await this.#open(request, signal, false);
      return this.#read(response, request.maxBytes ?? this.connection.maxBytes, signal);
    });
  }

  /** Reads one JSON value a line until the server ends the response. The caller sets the deadline. */
  async *stream(request: ApiRequest & { signal: AbortSignal }, onOpen?: () => void): AsyncGenerator<unknown> {
    const response = await this.#open(request, request.signal, true);
    onOpen?.();
    let pieces: Buffer[] = [];
    let held = 0;
    for await (let chunk of this.#chunks(response, request.signal)) {
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE)) {
        const line = Buffer.concat([...pieces, chunk.subarray(0, end)]);
        [pieces, held, chunk] = [[], 0, chunk.subarray(end + 1)];
        if (line.length > 0) yield this.#parse(line);
      }
      pieces.push(chunk);
      if ((held += chunk.length) > this.connection.maxBytes) throw this.tooLarge();
    }
  }

  within<T>(ms: number, signal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const error = (): Error => this.unusable(`did not answer within ${ms / 1000}s`);
    const clock = { timer: (after: number, end: () => void) => this.#timer(after, end) };
    return withDeadline({ clock, after: ms, signal, error }, work);
  }

  tooLarge(): Unreachable {
    return new AnswerTooLarge(this.unusable('sent an answer that is too large').message);
  }

  unusable(what: string): Unreachable {
    return new Unreachable(`The API server at ${this.connection.server} ${what}`);
  }

  /** Starts again if a person was signing in meanwhile, because their time is not the server's. */
  #timer(ms: number, end: () => void): () => void {
    const hasPrompted = this.connection.watchPrompts();
    let cancel = this.options.clock.timer(ms, () => {
      if (hasPrompted()) cancel = this.#timer(ms, end);
      else end();
    });
    return () => cancel();
  }

  async #open(request: ApiRequest, signal: AbortSignal, longLived: boolean): Promise<IncomingMessage> {
    const { clock, timeout } = this.options;
    const giveUpAt = clock.monotonic() + timeout;
    const repeatable = request.method === 'GET' || request.repeatable === true;
    // The error of an earlier try that the server may have stored all the same.
    let uncertainError: Error | undefined;
    for (let asked = 0; ;) {
      let response;
      try {
        response = await this.#send(request, signal, longLived);
      } catch (error) {
        // Each failure takes one socket out of the pool, and a fresh socket is never stale.
        if (!(error instanceof StaleSocket && repeatable)) throw error;
        uncertainError = error;
        continue;
      }
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;
      // The conflict may be with our own first try, so it must not pass for another writer's.
      const error = await this.#readError(request, response, signal);
      if (status === 409 && uncertainError) throw uncertainError;

      const wait = retryAfter(response);
      const mayRetry = status === 429 || (status >= 500 && repeatable);
      if (wait === undefined || !mayRetry || ++asked > MAX_RETRIES_ASKED || clock.monotonic() + wait >= giveUpAt)
        throw error;
      if (status >= 500) uncertainError = error;
      await clock.sleep(wait, signal);
    }
  }

  #send(request: ApiRequest, signal: AbortSignal, longLived: boolean): Promise<IncomingMessage> {
    if (request.method !== 'GET') this.options.beforeWrite?.();
    const body = request.body === undefined ? undefined : (request.encode ?? JSON.stringify)(request.body);
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(request.query ?? {})) {
      if (value !== undefined) query.set(name, String(value));
    }
    return this.connection.send({
      method: request.method,
      path: query.size > 0 ? `${request.path}?${query.toString()}` : request.path,
      headers: {
        accept: request.accept ?? 'application/json',
        'user-agent': this.options.userAgent,
        ...(body !== undefined && {
          'content-type': request.contentType ?? 'application/json',
          'content-length': Buffer.byteLength(body),
        }),
      },
      body,
      impersonate: this.options.impersonate,
      longLived,
      signal,
    });
  }

  async #readError(request: ApiRequest, response: IncomingMessage, signal: AbortSignal): Promise<ApiError> {
    const status = response.statusCode ?? 0;
    if (status === 401) {
      response.destroy();
      const message = `The API server at ${this.connection.server} refused the credentials: they may have expired`;
      return new ApiError(status, 'Unauthorized', message);
    }
    const content = await this.#read(response, MAX_REFUSAL_BYTES, signal);
    const context = { request: `${request.method} ${request.path}`, sent: request.body, clear: request.clear };
    return toApiError(status, parseJson(content.toString()), context);
  }

  async #read(response: IncomingMessage, limit: number, signal: AbortSignal): Promise<Buffer> {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of this.#chunks(response, signal)) {
      if ((size += chunk.length) > limit) throw this.tooLarge();
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }

  async *#chunks(response: IncomingMessage, signal: AbortSignal): AsyncGenerator<Buffer> {
    try {
      yield* response as AsyncIterable<Buffer>;
    } catch {
      signal.throwIfAborted();
      throw this.unusable('broke off its answer');
    }
    signal.throwIfAborted();
  }

  #parse(content: Buffer, decode: (text: string) => unknown = parseJson): unknown {
    const value = decode(content.toString());
    if (value === undefined) throw this.unusable('sent an answer that is not JSON: check its URL');
    return value;
  }
}

function retryAfter({ headers }: IncomingMessage): number | undefined {
  const seconds = headers['retry-after'];
  return seconds !== undefined && /^\d+$/.test(seconds) ? Number(seconds) * 1000 : undefined;
}
