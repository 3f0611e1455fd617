import { appendFileSync } from 'node:fs';
import { parseMissingRight } from '@belay/helm';
import type { Client } from '@belay/k8s';
import { covers, matches, type AuditedRequest, type ControlPlane, type Grant, type Match } from '@belay/sandbox';

const APP_ACCOUNT = /^system:serviceaccount:[^:]+:(belay-[^:]+)$/;
/** RBAC's words for a role that would hand out more than its writer has. */
const ESCALATION = 'attempting to grant RBAC permissions not currently held';

/** An app is `belay-<app>` to the tests, whatever namespace its ServiceAccount is in. */
export function withShortName(request: AuditedRequest): AuditedRequest {
  return { ...request, user: request.user.replace(APP_ACCOUNT, '$1') };
}

/** The right that an app needed of its own for a request: to make it, or to impersonate whom it was made as. */
export function rightFor(request: AuditedRequest): Grant {
  const { user, impersonated, verb, group, resource, subresource, namespace, name, message } = request;
  if (impersonated) return { user, verb: 'impersonate', group: '', resource: 'serviceaccounts' };
  const missing = parseMissingRight(message);
  return missing?.verb === 'impersonate' ? missing : { user, verb, group, resource, subresource, namespace, name };
}

/** Notices when RBAC refuses an app something in its own name, which the app may well keep to itself. */
export class Refusals {
  #judged = 0;
  #expected: Match<AuditedRequest>[] = [];

  constructor(
    private readonly plane: ControlPlane,
    private readonly client: Client,
  ) {}

  expect(match: Match<AuditedRequest>): void {
    this.#expected.push(match);
  }

  /**
   * Those since the last call that nobody expected. A right that the app has does not count: the API server refuses
   * everything for a moment after its start, and so it does once a test has deleted the roles.
   */
  async takeUnexpected(grants: readonly Grant[]): Promise<string[]> {
    const fresh = this.plane.refusals().slice(this.#judged);
    this.#judged += fresh.length;
    const expected = this.#expected.splice(0);
    const suspects = fresh.filter(
      (request) => isAppRefused(request) && !expected.some((match) => matches(match, withShortName(request))),
    );
    const unexpected: string[] = [];
    for (const [message, request] of new Map(suspects.map((request) => [request.message, request]))) {
      const asked = rightFor(request);
      const { user, ...right } = asked;
      const hasIt = grants.some((grant) => covers(grant, asked)) || (await this.client.allows(user, right));
      if (!hasIt || message.includes(ESCALATION)) unexpected.push(message);
    }
    return unexpected;
  }
}

function isAppRefused({ user, impersonated, message }: AuditedRequest): boolean {
  const isByRbac = parseMissingRight(message) !== undefined || message.includes(ESCALATION);
  return APP_ACCOUNT.test(user) && !impersonated && isByRbac;
}

/** Appends a line for each right of the chart's, saying whether it was used. `unused-rights.ts` sums them up. */
export function noteUse(file: string, plane: ControlPlane, grants: readonly Grant[]): void {
  const requests = plane.requests().filter(({ user }) => APP_ACCOUNT.test(user));
  const used = requests.map(rightFor);
  const lines = grants.map((grant) => {
    const { user, verb, group, resource, subresource, namespace, name } = grant;
    const object = [resource, group].filter(Boolean).join('.') + (subresource ? `/${subresource}` : '');
    const words = [user.replace(APP_ACCOUNT, '$1'), verb, object, name, namespace && `in ${namespace}`];
    return JSON.stringify({ right: words.filter(Boolean).join(' '), used: used.some((one) => covers(grant, one)) });
  });
  appendFileSync(file, `${lines.join('\n')}\n`);
}
