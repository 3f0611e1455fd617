import { instancesOf, Releases, type CatalogEntry, type EntryRevision } from '@belay/api';
import { isRefusal, isTerminating, type Client, type CustomResourceDefinition } from '@belay/k8s';
import { sentence } from '@belay/releases';
import { INSTANCE_POLICY, instanceRelease, TemplateError, type InstanceMember, type Stamp } from '@belay/rollout';
import { LRUCache } from 'lru-cache';

/** The updates that were refused, as by a policy of one namespace. Such an instance holds up no other. */
export class Refusals {
  private readonly messages = new LRUCache<string, string>({ max: 10_000, ttl: 600_000 });

  of(member: InstanceMember, revision: string): string | undefined {
    return this.messages.get(keyOf(member, revision));
  }

  add(member: InstanceMember, revision: string, message: string): void {
    this.messages.set(keyOf(member, revision), `Its Release cannot be written: ${sentence(message)}`);
  }
}

function keyOf({ release }: InstanceMember, revision: string): string {
  return [release?.metadata.uid, release?.metadata.generation, revision].join();
}

export interface MemberUpdate {
  entry: CatalogEntry;
  crd: CustomResourceDefinition;
  revision: EntryRevision;
  member: InstanceMember;
  stamp: Stamp;
}

/** Gives an instance's Release a revision, unless it has changed since it was seen. Returns the refusal, if any. */
export async function updateMember(client: Client, update: MemberUpdate): Promise<string | undefined> {
  const { entry, crd, revision, stamp, member } = update;
  const { release } = member;
  // The instance is read after the Release, so its values are no older than those that they replace.
  const instance = await client.get(instancesOf(crd), member.instance.metadata);
  if (!release || !instance || isTerminating(instance)) return undefined;
  const { uid, resourceVersion } = release.metadata;
  try {
    const { metadata, spec } = instanceRelease(entry, instance, { revision, stamp }, { crd, release });
    await client.replace(Releases, { metadata: { ...metadata, uid }, spec }, INSTANCE_POLICY, {
      onlyIf: (live) => live.metadata.resourceVersion === resourceVersion,
    });
    return undefined;
  } catch (error) {
    if (isRefusal(error) || error instanceof TemplateError) return error.message;
    throw error;
  }
}
