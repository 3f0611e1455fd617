// What `belay rollback` and `belay redeploy` ask of a Release, and how Helm's storage shows that it was done.
import { REDEPLOY_ANNOTATION, REDEPLOY_LABEL, ROLLBACK_ANNOTATION, ROLLBACK_LABEL, type Release } from '@belay/api';
import type { History, Revision } from '@belay/helm';
import { parseJson } from '@belay/k8s';
import * as z from 'zod';
import { hash } from './hash';

export interface RollbackRequest {
  id: string;
  to: number;
}

const requestSchema = z.object({ to: z.int().min(1), uid: z.string(), generation: z.int() });

/** The annotation that asks to go back to revision `to`, for as long as the spec stays as it is now. */
export function rollbackAnnotation({ metadata: { uid, generation } }: Release, to: number, now: number): string {
  return JSON.stringify({ to, uid, generation, at: new Date(now).toISOString() });
}

/** The rollback that holds the Release. An edit of the spec ends it for good, since a generation never comes back. */
export function requestedRollback({ metadata }: Release, history: History): RollbackRequest | undefined {
  const text = metadata.annotations?.[ROLLBACK_ANNOTATION];
  const request = text === undefined ? undefined : requestSchema.safeParse(parseJson(text)).data;
  if (!request) return undefined;
  const id = hash(text).slice(0, 12);
  // A restore from backup gives a new UID and starts the generations again. It must not deploy what was rolled back.
  const holds =
    request.uid === metadata.uid
      ? request.generation === metadata.generation
      : metadata.generation === 1 && rollbackRequestOf(history.at(-1)) === id;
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

/** Whether a redeploy was asked for after the revision was rendered. */
export function isRedeployDue(release: Release, revision: Revision | undefined): boolean {
  const request = redeployOf(release);
  return request !== undefined && revision?.labels[REDEPLOY_LABEL] !== request;
}
