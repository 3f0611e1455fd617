// A HelmRelease that something applies cannot be moved in the cluster: it would come back, and not suspended.
import { NAME_LABEL, NAMESPACE_LABEL } from '@belay/flux';
import { anyKind, formatKey, isForbidden, type Client, type KubeObject } from '@belay/k8s';
import * as z from 'zod';

export interface Applier {
  /** As in `Kustomization flux-system/apps`. */
  name: string;
  /** What on the object says so. */
  sign: string;
  /** Whether the HelmRelease is a template of a chart, rather than a file. */
  isChart?: boolean;
  /** Whether its `healthChecks` name the HelmRelease. */
  checksHealth?: boolean;
  /** Whether it decrypts files or substitutes variables from Secrets, or the user may not read whether it does. */
  mayFillInSecrets?: boolean;
}

const Kustomizations = anyKind('kustomize.toolkit.fluxcd.io/v1', 'Kustomization');

const kustomizationSchema = z.object({
  spec: z
    .object({
      healthChecks: z
        .array(z.object({ kind: z.string(), name: z.string(), namespace: z.string().optional() }))
        .default([]),
      decryption: z.object({}).optional(),
      postBuild: z.object({ substituteFrom: z.array(z.object({ kind: z.string() })).default([]) }).prefault({}),
    })
    .prefault({}),
  status: z.object({ inventory: z.object({ entries: z.array(z.object({ id: z.string() })) }).optional() }).prefault({}),
});

/** `type` is the object's group and kind as Flux's inventories spell them, as in `belay.dev_Release`. */
export async function findApplier(client: Client, object: KubeObject, type: string): Promise<Applier | undefined> {
  const { labels = {}, annotations = {}, ownerReferences = [] } = object.metadata;
  const keyIn = (map: Record<string, string>, name: string, namespace: string): string | undefined =>
    map[name] && formatKey({ name: map[name], namespace: map[namespace] });

  const helmRelease = keyIn(annotations, 'meta.helm.sh/release-name', 'meta.helm.sh/release-namespace');
  if (helmRelease) {
    const parent = keyIn(labels, NAME_LABEL, NAMESPACE_LABEL);
    return {
      name: `Helm release ${helmRelease}${parent ? ` of ${parent}` : ''}`,
      sign: 'annotation meta.helm.sh/release-name',
      isChart: true,
    };
  }
  const owner = ownerReferences.find(({ controller }) => controller === true);
  if (owner) return { name: `${owner.kind} ${owner.name}`, sign: 'owner reference' };
  const set = keyIn(labels, 'resourceset.fluxcd.controlplane.io/name', 'resourceset.fluxcd.controlplane.io/namespace');
  if (set) return { name: `ResourceSet ${set}`, sign: 'label resourceset.fluxcd.controlplane.io/name' };
  const [application] = (annotations['argocd.argoproj.io/tracking-id'] ?? '').split(':');
  const argo = application || labels['argocd.argoproj.io/instance'];
  const sign = application ? 'annotation argocd.argoproj.io/tracking-id' : 'label argocd.argoproj.io/instance';
  return argo ? { name: `Argo CD's Application ${argo}`, sign } : findKustomization(client, object, type);
}

async function findKustomization(client: Client, { metadata }: KubeObject, type: string): Promise<Applier | undefined> {
  const { 'kustomize.toolkit.fluxcd.io/name': name, 'kustomize.toolkit.fluxcd.io/namespace': namespace } =
    metadata.labels ?? {};
  if (!name) return undefined;
  const applier = {
    name: `Kustomization ${formatKey({ namespace, name })}`,
    sign: 'label kustomize.toolkit.fluxcd.io/name',
  };
  const found = namespace
    ? await client.get(Kustomizations, { namespace, name }).catch((error: unknown) => {
        if (!isForbidden(error)) throw error;
        return 'forbidden' as const;
      })
    : undefined;
  // A Kustomization that cannot be read may be about to be restored, so only its inventory can clear the object.
  const { spec, status } = kustomizationSchema.safeParse(found).data ?? {};
  const id = `${metadata.namespace}_${metadata.name}_${type}`;
  if (status?.inventory?.entries.every((entry) => entry.id !== id)) return undefined;
  const checksHealth = spec?.healthChecks.some(
    (each) =>
      type.endsWith(`_${each.kind}`) &&
      formatKey({ ...each, namespace: each.namespace ?? namespace }) === formatKey(metadata),
  );
  const mayFillInSecrets =
    found === 'forbidden' ||
    spec?.decryption !== undefined ||
    spec?.postBuild.substituteFrom.some(({ kind }) => kind === 'Secret');
  return { ...applier, checksHealth, mayFillInSecrets };
}

export const HELM_RELEASE_TYPE = 'helm.toolkit.fluxcd.io_HelmRelease';
export const RELEASE_TYPE = 'belay.dev_Release';
