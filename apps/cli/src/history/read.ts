// Reads a Release's revisions as the user, in whichever cluster they are.
import type { Release } from '@belay/api';
import { readHistory, readRelease, type History, type Revision, type StoredRelease } from '@belay/helm';
import { isForbidden, messageOf } from '@belay/k8s';
import { claimOf } from '@belay/releases';
import type { Cluster } from '@belay/runtime';
import { ifReadable, type Session } from '../cluster';
import { inClusterOf, readRecord } from '../read/stored';
import { readTenancy } from '../read/tenancy';

export type HistoryRead<T> =
  | { ok: true; revisions: T[]; history: History; /** Only a reader of the record knows. */ failedTests: number[] }
  /** `because` is a sentence. */
  | { ok: false; because: string };

/** `pick` gets one revision at a time, oldest first, with its content unless that cannot be decoded. */
export async function readRevisions<T>(
  { client }: Session,
  release: Release,
  belayNamespace: string,
  pick: (revision: Revision, content: StoredRelease | undefined) => T,
): Promise<HistoryRead<T>> {
  const tenancy = await readTenancy(client, belayNamespace);
  const claim = claimOf(release, tenancy);
  const readIn = async ({ storage }: Cluster): Promise<{ history: History; revisions: T[] }> => {
    const history = await readHistory(storage, claim.storage);
    const revisions: T[] = [];
    for (const revision of history) revisions.push(pick(revision, await readRelease(storage, revision)));
    return { history, revisions };
  };
  try {
    const read = await inClusterOf({ client, source: client, tenancy }, claim, readIn);
    if (!read.ok) return { ok: false, because: read.failure.message };
    const record = await ifReadable(readRecord(client, claim));
    const failedTests = (record?.spec.tests ?? []).filter(({ passed }) => !passed).map(({ revision }) => revision);
    return { ...read, failedTests };
  } catch (error) {
    if (!isForbidden(error)) throw error;
    const what = claim.access.kubeConfig
      ? 'Its revisions are read with the kubeconfig in a Secret'
      : 'Helm keeps revisions in Secrets';
    return { ok: false, because: `${what}, and you may not read that: ${messageOf(error)}.` };
  }
}
