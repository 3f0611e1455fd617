import { groupOf, isCrd, parseMissingPermission } from '@belay/helm';
import { ApiError } from '@belay/k8s';
import { isValues } from '@belay/values';
import { at, isBuiltIn, mapAt, typeOf, type ChartObject, type Fields } from './object';

/** Why the API server will not take an object, however often it is asked. */
export type Refusal =
  | { type: 'immutable'; causes: ApiError['causes'] }
  /** It has a field that its kind lacks, or one of the wrong type. */
  | { type: 'mistyped' }
  | { type: 'invalid' }
  | { type: 'permission' }
  /** A role or a binding would grant what the identity itself may not do. */
  | { type: 'escalation' }
  | { type: 'no namespace' }
  /** A webhook, a quota or the ValidatingAdmissionPolicy `policy`, whose answer can depend on other objects. */
  | { type: 'admission'; policy?: string };

const IMMUTABLE = /immutable|(?:may|can) ?not (?:be )?change|updates to .* are forbidden/i;
// The client hides each value of six or more characters that it sent, even "webhook" or "create". So these patterns
// rest on shorter words, and on those that are no likely value.
const MISTYPED = /\btyped (?:patch|live) /;
const WEBHOOK_DENIAL = /^\S+ \S+ "[^"]*" (?:denied|\[hidden\]) the /;
const WEBHOOK_FAILURE = /^Internal error occurred: \S+ calling \S+ "/;
const POLICY_DENIAL = /ValidatingAdmissionPolicy '(?:([a-z\d][a-z\d.-]*)')?/;
/** What etcd and its client say of an object that is too large to store, which no dry run finds out. */
const TOO_LARGE = /^etcdserver: \S+ is too large|^rpc error: code = ResourceExhausted .* than max/;
const ESCALATION = /to grant RBAC /;

/** Returns undefined for trouble that may pass, such as a 429, an expired token or a webhook that does not answer. */
export function classifyRefusal(error: unknown): Refusal | undefined {
  if (!(error instanceof ApiError)) return undefined;
  const { status, message, causes } = error;
  // A webhook or a policy chooses its own status, and server-side apply reports a mistyped field with 500.
  if (WEBHOOK_DENIAL.test(message)) return status === 429 ? undefined : { type: 'admission' };
  const policy = POLICY_DENIAL.exec(message);
  if (policy) return { type: 'admission', policy: policy[1] };
  if (MISTYPED.test(message)) return { type: 'mistyped' };
  if (TOO_LARGE.test(message)) return { type: 'invalid' };
  switch (status) {
    case 422:
      // Making the object again helps only if nothing else is wrong with it.
      return causes.length > 0 && causes.every((cause) => IMMUTABLE.test(cause.message))
        ? { type: 'immutable', causes }
        : { type: 'invalid' };
    case 400:
    case 405:
    case 413:
      return { type: 'invalid' };
    case 403:
      if (parseMissingPermission(message)) return { type: 'permission' };
      return { type: ESCALATION.test(message) ? 'escalation' : 'admission' };
    case 404:
      if (message.startsWith('namespaces "')) return { type: 'no namespace' };
      // An identity that may not bind every role gets this for a binding whose role does not exist.
      return /^\w+\.rbac\.authorization\.k8s\.io "/.test(message) ? { type: 'admission' } : undefined;
  }
  return undefined;
}

export function isWebhookDown(error: unknown): error is ApiError {
  return error instanceof ApiError && WEBHOOK_FAILURE.test(error.message);
}

/** What will have happened by the time of the real request, and what a dry run does not see. */
export interface Cures {
  /** A hook Job or Pod runs first, and can do anything. */
  hookJobs: boolean;
  /** The objects that are made or changed first. */
  earlier: readonly ChartObject[];
  /** Fields of the object move to Helm's manager first, so that the apply removes more than the dry run did. */
  movesFields: boolean;
  /** The ValidatingAdmissionPolicy that refused, if it can be read. */
  policy?: Fields;
}

/** Whether the real request may pass, though its dry run was refused. If not, the operation stops before it begins. */
export function isCurable({ type }: Refusal, { ref, body }: ChartObject, cures: Cures): boolean {
  const { hookJobs, earlier, movesFields, policy } = cures;
  const comesFirst = (kind: unknown, name: unknown): boolean =>
    earlier.some((other) => other.ref.kind === kind && other.ref.name === name);
  const getsNewSchema = !isBuiltIn(ref) && (hookJobs || earlier.some((other) => definedBy(other) === typeOf(ref)));
  switch (type) {
    case 'permission':
      return false;
    case 'escalation':
      return comesFirst(at(body, 'roleRef.kind'), at(body, 'roleRef.name'));
    case 'immutable':
      // Real charts have a Job that deletes the object in the way.
      return hookJobs;
    case 'mistyped':
      return getsNewSchema;
    case 'invalid':
      return getsNewSchema || movesFields;
    case 'no namespace':
      return hookJobs || comesFirst('Namespace', ref.namespace);
    case 'admission':
      return hookJobs || movesFields || earlier.some((other) => !policy || isSeenBy(policy, other));
  }
}

/** Beside the object itself, a policy sees only its own parts and parameters, the namespace and permissions. */
function isSeenBy(policy: Fields, { ref }: ChartObject): boolean {
  return (
    ['Namespace', at(policy, 'spec.paramKind.kind')].includes(ref.kind) ||
    ['admissionregistration.k8s.io', 'rbac.authorization.k8s.io'].includes(groupOf(ref))
  );
}

/** The type that a CRD defines, as `typeOf` names it. */
export function definedBy(object: ChartObject): string | undefined {
  return isCrd(object.ref) ? [at(object.body, 'spec.group'), at(object.body, 'spec.names.kind')].join('/') : undefined;
}

/** For a StatefulSet or a claim, the API server names only `spec`, and lists those of its fields that may change. */
export function immutableFields(causes: ApiError['causes'], body: unknown, live: unknown): string[] {
  const fields = causes.flatMap(({ field, message }) => {
    const [rule = ''] = message.split(/ {2}|@@/);
    const changed = Object.entries(field === 'spec' ? mapAt(body, 'spec') : {})
      .filter(([key, value]) => !rule.includes(key) && !isPartOf(value, mapAt(live, 'spec')[key]))
      .map(([key]) => `spec.${key}`);
    return changed.length > 0 ? changed : [field];
  });
  return [...new Set(fields)];
}

/** The live object also has defaults. */
function isPartOf(wanted: unknown, live: unknown): boolean {
  if (Array.isArray(wanted)) {
    const items = Array.isArray(live) ? live : [];
    return items.length === wanted.length && wanted.every((item, index) => isPartOf(item, items[index]));
  }
  if (!isValues(wanted)) return wanted === live;
  return Object.entries(wanted).every(([key, child]) => isPartOf(child, isValues(live) ? live[key] : undefined));
}
