import { EVENT_TYPES, ownerRefSchema, releaseIdSchema, type EventType, type ReleaseId } from '@belay/api';
import { parseJson, type Log } from '@belay/k8s';
import { LRUCache } from 'lru-cache';
import type { Msg } from 'nats';
import * as z from 'zod';

export { EVENT_TYPES, type EventType };

/** Reports what happened to an object, so that subscribers can enqueue it. It never carries a command or a secret. */
export interface BelayEvent {
  type: EventType;
  object: { kind: string; namespace?: string; name: string; uid: string };
  reason: string;
  message: string;
  release?: ReleaseId;
  revision?: number;
  /** The apiVersion of `object`, for its Kubernetes Event. A Release or a HelmRelease does not need it. */
  apiVersion?: string;
}

export interface ReceivedEvent extends BelayEvent {
  id: string;
  /** RFC 3339. */
  time: string;
  source: string;
}

const TYPE_PREFIX = 'dev.belay.';

const cloudEventSchema = z.object({
  specversion: z.literal('1.0'),
  id: z.string().min(1).max(256),
  source: z.string().min(1),
  type: z
    .string()
    .startsWith(TYPE_PREFIX)
    .transform((type) => type.slice(TYPE_PREFIX.length))
    .pipe(z.enum(EVENT_TYPES)),
  time: z.iso.datetime({ offset: true }),
  data: z.object({
    object: ownerRefSchema.partial({ namespace: true }),
    reason: z.string(),
    message: z.string(),
    release: releaseIdSchema.optional(),
    revision: z.int().optional(),
  }),
});

/** The CloudEvents 1.0 body. Fields are picked one by one, so a caller's wider object leaks nothing. */
export function encodeEvent(event: ReceivedEvent): string {
  const { id, source, type, time, object, reason, message, release, revision } = event;
  return JSON.stringify({
    specversion: '1.0',
    id,
    source,
    type: TYPE_PREFIX + type,
    time,
    datacontenttype: 'application/json',
    data: {
      object: { kind: object.kind, namespace: object.namespace, name: object.name, uid: object.uid },
      reason,
      message,
      release: release && { cluster: release.cluster, namespace: release.namespace, name: release.name },
      revision,
    },
  });
}

export type Decoded = { ok: true; event: ReceivedEvent } | { ok: false; problem: string };

/** A problem names the fields at fault and never quotes the body, which may be anybody's. */
export function decodeEvent(body: string): Decoded {
  const json = parseJson(body);
  if (json === undefined) return { ok: false, problem: 'it is not JSON' };
  const parsed = cloudEventSchema.safeParse(json);
  if (!parsed.success) {
    const fields = parsed.error.issues.map((issue) => issue.path.join('.') || 'body');
    return { ok: false, problem: `it has no valid ${[...new Set(fields)].join(', ')}` };
  }
  const { id, source, type, time, data } = parsed.data;
  return { ok: true, event: { id, source, type, time, ...data } };
}

/** The event in a message. Returns undefined, with a warning, if it holds none, or one of a type that is not expected. */
export function eventIn(
  message: Pick<Msg, 'subject' | 'string'>,
  log: Log | undefined,
  expected: readonly EventType[] = EVENT_TYPES,
): ReceivedEvent | undefined {
  const decoded = decodeEvent(message.string());
  if (decoded.ok && expected.includes(decoded.event.type)) return decoded.event;
  const problem = decoded.ok ? 'its type is not that of its subject' : decoded.problem;
  log?.warn({ subject: message.subject, problem }, 'ignored a message that is not a Belay event');
  return undefined;
}

/** An event whose acknowledgement was lost is published again, so a reader remembers the ids that it has seen. */
export function recentIds(): LRUCache<string, true> {
  return new LRUCache({ max: 10_000 });
}
