// What `belay rollback` and `belay redeploy` ask of a Release, and how Helm's storage shows that it was done.
import {
  REDEPLOY_ANNOTATION,
  REDEPLOY_LABEL,
  RETRY_ANNOTATION,
  ROLLBACK_ANNOTATION,
  ROLLBACK_LABEL,
  type Release,
} from '@belay/api';
import type { History, Revision } from '@belay/helm';
import { parseJson } from '@belay/k8s';
import * as z from 'zod';
import { currentCause } from './conditions';
import { hash } from './hash';

export interface RollbackRequest {
  id: string;
  to: number;
}

const requestSchema = z.object({
  to: z.int().min(1),
  uid: z.string(),
  generation: z.int(),
  id: z
    .string()
    .regex(/^[\da-f]{12}$/)
    .optional(),
});

function parseRequest({ metadata }: Release): Required<z.infer<typeof requestSchema>> | undefined {
  const text = metadata.annotations?.[ROLLBACK_ANNOTATION] ?? '';
  const request = requestSchema.safeParse(parseJson(text)).data;
  return request && { ...request, id: request.id ?? hash(text).slice(0, 12) };
}

/** The annotation that asks to go back to revision `to`, for as long as the spec stays as it is now. */
export function rollbackAnnotation({ metadata: { uid, generation } }: Release, to: number, now: number): string {
  return JSON.stringify({ to, uid, generation, at: new Date(now).toISOString() });
}

/** The rollback that holds the Release. An edit of the spec ends it for good, since a generation never comes back. */
export function requestedRollback(release: Release, history: History): RollbackRequest | undefined {
  return rollbackThatHolds(release, (id) => rollbackRequestOf(history.at(-1)) === id);
}

/** As `requestedRollback`, for a reader who has the status, and not the history. */
export function reportedRollback(release: Release): RollbackRequest | undefined {
  return rollbackThatHolds(release, () => currentCause(release) === 'RolledBack');
}

/** The annotation that keeps a rollback through the edit of the spec that it is written with. It is the same request. */
export function rollbackAfterEdit({ metadata: { uid, generation = 0 } }: Release, { id, to }: RollbackRequest): string {
  return JSON.stringify({ to, uid, generation: generation + 1, id });
}

function rollbackThatHolds(release: Release, isDeployed: (id: string) => boolean): RollbackRequest | undefined {
  const { metadata } = release;
  const request = parseRequest(release);
  if (!request) return undefined;
  const { id } = request;
  // A restore from backup gives a new UID and starts the generations again. It must not deploy what was rolled back.
  const holds =
    request.uid === metadata.uid
      ? request.generation === metadata.generation
      : metadata.generation === 1 && isDeployed(id);
  return holds ? { id, to: request.to } : undefined;
}

export function rollbackLabel(id: string, revision: number): Record<string, string> {
  return { [ROLLBACK_LABEL]: `${id}-${revision}` };
}

/** The id of the request that made a revision. Helm copies labels, so one counts only with its own number. */
export function rollbackRequestOf(revision: Revision | undefined): string | undefined {
  const [id, number] = revision?.labels[ROLLBACK_LABEL]?.split('-') ?? [];
  return number === String(revision?.number) ? id : undefined;
}

/** Stands for the redeploy that was last asked for, if any was. */
export function redeployOf({ metadata }: Release): string | undefined {
  const request = metadata.annotations?.[REDEPLOY_ANNOTATION];
  return request === undefined ? undefined : hash(request).slice(0, 12);
}

/** What `status.observedRequests` holds. An annotation raises no generation, so only this shows that one was seen. */
export function requestsOf({ metadata: { annotations = {} } }: Release): string | undefined {
  const requests = [RETRY_ANNOTATION, ROLLBACK_ANNOTATION, REDEPLOY_ANNOTATION].map((key) => annotations[key] ?? null);
  return requests.some((request) => request !== null) ? hash(requests).slice(0, 12) : undefined;
}

/** Whether a redeploy was asked for after the revision was rendered. */
export function isRedeployDue(release: Release, revision: Revision | undefined): boolean {
  const request = redeployOf(release);
  return request !== undefined && revision?.labels[REDEPLOY_LABEL] !== request;
}
