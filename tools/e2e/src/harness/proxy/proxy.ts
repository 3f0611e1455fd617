import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';
import { LOOPBACK, writeKubeconfig, type ControlPlane } from '@belay/sandbox';
import { matches, type Match } from '../match';
import { relay, type ProxiedExchange } from './relay';
import { parseRequest, type ProxiedRequest } from './request';
import { Rules, type Effect, type ProxyRule, type RuleOptions, type ProxyAction } from './rules';

export type RequestMatch = Match<ProxiedRequest>;

/** Stands between one client and the API server, so that a test can watch its requests and force their order. */
export interface ApiProxy {
  readonly server: string;
  /** The path of a kubeconfig that leads through this proxy. */
  readonly kubeconfig: string;

  /** The requests so far, oldest first. */
  requests(match?: RequestMatch): ProxiedRequest[];
  count(match?: RequestMatch): number;
  /** Empties the list of requests. */
  forget(): void;

  /** Keeps a request from the API server until released. If its client has left by then, it is never sent. */
  hold(match: RequestMatch, options?: RuleOptions): ProxyRule;
  /** Lets a request take effect, and keeps its reply until released. */
  holdReply(match: RequestMatch, options?: RuleOptions): ProxyRule;
  /** Answers with `status` (500 by default) in the API server's place. */
  fail(match: RequestMatch, options?: RuleOptions & { status?: number }): ProxyRule;
  /** Answers with this body in the API server's place. */
  answer(match: RequestMatch, body: object, options?: RuleOptions): ProxyRule;
  /** Closes the connection instead of forwarding a request. */
  drop(match: RequestMatch, options?: RuleOptions): ProxyRule;
  /** Lets a request take effect, then closes the connection instead of replying. */
  loseReply(match: RequestMatch, options?: RuleOptions): ProxyRule;
  /** Runs `crash` instead of forwarding a request. The rule has `arrived` once `crash` is done. */
  crashBefore(match: RequestMatch, crash: () => unknown, options?: RuleOptions): ProxyRule;
  /** Lets a request take effect, then runs `crash` instead of replying. */
  crashAfter(match: RequestMatch, crash: () => unknown, options?: RuleOptions): ProxyRule;

  /** Delays the events of open and future watches until released. Lists still pass. */
  holdEvents(match?: RequestMatch): ProxyRule;
  /** How many watches are open now. */
  openWatches(match?: RequestMatch): number;
  /** Breaks the connections of open watches, and returns how many. */
  cutWatches(match?: RequestMatch): number;
  /** Lets nothing through in either direction. When released, the connections that it swallowed from are broken. */
  blackHole(match?: RequestMatch): ProxyRule;

  /** Releases every rule. */
  releaseAll(): void;
  /** Rejects if a rule's match or callback ever threw. */
  stop(): Promise<void>;
}

const UNTIL_RELEASED = { times: Infinity };
const pause: Effect = ({ released }) => released.then(() => 'pass');
const dropWhenReleased: Effect = ({ released }) => released.then(() => 'drop');
const crashing =
  (crash: () => unknown): Effect =>
  async (): Promise<ProxyAction> => {
    await crash();
    return 'drop';
  };

/** Its kubeconfig has `token`, or else that of `user`, one of the control plane's. Any others are passed on too. */
export async function startProxy(
  plane: ControlPlane,
  { user, token }: { user?: string; token?: string } = {},
): Promise<ApiProxy> {
  const access = { ...plane.access(user), ...(token && { token }) };
  // Given `ca`, the agent would build a context for each connection.
  const secureContext = createSecureContext({ ca: access.ca });
  const upstream = { server: plane.server, agent: new https.Agent({ keepAlive: true, secureContext }) };
  const rules = new Rules();
  const open = new Set<ProxiedExchange>();
  const faults: unknown[] = [];
  let record: ProxiedRequest[] = [];

  const serve = async (incoming: IncomingMessage, response: ServerResponse): Promise<void> => {
    const content = await buffer(incoming).catch(() => undefined);
    if (!content) return;
    const exchange = { request: parseRequest(incoming, content), incoming, content, response };
    record.push(exchange.request);
    open.add(exchange);
    response.on('close', () => open.delete(exchange));
    await relay(exchange, upstream, rules);
  };
  // Over plain HTTP, Go's client sends no credentials.
  const tls = { cert: readFileSync(plane.tls.certFile), key: readFileSync(plane.tls.keyFile) };
  const listener = https.createServer({ ...tls, keepAliveTimeout: 0 }, (incoming, response) => {
    serve(incoming, response).catch((error: unknown) => {
      faults.push(error);
      response.destroy();
    });
  });
  // closeAllConnections misses a connection that is still in its handshake, and stop would wait for it.
  listener.on('secureConnection', (socket) => listener.listening || socket.destroy());
  await once(listener.listen(0, LOOPBACK), 'listening');
  const { port } = listener.address() as AddressInfo;
  const server = `https://${LOOPBACK}:${port}`;
  const requests = (match: RequestMatch = {}): ProxiedRequest[] => record.filter((request) => matches(match, request));
  const openWatches = (match: RequestMatch = {}): ProxiedExchange[] =>
    [...open].filter(({ request }) => request.verb === 'watch' && matches(match, request));

  return {
    server,
    kubeconfig: writeKubeconfig(join(plane.dir, `proxy-${port}.kubeconfig`), { ...access, server }),
    requests,
    count: (match) => requests(match).length,
    forget: () => void (record = []),
    hold: (match, options = {}) => rules.add(['request'], match, options, pause),
    holdReply: (match, options = {}) => rules.add(['reply'], match, options, pause),
    fail: (match, { status = 500, ...options } = {}) => rules.add(['request'], match, options, () => status),
    answer: (match, body, options = {}) => rules.add(['request'], match, options, () => ({ body })),
    drop: (match, options = {}) => rules.add(['request'], match, options, () => 'drop'),
    loseReply: (match, options = {}) => rules.add(['reply'], match, options, () => 'drop'),
    crashBefore: (match, crash, options) =>
      rules.add(['request'], match, { ...options, announce: 'after' }, crashing(crash)),
    crashAfter: (match, crash, options) =>
      rules.add(['reply'], match, { ...options, announce: 'after' }, crashing(crash)),
    holdEvents: (match = {}) => rules.add(['events'], match, UNTIL_RELEASED, pause),
    openWatches: (match) => openWatches(match).length,
    cutWatches(match) {
      const watches = openWatches(match);
      for (const { response } of watches) response.destroy();
      return watches.length;
    },
    blackHole: (match = {}) => rules.add(['request', 'reply', 'events'], match, UNTIL_RELEASED, dropWhenReleased),
    releaseAll: () => rules.releaseAll(),
    async stop() {
      const closed = new Promise((resolve) => listener.close(resolve));
      listener.closeAllConnections();
      for (const { response } of open) response.destroy();
      upstream.agent.destroy();
      rules.releaseAll();
      await closed;
      if (faults.length > 0) throw new Error("A rule of the sandbox's proxy threw.", { cause: faults[0] });
    },
  };
}
