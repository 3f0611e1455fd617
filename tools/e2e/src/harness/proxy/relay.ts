import { STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { ProxiedRequest } from './request';
import type { Rules, ProxyAction } from './rules';

export interface ProxiedExchange {
  request: ProxiedRequest;
  incoming: IncomingMessage;
  content: Buffer;
  response: ServerResponse;
}

/** Carries one request to the API server and its reply back, asking the rules at each stage. */
export async function relay(
  exchange: ProxiedExchange,
  upstream: { server: string; agent: https.Agent },
  rules: Rules,
): Promise<void> {
  const { request, response } = exchange;
  if (!carryOut(await rules.actionFor('request', request), exchange)) return;

  const reply = await forward(exchange, upstream);
  if (!reply) return void response.destroy();
  request.status = reply.statusCode;
  const finish = (): void => void reply.destroy();
  if (!carryOut(await rules.actionFor('reply', request), exchange)) return finish();

  response.on('close', finish);
  response.writeHead(reply.statusCode ?? 502, reply.headers);
  if (request.verb === 'watch') response.flushHeaders();
  for await (const piece of piecesOf(reply)) {
    if (request.verb === 'watch' && (await rules.actionFor('events', request)) !== 'pass') break;
    response.write(piece);
  }
  if (reply.complete && reply.readableEnded) response.end();
  else response.destroy();
}

/** Carries out what the rules decided, and returns whether the exchange continues. */
function carryOut(action: ProxyAction, { request, response }: ProxiedExchange): boolean {
  if (action === 'pass') return !response.destroyed;
  if (action === 'drop') {
    response.destroy();
    return false;
  }
  if (typeof action === 'object') {
    request.status = 200;
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(action.body));
    return false;
  }
  request.status = action;
  const reason = action === 500 ? 'InternalError' : STATUS_CODES[action]?.replaceAll(' ', '');
  const message = "the sandbox's proxy failed this request on purpose";
  response.writeHead(action, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ apiVersion: 'v1', kind: 'Status', status: 'Failure', code: action, reason, message }));
  return false;
}

function forward(
  { incoming: { method, url: path, headers }, content }: ProxiedExchange,
  { server, agent }: { server: string; agent: https.Agent },
): Promise<IncomingMessage | undefined> {
  const { host: _host, connection: _connection, ...endToEnd } = headers;
  return new Promise((resolve) => {
    https
      .request(server, { method, path, headers: endToEnd, agent }, resolve)
      .on('error', () => resolve(undefined))
      .end(content);
  });
}

/** Ends quietly when either side breaks the connection. */
async function* piecesOf(reply: IncomingMessage): AsyncGenerator<Buffer> {
  try {
    yield* reply as AsyncIterable<Buffer>;
  } catch {
    // The caller sees that the reply is incomplete.
  }
}
