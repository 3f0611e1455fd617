import { formatKey, isAlreadyExists, Secrets, type Call, type Client, type Key } from '@belay/k8s';
import { HELM_STORAGE_TYPE, readHistory, storageKey } from './history';
import { packRelease } from './release';
import { withRelease } from './revision';

/**
 * Copies a release's revisions into another namespace, and leaves the originals. Other people may read that one, and
 * any value may have come from a Secret, so the values and the notes are left out.
 * A copy that broke off is finished by running it again. It overwrites nothing.
 */
export async function copyHistory(
  client: Client,
  from: Key,
  namespace: string,
  { keepsLabel, signal }: Call & { keepsLabel: (key: string) => boolean },
): Promise<void> {
  for (const revision of await readHistory(client, from, { signal })) {
    const release = await withRelease(client, revision, { signal }, ({ info: { notes: _, ...info }, ...stored }) =>
      packRelease({ ...stored, info, json: { chart: stored.json.chart } }),
    );
    // Nothing can be taken out of a revision that cannot be decoded, and Helm would skip it anyway.
    if (!release) continue;
    const data = { release };
    const key = { ...storageKey(revision), namespace };
    const labels = Object.fromEntries(Object.entries(revision.labels).filter(([label]) => keepsLabel(label)));
    try {
      await client.create(Secrets, { metadata: { ...key, labels }, type: HELM_STORAGE_TYPE, data }, { signal });
    } catch (error) {
      if (!isAlreadyExists(error)) throw error;
      if ((await client.get(Secrets, key, { signal }))?.data?.release === data.release) continue;
      const cause = `Secret ${formatKey(key)} holds another revision ${revision.number} than the one in namespace ${from.namespace}`;
      throw new Error(`${cause}. Delete the history that you do not want`, { cause: error });
    }
  }
}
