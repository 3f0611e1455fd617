import { STATUS_CODES } from 'node:http';
import * as z from 'zod';
import { ApiError } from '../errors';
import { isJsonObject } from '../json';

const text = z.string().optional();
const causeSchema = z.object({ field: text, message: text });
const statusSchema = z.object({
  kind: z.literal('Status'),
  reason: text,
  message: text,
  details: z.object({ kind: text, name: text, causes: z.array(causeSchema).optional() }).optional(),
});

const MAX_MESSAGE = 1000;
const HIDDEN = '[hidden]';

// These errors hold only names, so they are not redacted. Callers parse the missing permission from an RBAC error.
const ACCESS_DENIED = /^\S+( "[^"]*")? is forbidden: User "[^"]*" cannot \w+ resource "/;
const NAMES_ONLY = new Set(['NotFound', 'AlreadyExists']);

interface Context {
  /** Method and path, for answers that do not name the object. */
  request: string;
  /** The body of the request. */
  sent?: unknown;
  /** The values that are known to be no secret. */
  clear?: ReadonlySet<string>;
}

/**
 * Turns the server's refusal into an error that is fit for a log or a status condition.
 * Validation and admission quote what they refuse, which may be a password, so values are taken out.
 */
export function toApiError(code: number, answer: unknown, { request, sent, clear = new Set() }: Context): ApiError {
  const status = statusSchema.safeParse(answer).data;
  const phrase = STATUS_CODES[code] ?? 'Unknown';
  // A 404 about an object names it. One that does not is about its API.
  const given = code === 404 && !status?.details?.name ? 'NotServed' : status?.reason;
  const reason = given?.match(/^\w{1,64}$/)?.[0] ?? phrase.replace(/\W/g, '');
  // A response that is not a Status is not quoted, because a proxy's page may echo the request and its headers.
  if (!status?.message) return new ApiError(code, reason, `${request} was answered with ${code} ${phrase}`);

  const { kind, name, causes = [] } = status.details ?? {};
  let message = status.message;
  if (reason === 'Invalid' && causes.length > 0) {
    message = `${kind ?? 'The object'} "${name ?? ''}" is invalid: ${causes.map((cause) => withoutValue(cause, clear)).join('; ')}`;
  }
  if (sent !== undefined && !NAMES_ONLY.has(reason) && !ACCESS_DENIED.test(message))
    message = hide(message, sent, clear);
  const fields = causes.map((cause) => ({ field: oneLine(cause.field ?? ''), message: oneLine(withoutValue(cause)) }));
  return new ApiError(code, reason, oneLine(message), fields);
}

/** A cause reads `Invalid value: <value>: <rule>`, where the value is quoted, a scalar or a whole structure. */
function withoutValue({ field, message = '' }: z.infer<typeof causeSchema>, clear?: ReadonlySet<string>): string {
  const [, problem, rest = ''] =
    /^(Invalid value|Unsupported value|Duplicate value|Not found): (.*)$/s.exec(message) ?? [];
  const end = endOfValue(rest);
  const isClear = clear?.has(rest.slice(0, end).replace(/^"(.*)"$/, '$1'));
  const parts = problem && !isClear ? [problem, rest.slice(end + 2)] : [message];
  return [field, ...parts].filter(Boolean).join(': ');
}

/** The first `: ` outside quotes and brackets. */
function endOfValue(rest: string): number {
  let depth = 0;
  let quoted = false;
  for (let at = 0; at < rest.length; at++) {
    const char = rest.charAt(at);
    if (char === '\\') at++;
    else if (char === '"') quoted = !quoted;
    else if (quoted) continue;
    else if ('{[('.includes(char)) depth++;
    else if ('}])'.includes(char)) depth--;
    else if (depth === 0 && rest.startsWith(': ', at)) return at;
  }
  return rest.length;
}

function hide(message: string, sent: unknown, clear: ReadonlySet<string>): string {
  // Server-side apply prints a value of the wrong type in Go's syntax.
  let result = message.slice(0, 64 * MAX_MESSAGE).replace(/(, got) &.*/s, `$1 ${HIDDEN}`);
  const values = valuesOf(withoutIdentity(sent)).filter((value) => !clear.has(value));
  const forms = values.flatMap((value) => [
    value,
    JSON.stringify(value).slice(1, -1),
    Buffer.from(value, 'base64').toString(),
  ]);
  for (const form of [...new Set(forms)].sort((a, b) => b.length - a.length)) {
    // Hiding every "a" or "1" would leave nothing to read, so a short value goes only where it is quoted.
    if (form.length >= 6) result = result.replaceAll(form, HIDDEN);
    else if (form) result = result.replaceAll(`"${form}"`, HIDDEN).replaceAll(`'${form}'`, HIDDEN);
  }
  return result;
}

function withoutIdentity(sent: unknown): unknown {
  if (!isJsonObject(sent)) return sent;
  const { apiVersion, kind, metadata, preconditions, ...content } = sent;
  // A CRD's spec is published to every user, and holds the very words that its refusal is made of.
  const isPublic = kind === 'CustomResourceDefinition';
  return [!isPublic && content, isJsonObject(metadata) && metadata.annotations];
}

function valuesOf(value: unknown): string[] {
  if (typeof value === 'string' || typeof value === 'number') return [String(value)];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(valuesOf) : [];
}

function oneLine(message: string): string {
  const line = message.slice(0, MAX_MESSAGE).replace(/\p{Cc}+/gu, ' ');
  return message.length > MAX_MESSAGE ? `${line}…` : line;
}
