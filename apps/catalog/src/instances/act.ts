import {
  CATALOG_FINALIZER,
  INSTANCE_ANNOTATION,
  INSTANCE_LABEL,
  instancesOf,
  Releases,
  type Release,
} from '@belay/api';
import type { App, ReconcileContext } from '@belay/controller';
import {
  addFinalizer,
  isAlreadyExists,
  isTerminating,
  withMetadata,
  type EventRecorder,
  type KubeObject,
  type Written,
} from '@belay/k8s';
import { linkOf } from '@belay/releases';
import { removeCatalogFinalizer } from '@belay/runtime';
import { isRefusal } from '../refusal';
import type { Step } from './decide';
import { kindKey, ownRelease, type Facts } from './facts';
import { bondOf, POLICY, releaseFor, retiredLabels } from './release';

export interface Actor {
  app: App;
  recorder: EventRecorder;
  log: ReconcileContext['log'];
}

/** What the write has changed of the facts, or undefined if they must be read again. */
type News = Partial<Facts> | undefined;

export async function act(actor: Actor, facts: Facts, step: Step): Promise<News> {
  try {
    return await write(actor, facts, step);
  } catch (error) {
    if (isAlreadyExists(error)) return undefined;
    if (!isRefusal(error)) throw error;
    if (step.action === 'create' || step.action === 'update') return { refusal: error.message };
    // A schema that has tightened can refuse any change to a live instance. The bond covers its deletion meanwhile.
    if (!['protect', 'let go'].includes(step.action) || !facts.instance || isTerminating(facts.instance)) throw error;
    actor.log.warn({ error: error.message }, 'cannot change the finalizer');
    return {};
  }
}

async function write({ app, recorder, log }: Actor, facts: Facts, step: Step): Promise<News> {
  const { client } = app;
  /** The instance was read after the Release, so it is no older than that spec. Of a later spec that is not known. */
  const isAsRead = (live: KubeObject): boolean =>
    live.metadata.generation === facts.release?.metadata.generation && linkOf(live) !== undefined;
  const asRelease = (written: Written<Release>): News =>
    written.outcome !== 'gone' && isAsRead(written.object) ? { release: written.object } : undefined;
  /** A Release whose link someone has just taken off is no longer the catalog's to write. */
  const amend = (
    release: Release,
    change: (metadata: Release['metadata']) => Partial<Release['metadata']>,
  ): Promise<Written<Release>> =>
    client.patch(
      Releases,
      release,
      (live) => ownRelease({ ...facts, release: live }) && withMetadata(live, change(live.metadata)),
    );

  switch (step.action) {
    case 'create': {
      const release = await client.create(Releases, releaseFor(step.entry, step.instance));
      log.info({}, 'created the Release');
      return { release };
    }
    case 'bond':
      return asRelease(
        await amend(step.release, ({ labels, annotations }) => ({
          labels: without(labels, [INSTANCE_LABEL.missing]),
          annotations: {
            ...annotations,
            [INSTANCE_ANNOTATION.uid]: step.instance.metadata.uid,
            [INSTANCE_ANNOTATION.bond]: bondOf(step.crd, step.release),
          },
        })),
      );
    case 'update': {
      const { entry, instance, crd, release } = step;
      await amend(release, ({ labels }) => ({ labels: without(labels, retiredLabels(entry, release)) }));
      const { metadata, spec } = releaseFor(entry, instance, { crd, release });
      const desired = { metadata: { ...metadata, uid: release.metadata.uid }, spec };
      // A slow or frozen replica must not write old values over another's, nor an old deletion policy over a person's.
      const written = await client.replace(Releases, desired, POLICY, { onlyIf: isAsRead });
      return written.outcome === 'written' ? { release: written.object } : asRelease(written);
    }
    case 'protect': {
      const written = await client.patch(instancesOf(step.crd), step.instance, (live) =>
        isTerminating(live) ? undefined : addFinalizer(live, CATALOG_FINALIZER),
      );
      const isSame =
        written.outcome !== 'gone' && written.object.metadata.generation === step.instance.metadata.generation;
      return isSame ? { instance: written.object } : undefined;
    }
    case 'let go':
      await removeCatalogFinalizer(client, instancesOf(step.crd), step.instance);
      return undefined;
    case 'report':
      // Only onto the version that was read: a status from another replica's later look must not be written over.
      await client.patchStatus(instancesOf(step.crd), step.instance, (live) =>
        live.metadata.resourceVersion === step.instance.metadata.resourceVersion
          ? { ...live, status: step.status }
          : undefined,
      );
      return {};
    case 'delete': {
      const { uid, resourceVersion } = step.release.metadata;
      const outcome = await client.delete(Releases, step.release.metadata, { uid, resourceVersion });
      if (outcome === 'deleted') log.info({}, 'deleted the Release of a deleted instance');
      return undefined;
    }
    case 'flag': {
      const written = await amend(step.release, ({ labels }) => ({
        labels: { ...labels, [INSTANCE_LABEL.missing]: 'true' },
      }));
      if (written.outcome !== 'written') return asRelease(written);
      const { namespace, name, uid } = step.release.metadata;
      const message =
        `${kindKey(facts.address)} ${facts.address.name} is gone, and nobody is known to have deleted it, so this Release stays. ` +
        'Create that object again to go on, or delete this Release to uninstall.';
      const object = { apiVersion: Releases.apiVersion, kind: Releases.kind, namespace, name, uid };
      recorder.record({ object, type: 'Warning', reason: 'InstanceMissing', message });
      log.warn({}, 'a Release has lost its instance, and stays');
      return asRelease(written);
    }
  }
}

function without(labels: Record<string, string> = {}, keys: readonly string[]): Record<string, string> {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !keys.includes(key)));
}
