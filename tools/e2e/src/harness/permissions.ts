import { appendFileSync } from 'node:fs';
import type { Client } from '@belay/k8s';
import type { Grant } from '@belay/sandbox';
import type { AuditedControlPlane, AuditedRequest } from './audit';
import { matches, type Match } from './match';

const APP_ACCOUNT = /^system:serviceaccount:[^:]+:(belay-[^:]+)$/;

/** An app is `belay-<app>` to the tests, whatever namespace its ServiceAccount is in. */
export function withShortName(request: AuditedRequest): AuditedRequest {
  return { ...request, user: request.user.replace(APP_ACCOUNT, '$1') };
}

/** Returns the permission that an app itself needed for a request: to make it, or to impersonate someone for it. */
function permissionFor(request: AuditedRequest): Grant {
  const { user, impersonated, decision, verb, group, resource, subresource, namespace, name } = request;
  if (impersonated || !decision) return { user, verb: 'impersonate', group: '', resource: 'serviceaccounts' };
  return { user, verb, group, resource, subresource, namespace, name };
}

function covers(grant: Grant, asked: Grant): boolean {
  const fits = (field: 'verb' | 'group' | 'resource'): boolean => [asked[field], '*'].includes(grant[field]);
  return (
    grant.user === asked.user &&
    fits('verb') &&
    fits('group') &&
    fits('resource') &&
    (grant.resource === '*' || (grant.subresource ?? '') === (asked.subresource ?? '')) &&
    [undefined, asked.namespace].includes(grant.namespace) &&
    [undefined, asked.name].includes(grant.name)
  );
}

/** As in `belay-plunger create secrets in belay-system`. */
function describePermission({ user, verb, group, resource, subresource, namespace, name }: Grant): string {
  const object = [resource, group].filter(Boolean).join('.') + (subresource ? `/${subresource}` : '');
  return [user.replace(APP_ACCOUNT, '$1'), verb, object, name, namespace && `in ${namespace}`]
    .filter(Boolean)
    .join(' ');
}

/** Notices when RBAC refuses an app a request under its own identity, even if the app does not report that. */
export class Refusals {
  #judged = 0;
  /** Expectations outlive their test, because a request is logged after its reply, which may be after the test. */
  readonly #expected: { match: Match<AuditedRequest>; until?: Date }[] = [];

  constructor(
    private readonly plane: AuditedControlPlane,
    private readonly client: Client,
  ) {}

  beginTest(): void {
    for (const excuse of this.#expected) excuse.until ??= new Date();
  }

  expect(match: Match<AuditedRequest>): void {
    this.#expected.push({ match });
  }

  /**
   * Returns the unexpected refusals since the last call. A permission that the app has does not count: the API server
   * refuses everything for a moment after its start, and also once a test has deleted the roles.
   */
  async takeUnexpected(grants: readonly Grant[]): Promise<string[]> {
    const fresh = this.plane.refusals().slice(this.#judged);
    this.#judged += fresh.length;
    const candidates = fresh.filter((request) => isAppRefused(request) && !this.#isExpected(withShortName(request)));
    const unexpected = new Set<string>();
    for (const request of candidates) {
      const asked = permissionFor(request);
      const { user, ...permission } = asked;
      if (isBeyondRoles(request.message)) unexpected.add(request.message);
      else if (unexpected.has(describePermission(asked)) || grants.some((grant) => covers(grant, asked))) continue;
      else if (!(await this.client.allows(user, permission))) unexpected.add(describePermission(asked));
    }
    return [...unexpected];
  }

  #isExpected(request: AuditedRequest): boolean {
    const received = new Date(request.received);
    return this.#expected.some(({ match, until = received }) => received <= until && matches(match, request));
  }
}

/** Admission, such as a quota or a terminating namespace, also answers 403, but after RBAC has allowed the request. */
function isAppRefused({ user, impersonated, decision, message }: AuditedRequest): boolean {
  return APP_ACCOUNT.test(user) && !impersonated && (decision !== 'allow' || isBeyondRoles(message));
}

/** Whether the app wrote a role with more permissions than it has, or impersonated anything but a ServiceAccount. */
function isBeyondRoles(message: string): boolean {
  return /attempting to grant RBAC permissions|cannot impersonate resource "(?!serviceaccounts")/.test(message);
}

/**
 * Appends a line for each permission of the chart, saying whether it was used. `unused-permissions.ts` sums them up.
 */
export function recordPermissionUse(file: string, plane: AuditedControlPlane, grants: readonly Grant[]): void {
  const requests = plane.requests().filter(({ user }) => APP_ACCOUNT.test(user));
  const used = requests.map(permissionFor);
  const lines = grants.map((grant) =>
    JSON.stringify({ permission: describePermission(grant), used: used.some((one) => covers(grant, one)) }),
  );
  appendFileSync(file, `${lines.join('\n')}\n`);
}
