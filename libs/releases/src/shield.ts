import { groupOf, type Finding } from '@belay/helm';
import { isForbidden, metadataOnly, withMetadata } from '@belay/k8s';
import type { Cluster } from './clusters';

const KEEP = { 'helm.sh/resource-policy': 'keep' };

/**
 * Marks each kept object as such in the cluster. An upgrade prunes by the live annotation alone, and so would
 * delete a CRD, or an object that only the chart asks to keep. Taking them out of the stored manifest instead
 * would blind Helm to the fields that the new chart drops from those that stay.
 */
export async function shield({ client }: Cluster, findings: readonly Finding[]): Promise<void> {
  for (const { ref } of findings.filter(({ state }) => state === 'kept')) {
    const served = await client.discoverAnyVersion(groupOf(ref), ref.kind);
    if (!served) continue;
    const kind = metadataOnly(served);
    try {
      const object = await client.get(kind, { name: ref.name, namespace: kind.namespaced ? ref.namespace : undefined });
      if (!object) continue;
      await client.patch(kind, object, (live) =>
        withMetadata(live, { annotations: { ...live.metadata.annotations, ...KEEP } }),
      );
    } catch (error) {
      // Helm runs as the same identity, and says which right is missing.
      if (!isForbidden(error)) throw error;
    }
  }
}
