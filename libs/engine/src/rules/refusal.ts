import { parseMissingPermission } from '@belay/helm';
import { ApiError } from '@belay/k8s';

/** Why the API server will not take an object, however often it is asked. */
export type Refusal =
  | { type: 'immutable'; fields: string[] }
  /** Its schema does not allow the object. */
  | { type: 'invalid' }
  | { type: 'permission' }
  | { type: 'no namespace' }
  /** A webhook, a policy or a quota, whose answer can depend on other objects. */
  | { type: 'admission' };

const IMMUTABLE = /immutable|(?:may|can) ?not (?:be )?change|updates to .* are forbidden/i;
/** Server-side apply reports these with the status 500. */
const MISTYPED = /failed to create typed patch object|field not declared in schema/;
const DENIED = /admission webhook .* denied the request|ValidatingAdmissionPolicy/;

/** Returns undefined for trouble that may pass, such as a 429, an expired token or a webhook that does not answer. */
export function classifyRefusal(error: unknown): Refusal | undefined {
  if (!(error instanceof ApiError)) return undefined;
  const { status, message, causes } = error;
  if (DENIED.test(message)) return { type: 'admission' };
  if (MISTYPED.test(message)) return { type: 'invalid' };
  switch (status) {
    case 422:
      // Making the object again helps only if nothing else is wrong with it.
      return causes.length > 0 && causes.every((cause) => IMMUTABLE.test(cause.message))
        ? { type: 'immutable', fields: [...new Set(causes.map(({ field }) => field))] }
        : { type: 'invalid' };
    case 400:
    case 405:
    case 413:
      return { type: 'invalid' };
    case 403:
      return { type: parseMissingPermission(message) ? 'permission' : 'admission' };
    case 404:
      return message.startsWith('namespaces "') ? { type: 'no namespace' } : undefined;
    default:
      return undefined;
  }
}

/**
 * Whether the refusal of a dry run stops the operation before it changes anything. A dry run does not see what hooks
 * and earlier objects will have done by the time of the real request.
 */
export function isIncurable(
  { type }: Refusal,
  cures: { hookJobs: boolean; ownSchema: boolean; fieldOwners: boolean },
): boolean {
  switch (type) {
    case 'permission':
      return true;
    case 'immutable':
      // Real charts have a Job that deletes the object in the way.
      return !cures.hookJobs;
    case 'invalid':
      return !cures.ownSchema && !cures.fieldOwners;
    case 'no namespace':
    case 'admission':
      return false;
  }
}
