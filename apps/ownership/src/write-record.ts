import { Ownerships, type Ownership, type OwnershipSpec } from '@belay/api';
import { ignoring, isAlreadyExists, unlessChanged, type Client } from '@belay/k8s';
import { fitSpec, recordName, type RecordKey } from '@belay/releases';

/** What a write left. After a deletion there is no record. */
export interface WrittenRecord {
  record?: Ownership;
}

/**
 * Creates or replaces the record, or deletes it if there is no `spec`. Returns undefined and writes nothing if the
 * record has changed since it was read, because the decision may then be out of date.
 */
export async function writeRecord(
  client: Client,
  { recordKey, record }: { recordKey: RecordKey; record: Ownership | undefined },
  spec: OwnershipSpec | undefined,
): Promise<WrittenRecord | undefined> {
  if (!spec) {
    return record && (await client.delete(Ownerships, record.metadata, record.metadata)) === 'deleted' ? {} : undefined;
  }
  if (record) {
    const written = await client.patch(Ownerships, record, unlessChanged({ ...record, spec: fitSpec(spec) }));
    return written.outcome === 'written' ? { record: written.object } : undefined;
  }
  const draft = { metadata: { name: recordName(recordKey) }, spec: fitSpec(spec) };
  const created = await client.create(Ownerships, draft).catch(ignoring(isAlreadyExists));
  return created && { record: created };
}
