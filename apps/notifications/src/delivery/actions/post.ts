// Errors are made from status codes and error codes alone. The address is a credential, and a receiver's answer could
// show a tenant the inside of a service that only Belay can reach.
import { STATUS_CODES } from 'node:http';
import type { LookupFunction } from 'node:net';
import { Agents, ChartError, describeConnectionError, loginInUrl, retryAfter } from '@belay/charts';
import { withDeadline, type AddressGuard, type Clock } from '@belay/k8s';
import { isTrusted, type Tenancy } from '@belay/releases';
import { request } from 'undici';
import type { DeliveryOutcome } from '../decide';
import type { ReceiverRequest } from '../message';

const TIMEOUT = 15_000;
/** With these a receiver refuses the message, and may well take another. */
const REFUSALS = [400, 413, 415, 422];

export interface Sender {
  /** The Notification's namespace. Unless that is trusted, the guard applies. */
  namespace: string;
  tenancy: Tenancy;
  guard: AddressGuard;
  /** Resolves the names of a trusted namespace. */
  lookup?: LookupFunction;
  token: string | undefined;
  clock: Clock;
  signal: AbortSignal;
}

class TimedOut extends Error {}

/** Sends the requests in turn, up to the first that fails. It follows no redirect, and never rejects. */
export async function post(requests: readonly ReceiverRequest[], sender: Sender): Promise<DeliveryOutcome> {
  const { namespace, tenancy, guard, lookup, token, clock, signal } = sender;
  const agents = new Agents(undefined, isTrusted(namespace, tenancy) ? undefined : guard, lookup);
  const deadline = { clock, signal, after: TIMEOUT, error: () => new TimedOut() };
  try {
    for (const each of requests) {
      const outcome = await withDeadline(deadline, (working) => postOne(agents, each, token, working));
      if (outcome.result === 'Failed') return outcome;
    }
    return { result: 'Delivered' };
  } catch (error) {
    return { result: 'Failed', error: explain(error, signal) };
  } finally {
    await agents.close();
  }
}

async function postOne(
  agents: Agents,
  { url, contentType = 'application/json', body }: ReceiverRequest,
  token: string | undefined,
  signal: AbortSignal,
): Promise<DeliveryOutcome> {
  const authorization = token ? `Bearer ${token}` : loginInUrl(url);
  const response = await request(url, {
    method: 'POST',
    headers: { 'user-agent': 'belay', 'content-type': contentType, ...(authorization && { authorization }) },
    body: JSON.stringify(body),
    dispatcher: await agents.for(url, signal),
    signal,
  });
  response.body.on('error', () => undefined).destroy();
  const { statusCode: status, headers } = response;
  if (status >= 200 && status < 300) return { result: 'Delivered' };
  const isRefusal = REFUSALS.includes(status);
  const advice = isRefusal ? ' Check that spec.format is what it takes.' : adviceFor(status);
  return {
    result: 'Failed',
    error: `The receiver answered ${`${status} ${STATUS_CODES[status] ?? ''}`.trim()}.${advice}`,
    isRefusal,
    retryAfter: retryAfter({ status, header: (name) => [headers[name]].flat()[0] }),
  };
}

function adviceFor(status: number): string {
  if (status < 400) return ' Belay follows no redirect: put the final address in the Secret.';
  return [401, 403, 404, 405, 410].includes(status) ? ' Check the address and the token in the Secret.' : '';
}

function explain(error: unknown, signal: AbortSignal): string {
  if (signal.aborted) return 'The delivery was interrupted.';
  if (error instanceof TimedOut) return `The receiver did not answer within ${TIMEOUT / 1000}s.`;
  // That is about the proxy in Belay's environment, and quotes nothing.
  if (error instanceof ChartError) return error.message;
  return `Cannot reach the address in the Secret: ${describeConnectionError(error).cause}.`;
}
