import { formatKey, isAlreadyExists, Secrets, type Call, type Client, type Key } from '@belay/k8s';
import { readHistory, storageKey } from './history';

/**
 * Copies a release's revisions into another namespace, with their payloads byte for byte, and leaves the originals.
 * A copy that broke off is finished by running it again. It overwrites nothing.
 */
export async function copyHistory(
  client: Client,
  from: Key,
  namespace: string,
  { keepsLabel, signal }: Call & { keepsLabel: (key: string) => boolean },
): Promise<void> {
  for (const revision of await readHistory(client, from, { signal })) {
    const secret = await client.get(Secrets, storageKey(revision), { signal });
    if (!secret) throw new Error(`revision ${revision.number} of ${formatKey(from)} was deleted during its copy`);
    const key = { namespace, name: secret.metadata.name };
    const labels = Object.fromEntries(Object.entries(revision.labels).filter(([label]) => keepsLabel(label)));
    try {
      await client.create(Secrets, { metadata: { ...key, labels }, type: secret.type, data: secret.data }, { signal });
    } catch (error) {
      if (!isAlreadyExists(error)) throw error;
      if ((await client.get(Secrets, key, { signal }))?.data?.release === secret.data?.release) continue;
      const cause = `Secret ${formatKey(key)} holds another revision ${revision.number} than the one in namespace ${from.namespace}`;
      throw new Error(`${cause}. Delete the history that you do not want`, { cause: error });
    }
  }
}
