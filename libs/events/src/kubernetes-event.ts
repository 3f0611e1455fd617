import { CatalogEntries, releaseIdSchema, Releases, ReleaseSets, WARNING_EVENTS } from '@belay/api';
import type { EventOccurrence } from '@belay/k8s';
import * as z from 'zod';
import { EVENT_TYPES, type ReceivedEvent } from './event';

const TYPE = 'belay.dev/event-type';
const ID = 'belay.dev/event-id';
const TIME = 'belay.dev/event-time';
const SOURCE = 'belay.dev/event-source';
const RELEASE = 'belay.dev/event-release';
const REVISION = 'belay.dev/event-revision';

/** The labels of each Kubernetes Event that stands for an event of Belay's, so that one watch finds them all. */
export const EVENT_LABELS = { 'belay.dev/event': 'true' };

const API_VERSIONS = new Map([
  ...[Releases, ReleaseSets, CatalogEntries].map(({ kind, apiVersion }) => [kind, apiVersion] as const),
  ['HelmRelease', 'helm.toolkit.fluxcd.io/v2'],
]);

/** The annotations hold what an Event has no field for, and a time finer than its whole seconds. */
export function toKubernetesEvent(event: ReceivedEvent): EventOccurrence {
  const { object, release, revision } = event;
  const { kind, namespace, name, uid } = object;
  return {
    object: { apiVersion: event.apiVersion ?? API_VERSIONS.get(kind) ?? '', kind, namespace, name, uid },
    type: WARNING_EVENTS.includes(event.type) ? 'Warning' : 'Normal',
    reason: event.reason,
    message: event.message,
    labels: EVENT_LABELS,
    annotations: {
      [TYPE]: event.type,
      [ID]: event.id,
      [TIME]: event.time,
      [SOURCE]: event.source,
      ...(release && { [RELEASE]: `${release.cluster}/${release.namespace}/${release.name}` }),
      ...(revision !== undefined && { [REVISION]: String(revision) }),
    },
  };
}

const releaseSchema = z
  .string()
  .transform((text): unknown => {
    const parts = text.split('/');
    return { cluster: parts.slice(0, -2).join('/'), namespace: parts.at(-2), name: parts.at(-1) };
  })
  .pipe(releaseIdSchema);

const kubernetesEventSchema = z.object({
  metadata: z.object({
    annotations: z.object({
      [TYPE]: z.enum(EVENT_TYPES),
      [ID]: z.string(),
      [TIME]: z.iso.datetime(),
      [SOURCE]: z.string(),
      [RELEASE]: releaseSchema.optional(),
      [REVISION]: z.string().regex(/^\d+$/).transform(Number).optional(),
    }),
  }),
  involvedObject: z.object({
    kind: z.string(),
    namespace: z.string().optional(),
    name: z.string(),
    uid: z.string().default(''),
  }),
  reason: z.string().default(''),
  message: z.string().default(''),
});

/** The event that a core v1 Event was made from, or undefined if it is not one of Belay's. */
export function fromKubernetesEvent(event: unknown): ReceivedEvent | undefined {
  const parsed = kubernetesEventSchema.safeParse(event);
  if (!parsed.success) return undefined;
  const { metadata, involvedObject: object, reason, message } = parsed.data;
  const { [TYPE]: type, [ID]: id, [TIME]: time, [SOURCE]: source } = metadata.annotations;
  const { [RELEASE]: release, [REVISION]: revision } = metadata.annotations;
  return { type, id, time, source, object, reason, message, release, revision };
}
