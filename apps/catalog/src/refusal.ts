import { ApiError } from '@belay/k8s';

/** The API server understood the write and said no, so trying again at once would not help. */
export function isRefusal(error: unknown): error is ApiError {
  return error instanceof ApiError && [400, 403, 404, 405, 413, 422].includes(error.status);
}
