// The templates that stages still have are kept in ControllerRevisions, as a StatefulSet's are, and are deleted with
// their set. In the status they would show values, and could not all fit one object.
import { ReleaseSets, TEMPLATE_OF_LABEL, type ReleaseSet } from '@belay/api';
import {
  ControllerRevisions,
  isAlreadyExists,
  isRefusal,
  metadataOnly,
  parseJson,
  type Client,
  type Key,
  type KubeObject,
  type Log,
} from '@belay/k8s';
import { hash } from '@belay/releases';
import type { SetTemplate } from '@belay/rollout';
import * as z from 'zod';

const dataSchema = z.object({ template: z.string() });

export function revisionOf(template: unknown): string {
  return hash(template).slice(0, 20);
}

/** The revisions that the set's status names. */
export function revisionsInUse({ status: { rollout } }: ReleaseSet): string[] {
  return rollout ? [rollout.revision, ...rollout.stages.flatMap(({ revision }) => revision ?? [])] : [];
}

/**
 * Call it before a status names the template's revision. If the API server refuses, the rollout is still safe: a
 * cluster that joins a later stage is then held until its turn.
 */
export async function storeTemplate(client: Client, set: ReleaseSet, template: SetTemplate, log: Log): Promise<void> {
  const { name, uid, generation = 0 } = set.metadata;
  const metadata = {
    ...keyOf(set, revisionOf(template)),
    labels: { [TEMPLATE_OF_LABEL]: uid },
    ownerReferences: [{ apiVersion: ReleaseSets.apiVersion, kind: ReleaseSets.kind, name, uid }],
  };
  // As text, it comes back exactly as it was hashed.
  const data = { template: JSON.stringify(template) };
  try {
    await client.create(ControllerRevisions, { metadata, revision: generation, data });
  } catch (error) {
    if (isRefusal(error)) log.warn({ status: error.status }, 'cannot store the template');
    else if (!isAlreadyExists(error)) throw error;
  }
}

/** Returns undefined if it is gone, or is not the template of that revision. */
export async function loadTemplate(
  client: Client,
  set: ReleaseSet,
  revision: string,
): Promise<SetTemplate | undefined> {
  const stored = await client.get(ControllerRevisions, keyOf(set, revision));
  const template = parseJson(dataSchema.safeParse(stored?.data).data?.template ?? '');
  // What has the hash of a template that this app stored is that template.
  return template !== undefined && revisionOf(template) === revision ? (template as SetTemplate) : undefined;
}

/** Deletes those that the status does not name. Returns false if the set is no longer the version that has it. */
export async function deleteUnusedTemplates(client: Client, set: ReleaseSet): Promise<boolean> {
  const used = revisionsInUse(set).map((revision) => keyOf(set, revision).name);
  const unused = (await listTemplates(client, set)).filter(({ metadata }) => !used.includes(metadata.name));
  if (unused.length === 0) return true;
  // Another replica may have moved on, and stored a template that this status does not know.
  const live = await client.get(ReleaseSets, set.metadata);
  if (live?.metadata.resourceVersion !== set.metadata.resourceVersion) return false;
  for (const { metadata } of unused) await client.delete(ControllerRevisions, metadata, { uid: metadata.uid });
  return true;
}

/** Whether the garbage collector has removed their owner reference, as it does for `--cascade=orphan`. */
export async function areTemplatesOrphaned(client: Client, set: ReleaseSet): Promise<boolean> {
  return (await listTemplates(client, set)).some(({ metadata }) => !metadata.ownerReferences?.length);
}

function listTemplates(client: Client, { metadata: { namespace, uid } }: ReleaseSet): Promise<KubeObject[]> {
  return client.list(metadataOnly(ControllerRevisions), { namespace, labels: { [TEMPLATE_OF_LABEL]: uid } });
}

function keyOf({ metadata: { namespace, name, uid } }: ReleaseSet, revision: string): Required<Key> {
  return { namespace, name: `${name}-${hash([uid, revision]).slice(0, 10)}` };
}
