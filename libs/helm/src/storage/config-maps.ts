import { MOVED_FROM_LABEL } from '@belay/api';
import {
  ConfigMaps,
  formatKey,
  isTerminating,
  metadataOnly,
  Secrets,
  type Call,
  type Client,
  type Key,
  type Kind,
  type KubeObject,
} from '@belay/k8s';
import { HELM_STORAGE_TYPE, HelmStorage, namespaceOf, storageKey, toHistory, type History } from './history';

// With HELM_DRIVER=configmap, Helm keeps revisions in ConfigMaps. They have the names, labels and payloads of its Secrets.

const ConfigMapStorage: Kind<KubeObject> = { ...metadataOnly(ConfigMaps), schema: HelmStorage.schema };

/** The revisions in ConfigMaps of one release, of one namespace, or of the whole cluster. */
export async function readConfigMapRevisions(
  client: Client,
  { namespace, name }: Partial<Key>,
  call: Call = {},
): Promise<History> {
  const labels = { owner: 'helm', ...(name !== undefined && { name }) };
  const stored = await client.list(ConfigMapStorage, { ...call, namespace, labels });
  return toHistory(stored.filter((configMap) => !isTerminating(configMap)));
}

/** Whether the newest Secret is a copy of a ConfigMap: of any, or of one among those given. */
export function endsInCopy(history: History, originals?: History): boolean {
  const uid = history.at(-1)?.labels[MOVED_FROM_LABEL];
  return uid !== undefined && (originals?.some((original) => original.uid === uid) ?? true);
}

/**
 * Moves a release's revisions from ConfigMaps into Secrets. All are copied before any is deleted, and the newest is
 * deleted last, so a move that broke off shows in `endsInCopy`, and is finished by running it again.
 */
export async function moveIntoSecrets(
  client: Client,
  revisions: History,
  { signal }: Call,
): Promise<'moved' | 'changed'> {
  for (const revision of revisions) {
    const key = { ...storageKey(revision), namespace: namespaceOf(revision.release) };
    const original = await client.get(ConfigMaps, key, { signal });
    if (original?.metadata.resourceVersion !== revision.resourceVersion) return 'changed';
    const labels = { ...original.metadata.labels, [MOVED_FROM_LABEL]: revision.uid };
    const data = { release: Buffer.from(original.data?.release ?? '').toString('base64') };
    const copy = { metadata: { ...key, labels }, type: HELM_STORAGE_TYPE, data };

    const existing = await client.get(HelmStorage, key, { signal });
    if (!existing) await client.create(Secrets, copy, { signal });
    else if (existing.metadata.labels?.[MOVED_FROM_LABEL] === revision.uid)
      await client.replace(Secrets, copy, {}, { signal });
    else {
      const cause = `Secret ${formatKey(key)} holds another revision ${revision.number} than the ConfigMap of that name`;
      throw new Error(`${cause}. Delete the history that you do not want`);
    }
  }
  for (const revision of revisions) {
    const { uid, resourceVersion } = revision;
    const outcome = await client.delete(ConfigMapStorage, storageKey(revision), { uid, resourceVersion, signal });
    if (outcome === 'changed') return outcome;
  }
  return 'moved';
}
