import { INSTANCE_ANNOTATION, INSTANCE_LABEL, Releases, type Release } from '@belay/api';
import {
  withMetadata,
  type Client,
  type Draft,
  type EventRecorder,
  type KubeObject,
  type Log,
  type Written,
} from '@belay/k8s';
import { linkOf } from '@belay/releases';
import { bindingOf, INSTANCE_POLICY, retiredLabels } from '@belay/rollout';
import { kindKey, ownRelease, type ChangedFacts, type Facts, type InstanceWithCrd } from '../facts';

type InstanceWithRelease = InstanceWithCrd & { release: Release };

export async function createRelease(client: Client, desired: Draft<Release>, log: Log): Promise<ChangedFacts> {
  const release = await client.create(Releases, desired);
  log.info({}, 'created the Release');
  return { release };
}

export async function bindRelease(
  client: Client,
  facts: Facts,
  { crd, instance, release }: InstanceWithRelease,
): Promise<ChangedFacts> {
  const written = await patchMetadata(client, facts, release, ({ labels, annotations }) => ({
    labels: without(labels, [INSTANCE_LABEL.missing]),
    annotations: {
      ...annotations,
      [INSTANCE_ANNOTATION.uid]: instance.metadata.uid,
      [INSTANCE_ANNOTATION.bond]: bindingOf(crd, release),
    },
  }));
  return afterWrite(facts, written);
}

export async function updateRelease(
  client: Client,
  facts: Facts,
  { release, desired: { metadata, spec } }: { release: Release; desired: Draft<Release> },
): Promise<ChangedFacts> {
  await patchMetadata(client, facts, release, ({ labels }) => ({
    labels: without(labels, facts.entry ? retiredLabels(facts.entry, release) : []),
  }));
  const desired = { metadata: { ...metadata, uid: release.metadata.uid }, spec };
  // A slow or frozen replica must not write old values over another's, nor an old deletion policy over a person's.
  const written = await client.replace(Releases, desired, INSTANCE_POLICY, { onlyIf: (live) => isAsRead(facts, live) });
  return written.outcome === 'written' ? { release: written.object } : afterWrite(facts, written);
}

export async function deleteRelease(client: Client, { metadata }: Release, log: Log): Promise<ChangedFacts> {
  const { uid, resourceVersion } = metadata;
  const outcome = await client.delete(Releases, metadata, { uid, resourceVersion });
  if (outcome === 'deleted') log.info({}, 'deleted the Release of a deleted instance');
  return undefined;
}

export async function markInstanceMissing(
  client: Client,
  recorder: EventRecorder,
  facts: Facts,
  release: Release,
  log: Log,
): Promise<ChangedFacts> {
  const written = await patchMetadata(client, facts, release, ({ labels }) => ({
    labels: { ...labels, [INSTANCE_LABEL.missing]: 'true' },
  }));
  if (written.outcome === 'written') {
    const { namespace, name, uid } = release.metadata;
    const message =
      `${kindKey(facts.address)} ${facts.address.name} is gone, and nobody is known to have deleted it, so this Release stays. ` +
      'Create that object again to go on, or delete this Release to uninstall.';
    const object = { apiVersion: Releases.apiVersion, kind: Releases.kind, namespace, name, uid };
    recorder.record({ object, type: 'Warning', reason: 'InstanceMissing', message });
    log.warn({}, 'a Release has lost its instance, and stays');
  }
  return afterWrite(facts, written);
}

/** Writes nothing if someone has just removed the Release's link to the instance. */
function patchMetadata(
  client: Client,
  facts: Facts,
  release: Release,
  change: (metadata: Release['metadata']) => Partial<Release['metadata']>,
): Promise<Written<Release>> {
  return client.patch(
    Releases,
    release,
    (live) => ownRelease({ ...facts, release: live }) && withMetadata(live, change(live.metadata)),
  );
}

/** The instance was read after the Release, so it is no older than that spec. It may be older than a later spec. */
function isAsRead({ release }: Facts, live: KubeObject): boolean {
  return live.metadata.generation === release?.metadata.generation && linkOf(live) !== undefined;
}

function afterWrite(facts: Facts, written: Written<Release>): ChangedFacts {
  return written.outcome !== 'gone' && isAsRead(facts, written.object) ? { release: written.object } : undefined;
}

function without(labels: Record<string, string> = {}, keys: readonly string[]): Record<string, string> {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !keys.includes(key)));
}
