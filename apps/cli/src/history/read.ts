// Reads a Release's revisions as the user, in whichever cluster they are.
import { Ownerships, type Release } from '@belay/api';
import { readHistory, readRelease, type History, type Revision, type StoredRelease } from '@belay/helm';
import { isForbidden, messageOf, type Client } from '@belay/k8s';
import { claimOf, recordNameOf } from '@belay/releases';
import { Clusters } from '@belay/runtime';
import { ifReadable, tenancyOf, type Session } from '../cluster';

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
  const tenancy = tenancyOf(belayNamespace);
  const claim = claimOf(release, tenancy);
  const readIn = async (storage: Client): Promise<{ history: History; revisions: T[] }> => {
    const history = await readHistory(storage, claim.storage);
    const revisions: T[] = [];
    for (const revision of history) revisions.push(pick(revision, await readRelease(storage, revision)));
    return { history, revisions };
  };
  try {
    const read = claim.access.kubeConfig
      ? await Clusters.forPerson(client, client, tenancy).use(claim, ({ storage }) => readIn(storage))
      : { ok: true as const, ...(await readIn(client)) };
    if (!read.ok) return { ok: false, because: read.failure.message.replace('; Belay keeps trying', '') };
    const name = recordNameOf(claim);
    const record = name ? await ifReadable(client.get(Ownerships, { name })) : undefined;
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
