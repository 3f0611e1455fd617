import { connect, NatsError, type JetStreamManager } from 'nats';
import * as z from 'zod';

const STREAM = 'BELAY';
const STREAM_NOT_FOUND = 10059;

// The schema is repeated here on purpose: the apps' own schema could not catch them breaking the contract.
const cloudEventSchema = z.object({
  specversion: z.literal('1.0'),
  id: z.string(),
  source: z.string(),
  type: z.string().startsWith('dev.belay.'),
  data: z.object({
    object: z.object({ kind: z.string(), namespace: z.string().optional(), name: z.string() }),
    reason: z.string(),
    message: z.string(),
    release: z.object({ cluster: z.string(), namespace: z.string(), name: z.string() }).optional(),
    revision: z.number().optional(),
  }),
});

type EventData = z.infer<typeof cloudEventSchema>['data'];

/** `type` is as in `release.deployed`. `kind`, `namespace` and `name` are those of the object concerned. */
export type StreamEvent = Record<'subject' | 'type' | 'source', string> &
  EventData['object'] &
  Omit<EventData, 'object'>;

/** Every event in Belay's stream, oldest first. */
export function readStream(url: string): Promise<StreamEvent[]> {
  return withStream(url, async ({ streams }) => {
    const { first_seq, messages } = (await streams.info(STREAM)).state;
    const stored = await Promise.all(
      Array.from({ length: messages }, (_, offset) => streams.getMessage(STREAM, { seq: first_seq + offset })),
    );
    return stored.map((entry) => {
      const { type, source, data } = cloudEventSchema.parse(entry.json());
      const { kind, namespace, name } = data.object;
      const { reason, message, release, revision } = data;
      const origin = { subject: entry.subject, type: type.replace('dev.belay.', ''), source };
      return { ...origin, kind, namespace, name, reason, message, release, revision };
    });
  });
}

export async function deleteStream(url: string): Promise<void> {
  await withStream(url, async ({ streams }) => [await streams.delete(STREAM)]);
}

/** Gives nothing if no app has made the stream yet. */
async function withStream<T>(url: string, work: (manager: JetStreamManager) => Promise<T[]>): Promise<T[]> {
  const connection = await connect({ servers: url });
  try {
    return await work(await connection.jetstreamManager({ timeout: 60_000 }));
  } catch (error) {
    if (error instanceof NatsError && error.api_error?.err_code === STREAM_NOT_FOUND) return [];
    throw error;
  } finally {
    await connection.close();
  }
}
