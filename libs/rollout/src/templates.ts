// The templates that stages still have are kept in ControllerRevisions, as a StatefulSet's are. In the status they
// would show values, and could not all fit one object.
import { TEMPLATE_OF_LABEL, type RolloutStatus } from '@belay/api';
import {
  ControllerRevisions,
  ignoring,
  isAlreadyExists,
  metadataOnly,
  parseJson,
  type Client,
  type Kind,
  type KubeObject,
} from '@belay/k8s';
import { hash } from '@belay/releases';
import * as z from 'zod';

const dataSchema = z.object({ template: z.string() });

/** Names a template: any JSON that holds all that goes by stages. */
export function revisionOf(template: unknown): string {
  return hash(template).slice(0, 20);
}

/** The stored templates of one ReleaseSet or CatalogEntry. They are deleted with it. */
export class Templates {
  constructor(
    private readonly client: Client,
    private readonly kind: Kind,
    private readonly owner: KubeObject,
    private readonly namespace: string,
  ) {}

  /** Call it before a status names the template's revision. */
  async store(template: unknown): Promise<void> {
    const { name, uid } = this.owner.metadata;
    const metadata = {
      ...this.keyOf(revisionOf(template)),
      labels: { [TEMPLATE_OF_LABEL]: uid },
      ownerReferences: [{ apiVersion: this.kind.apiVersion, kind: this.kind.kind, name, uid }],
    };
    // As text, it comes back exactly as it was hashed.
    const draft = {
      metadata,
      revision: this.owner.metadata.generation ?? 0,
      data: { template: JSON.stringify(template) },
    };
    await this.client.create(ControllerRevisions, draft).catch(ignoring(isAlreadyExists));
  }

  /** Returns undefined if it is gone, or is not the template of that revision. */
  async load(revision: string): Promise<unknown> {
    const stored = await this.client.get(ControllerRevisions, this.keyOf(revision));
    const template = parseJson(dataSchema.safeParse(stored?.data).data?.template ?? '');
    return template !== undefined && revisionOf(template) === revision ? template : undefined;
  }

  /** Deletes those that the status does not name. Returns false if the owner is no longer the version that has it. */
  async prune({ revision, stages }: RolloutStatus): Promise<boolean> {
    const used = [revision, ...stages.flatMap((stage) => stage.revision ?? [])].map((each) => this.keyOf(each).name);
    const unused = (await this.list()).filter(({ metadata }) => !used.includes(metadata.name));
    if (unused.length === 0) return true;
    // Another replica may have moved on, and stored a template that this status does not know.
    const live = await this.client.get(this.kind, this.owner.metadata);
    if (live?.metadata.resourceVersion !== this.owner.metadata.resourceVersion) return false;
    for (const { metadata } of unused) await this.client.delete(ControllerRevisions, metadata, { uid: metadata.uid });
    return true;
  }

  /** Whether the garbage collector has cut them loose from their owner, as it does for `--cascade=orphan`. */
  async areOrphaned(): Promise<boolean> {
    return (await this.list()).some(({ metadata }) => !metadata.ownerReferences?.length);
  }

  private list(): Promise<KubeObject[]> {
    const labelSelector = `${TEMPLATE_OF_LABEL}=${this.owner.metadata.uid}`;
    return this.client.list(metadataOnly(ControllerRevisions), { namespace: this.namespace, labelSelector });
  }

  private keyOf(revision: string): { namespace: string; name: string } {
    const { name, uid } = this.owner.metadata;
    return { namespace: this.namespace, name: `${name}-${hash([uid, revision]).slice(0, 10)}` };
  }
}
