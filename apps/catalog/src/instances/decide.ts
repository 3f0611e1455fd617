import { isDeepStrictEqual } from 'node:util';
import {
  CATALOG_FINALIZER,
  INSTANCE_ANNOTATION,
  INSTANCE_LABEL,
  UNINSTALL_FINALIZER,
  type InstanceStatus,
  type Release,
} from '@belay/api';
import { hasFinalizer, isTerminating, type CustomResourceDefinition, type Draft } from '@belay/k8s';
import { bindingOf, isUpToDate } from '@belay/rollout';
import { ownRelease, type Facts, type InstanceWithCrd, type OwnRelease } from './facts';
import { statusOf } from './messages';
import { desiredRelease } from './desired';

export type InstanceStep =
  | (InstanceWithCrd & { action: 'create'; desired: Draft<Release> })
  | (InstanceWithCrd & { action: 'update'; release: Release; desired: Draft<Release> })
  | (InstanceWithCrd & { action: 'bind'; release: Release })
  | (InstanceWithCrd & { action: 'add finalizer' | 'remove finalizer' })
  | (InstanceWithCrd & { action: 'report'; status: InstanceStatus })
  | { action: 'delete'; release: Release }
  | { action: 'mark missing'; release: Release };

/** Returns all the steps that are due, in order. Doing one step may change what the others are. */
export function decide(facts: Facts): InstanceStep[] {
  const { crd, instance, crdState } = facts;
  if (crdState === 'unknown') return [];
  if (!crd || !instance) return withoutInstance(facts);
  if (isTerminating(instance)) return whileDeleting(facts, { crd, instance });
  return crdState === 'deleted' ? [] : whileLive(facts, { crd, instance });
}

/**
 * An instance is missing if it was deleted without its finalizer. But it may also have been lost with its CRD, or not
 * be restored yet, and then its Release must stay.
 */
function withoutInstance(facts: Facts): InstanceStep[] {
  const { crd, crdState } = facts;
  const release = ownRelease(facts);
  if (!release || isTerminating(release)) return [];
  if (crd && hasBinding(crd, release) && crdState === 'present') return [{ action: 'delete', release }];
  return release.metadata.labels[INSTANCE_LABEL.missing] ? [] : [{ action: 'mark missing', release }];
}

function whileDeleting(facts: Facts, subject: InstanceWithCrd): InstanceStep[] {
  const release = ownRelease(facts);
  if (!release || facts.crdState === 'deleted' || wentWithEarlierCrd(subject, release)) {
    return hasFinalizer(subject.instance, CATALOG_FINALIZER) ? [{ action: 'remove finalizer', ...subject }] : [];
  }
  return isTerminating(release) ? report(facts, subject) : [{ action: 'delete', release }];
}

/**
 * A CRD whose own finalizer is stripped leaves its terminating instances in etcd, and the next CRD of that name serves
 * them again. The times are in whole seconds, so within the same one the binding decides.
 */
function wentWithEarlierCrd({ crd, instance }: InstanceWithCrd, release: OwnRelease): boolean {
  const deletedAt = Date.parse(instance.metadata.deletionTimestamp ?? '');
  return deletedAt <= Date.parse(crd.metadata.creationTimestamp) && !hasBinding(crd, release);
}

function hasBinding(crd: CustomResourceDefinition, release: OwnRelease): boolean {
  return release.metadata.annotations[INSTANCE_ANNOTATION.bond] === bindingOf(crd, release);
}

function whileLive(facts: Facts, subject: InstanceWithCrd): InstanceStep[] {
  const release = ownRelease(facts);
  const isDeployed =
    release !== undefined && (hasFinalizer(release, UNINSTALL_FINALIZER) || release.status.revision !== undefined);
  const hasOurFinalizer = hasFinalizer(subject.instance, CATALOG_FINALIZER);
  const finalizer: InstanceStep[] =
    isDeployed === hasOurFinalizer ? [] : [{ action: isDeployed ? 'add finalizer' : 'remove finalizer', ...subject }];
  // The status comes last: whoever sees Ready may count on the rest.
  return [...syncRelease(facts, subject), ...finalizer, ...report(facts, subject)];
}

function syncRelease(facts: Facts, subject: InstanceWithCrd): InstanceStep[] {
  const { crd, instance } = subject;
  const { desired } = desiredRelease(facts);
  if (!facts.release) return desired ? [{ action: 'create', desired, ...subject }] : [];
  const release = ownRelease(facts);
  if (!release || isTerminating(release)) return [];

  const { labels = {}, annotations = {} } = release.metadata;
  const isBound =
    hasBinding(crd, release) &&
    annotations[INSTANCE_ANNOTATION.uid] === instance.metadata.uid &&
    !labels[INSTANCE_LABEL.missing];
  if (!isBound) return [{ action: 'bind', release, ...subject }];
  if (!desired || isUpToDate(release, desired)) return [];
  return [{ action: 'update', release, desired, ...subject }];
}

function report(facts: Facts, subject: InstanceWithCrd): InstanceStep[] {
  const status = statusOf(facts, subject.instance);
  return isDeepStrictEqual(status, subject.instance.status) ? [] : [{ action: 'report', status, ...subject }];
}
