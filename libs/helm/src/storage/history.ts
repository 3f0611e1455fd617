import { migrateStorageLabels } from '@belay/api';
import {
  metadataOnly,
  objectMetaSchema,
  Secrets,
  type Call,
  type Client,
  type Key,
  type Kind,
  type KubeObject,
} from '@belay/k8s';
import * as z from 'zod';

export const revisionStatusSchema = z
  .enum([
    'deployed',
    'superseded',
    'failed',
    'uninstalled',
    'uninstalling',
    'pending-install',
    'pending-upgrade',
    'pending-rollback',
    'unknown',
  ])
  .catch('unknown');

export type RevisionStatus = z.infer<typeof revisionStatusSchema>;

/** One stored revision, as far as its Secret's metadata tells. */
export interface Revision {
  release: Key;
  number: number;
  /** The status in the label. Helm finds revisions by it, but acts on the status in the payload. */
  status: RevisionStatus;
  labels: Record<string, string>;
  uid: string;
  resourceVersion: string;
  createdAt: string;
  /** When Helm last rewrote it, in milliseconds on the writer's clock. */
  modifiedAt?: number;
  /** When anybody last changed it, in milliseconds on the API server's clock. */
  writtenAt?: number;
}

/** The revisions of one release, oldest first. */
export type History = readonly Revision[];

// Annotations are left out: kubectl copies a Secret's data into one.
const storageSchema = z.object({
  metadata: objectMetaSchema
    .omit({ annotations: true })
    .extend({ managedFields: z.array(z.object({ time: z.string().optional() })).optional() }),
});

type StorageObject = z.infer<typeof storageSchema>;

/** Helm's Secrets without their contents, which hold the user's values. */
export const HelmStorage: Kind<KubeObject> = { ...metadataOnly(Secrets), schema: storageSchema };
export const HELM_STORAGE_SELECTOR = 'owner=helm';
export const HELM_STORAGE_TYPE = 'helm.sh/release.v1';

const digits = z
  .string()
  .regex(/^\d{1,15}$/)
  .transform(Number);

const storageLabelsSchema = z.object({
  owner: z.literal('helm'),
  name: z.string(),
  version: digits,
  status: revisionStatusSchema,
  modifiedAt: digits.optional().catch(undefined),
});

/** Names the Secret that stores a revision. */
export function storageKey({ release, number }: Pick<Revision, 'release' | 'number'>): Key {
  return { namespace: release.namespace, name: `sh.helm.release.v1.${release.name}.v${number}` };
}

/** The revision that a Secret stores, or undefined if Helm did not name and label it as one. */
export function toRevision({ metadata }: StorageObject): Revision | undefined {
  const { labels = {}, namespace, uid, resourceVersion, creationTimestamp } = metadata;
  const parsed = storageLabelsSchema.safeParse(labels);
  if (!parsed.success) return undefined;

  const { name, version, status, modifiedAt } = parsed.data;
  const writes = metadata.managedFields?.flatMap(({ time }) => (time ? Date.parse(time) : [])) ?? [];
  const revision: Revision = {
    release: { namespace, name },
    number: version,
    status,
    labels: migrateStorageLabels(labels, version),
    uid,
    resourceVersion,
    createdAt: creationTimestamp,
    ...(modifiedAt !== undefined && { modifiedAt: modifiedAt * 1000 }),
    ...(writes.length > 0 && { writtenAt: Math.max(...writes) }),
  };
  return storageKey(revision).name === metadata.name ? revision : undefined;
}

/**
 * The time since which a revision is sure to have stood unchanged. Helm's own label is the last resort: an uninstall
 * copies the old one. All these times are cut to whole seconds.
 */
export function unchangedSince({ createdAt, modifiedAt, writtenAt }: Revision): number {
  return Math.max(Date.parse(createdAt), writtenAt ?? modifiedAt ?? 0) + 1000;
}

export function toHistory(secrets: readonly KubeObject[]): History {
  return secrets.flatMap((secret) => toRevision(secret) ?? []).sort((a, b) => a.number - b.number);
}

/** Reads a release's history live. Unlike `helm history`, it includes revisions that cannot be decoded. */
export async function readHistory(client: Client, release: Key, call: Call = {}): Promise<History> {
  const labels = { owner: 'helm', name: release.name };
  return toHistory(await client.list(HelmStorage, { ...call, namespace: namespaceOf(release), labels }));
}

/** Without a namespace, a list would span the cluster and helm would pick one by itself. */
export function namespaceOf({ namespace, name }: Key): string {
  if (!namespace) throw new TypeError(`Helm release ${name} was given without its namespace.`);
  return namespace;
}

/** The operation of an unfinished revision, as the events of hooks name it. */
export function operationOf(status: RevisionStatus): string {
  return status === 'uninstalling' ? 'delete' : status.replace('pending-', '');
}
