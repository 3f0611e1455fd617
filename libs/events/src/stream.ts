import { DiscardPolicy, nanos, NatsError, StorageType, type NatsConnection, type StreamInfo } from 'nats';
import { ALL_SUBJECTS } from './subject';

export const STREAM = 'BELAY';

const STREAM_NOT_FOUND = 10059;
const DAY = 24 * 60 * 60 * 1000;

export async function findStream(connection: NatsConnection): Promise<StreamInfo | undefined> {
  const { streams } = await connection.jetstreamManager({ checkAPI: false });
  try {
    return await streams.info(STREAM);
  } catch (error) {
    if (!(error instanceof NatsError)) throw error;
    if (error.api_error?.err_code === STREAM_NOT_FOUND) return undefined;
    throw error.code === '503' && !error.api_error ? new Error('JetStream is not enabled on the server') : error;
  }
}

/** A stream that exists is left as it is: its limits may be an operator's. Replicas that race make the same one. */
export async function ensureStream(connection: NatsConnection): Promise<'found' | 'created'> {
  if (await findStream(connection)) return 'found';
  const { streams } = await connection.jetstreamManager({ checkAPI: false });
  await streams.add({
    name: STREAM,
    description: "The timeline of Belay's events",
    subjects: [ALL_SUBJECTS],
    storage: StorageType.File,
    discard: DiscardPolicy.Old,
    max_age: nanos(30 * DAY),
    max_bytes: 128 * 1024 * 1024,
    // This limit keeps one release that fails again and again from pushing out the history of the others.
    max_msgs_per_subject: 100,
  });
  return 'created';
}
