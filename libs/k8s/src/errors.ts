import type * as z from 'zod';

/** The server answered, with a refusal. The message holds no value that was sent. */
export class ApiError extends Error {
  override readonly name = 'ApiError';

  constructor(
    readonly status: number,
    readonly reason: string,
    message: string,
    /** The fields that validation refused, each with its rule and without its value. */
    readonly causes: readonly { field: string; message: string }[] = [],
  ) {
    super(message);
  }
}

/** No usable answer came. A write that ends this way may have been stored all the same. */
export class Unreachable extends Error {
  override readonly name = 'Unreachable';
}

/** The request was not sent, because a file or a plugin gave no credentials. */
export class NoCredentials extends Unreachable {}

/** The request was not sent, because an untrusted namespace named a link-local address. */
export class ServerRefused extends Unreachable {}

/** A kubeconfig that cannot be used. The message quotes no credential. */
export class InvalidKubeconfig extends Error {
  override readonly name = 'InvalidKubeconfig';
}

/** The kubeconfig lacks the context that was asked for. */
export class UnknownContext extends InvalidKubeconfig {}

/** The server sent an object that its kind's schema refuses. */
export class InvalidObject extends Error {
  override readonly name = 'InvalidObject';
}

export function isForbidden(error: unknown): error is ApiError & { status: 403 } {
  return error instanceof ApiError && error.status === 403;
}

export function isNotFound(error: unknown): error is ApiError & { status: 404 } {
  return error instanceof ApiError && error.status === 404;
}

export function isConflict(error: unknown): error is ApiError & { reason: 'Conflict' } {
  return error instanceof ApiError && error.status === 409 && error.reason === 'Conflict';
}

export function isAlreadyExists(error: unknown): error is ApiError & { reason: 'AlreadyExists' } {
  return error instanceof ApiError && error.status === 409 && error.reason === 'AlreadyExists';
}

/** The server no longer has the version that a watch or the next page of a list asked for. */
export function isExpired(error: unknown): error is ApiError & { status: 410 } {
  return error instanceof ApiError && error.status === 410;
}

export function messageOf(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message of its own.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** The first thing that a schema refused: its place and the rule, never the value. */
export function firstIssue({ issues: [issue] }: z.ZodError): string {
  return [issue?.path.join('.'), issue?.message].filter(Boolean).join(': ');
}

/** For `catch`: turns the errors that are expected into undefined, and throws any other. */
export function ignoring(isExpected: (error: unknown) => boolean): (error: unknown) => undefined {
  return (error) => {
    if (!isExpected(error)) throw error;
  };
}

/** Whether the API server understood a write and refused it, so that trying again at once would not help. */
export function isRefusal(error: unknown): error is ApiError {
  return error instanceof ApiError && [400, 403, 404, 405, 413, 422].includes(error.status);
}
