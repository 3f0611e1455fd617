import type { Cause } from '@belay/api';
import { isForbidden, type ObjectRef } from '@belay/k8s';

/** What an RBAC rule would have to allow. */
export interface MissingPermission {
  user: string;
  verb: string;
  /** Empty for the core group. */
  group: string;
  resource: string;
  /** Absent at the cluster scope. */
  namespace?: string;
}

/** Captures only characters that can be in a name, because the result ends up in a command that people paste. */
const FORBIDDEN =
  /User "([\w:@./#|+=-]+)" cannot ([a-z]+) resource "([\w./-]+)" in API group "([\w.-]*)"(?: in the namespace "([\w-]+)"| at the cluster scope)/;

/** Finds the first refusal by the API server's authorizer in a message. Quotas and webhooks word theirs otherwise. */
export function parseMissingPermission(message: string): MissingPermission | undefined {
  const [, user, verb, resource, group = '', namespace] = FORBIDDEN.exec(message.replaceAll('\\"', '"')) ?? [];
  if (!user || !verb || !resource) return undefined;
  return { user, verb, group, resource, ...(namespace && { namespace }) };
}

export function causeOfDenial({ user, ...permission }: MissingPermission): Cause {
  return { type: 'PermissionMissing', user, permission };
}

/** The cause of a request that failed, as its error tells. */
export function causeOfError(error: unknown, object?: ObjectRef): Cause {
  const denied = isForbidden(error) && parseMissingPermission(error.message);
  return { ...(denied ? causeOfDenial(denied) : { type: 'ObjectRefused' }), ...(object && { object }) };
}
