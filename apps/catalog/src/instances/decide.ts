import { CATALOG_FINALIZER, INSTANCE_ANNOTATION, INSTANCE_LABEL, UNINSTALL_FINALIZER } from '@belay/api';
import type { CatalogEntry, Instance, InstanceStatus, Release } from '@belay/api';
import { hasFinalizer, isTerminating, type CustomResourceDefinition } from '@belay/k8s';
import { isDeepStrictEqual } from 'node:util';
import { ownRelease, type Facts, type OwnRelease } from './facts';
import { bondOf, isUpToDate, releaseFor } from './release';
import { statusOf } from './status';

interface Subject {
  crd: CustomResourceDefinition;
  instance: Instance;
}

export type Step =
  | (Subject & { action: 'create'; entry: CatalogEntry })
  | (Subject & { action: 'update'; entry: CatalogEntry; release: Release })
  | (Subject & { action: 'bond'; release: Release })
  | (Subject & { action: 'protect' | 'let go' })
  | (Subject & { action: 'report'; status: InstanceStatus })
  | { action: 'delete'; release: Release }
  | { action: 'flag'; release: Release };

/** All that is to be done, in order. Doing one step may change what the others are. */
export function decide(facts: Facts): Step[] {
  const { crd, instance, fate } = facts;
  if (fate === 'unclear') return [];
  if (!crd || !instance) return withoutInstance(facts);
  if (isTerminating(instance)) return whileDeleting(facts, { crd, instance });
  return fate === 'leaving' ? [] : whileLive(facts, { crd, instance });
}

/** Deleted before it had its finalizer, or with that stripped. Or never deleted: lost with its CRD, or not yet restored. */
function withoutInstance(facts: Facts): Step[] {
  const { crd, fate } = facts;
  const release = ownRelease(facts);
  if (!release || isTerminating(release)) return [];
  if (crd && hasBond(crd, release) && fate === 'standing') return [{ action: 'delete', release }];
  return release.metadata.labels[INSTANCE_LABEL.missing] ? [] : [{ action: 'flag', release }];
}

function whileDeleting(facts: Facts, subject: Subject): Step[] {
  const release = ownRelease(facts);
  if (!release || facts.fate === 'leaving' || wentWithEarlierCrd(subject, release)) {
    return hasFinalizer(subject.instance, CATALOG_FINALIZER) ? [{ action: 'let go', ...subject }] : [];
  }
  return isTerminating(release) ? report(facts, subject) : [{ action: 'delete', release }];
}

/**
 * A CRD whose own finalizer is stripped leaves its terminating instances in etcd, and the next CRD of that name serves
 * them again. The times are in whole seconds, so within the same one the bond decides.
 */
function wentWithEarlierCrd({ crd, instance }: Subject, release: OwnRelease): boolean {
  const deletedAt = Date.parse(instance.metadata.deletionTimestamp ?? '');
  return deletedAt <= Date.parse(crd.metadata.creationTimestamp) && !hasBond(crd, release);
}

function hasBond(crd: CustomResourceDefinition, release: OwnRelease): boolean {
  return release.metadata.annotations[INSTANCE_ANNOTATION.bond] === bondOf(crd, release);
}

function whileLive(facts: Facts, subject: Subject): Step[] {
  const release = ownRelease(facts);
  const isDeployed =
    release !== undefined && (hasFinalizer(release, UNINSTALL_FINALIZER) || release.status.revision !== undefined);
  const isProtected = hasFinalizer(subject.instance, CATALOG_FINALIZER);
  const finalizer: Step[] =
    isDeployed === isProtected ? [] : [{ action: isDeployed ? 'protect' : 'let go', ...subject }];
  // The status comes last: whoever sees Ready may count on the rest.
  return [...keepRelease(facts, subject), ...finalizer, ...report(facts, subject)];
}

function keepRelease(facts: Facts, subject: Subject): Step[] {
  const { entry } = facts;
  const { crd, instance } = subject;
  if (!facts.release) return entry ? [{ action: 'create', entry, ...subject }] : [];
  const release = ownRelease(facts);
  if (!release || isTerminating(release)) return [];

  const { labels = {}, annotations = {} } = release.metadata;
  const isBonded =
    hasBond(crd, release) &&
    annotations[INSTANCE_ANNOTATION.uid] === instance.metadata.uid &&
    !labels[INSTANCE_LABEL.missing];
  if (!isBonded) return [{ action: 'bond', release, ...subject }];
  // Without the entry its overrides are not known, so the values stay as they are.
  if (!entry || isUpToDate(release, releaseFor(entry, instance, { crd, release }))) return [];
  return [{ action: 'update', entry, release, ...subject }];
}

function report(facts: Facts, subject: Subject): Step[] {
  const status = statusOf(facts, subject.instance);
  return isDeepStrictEqual(status, subject.instance.status) ? [] : [{ action: 'report', status, ...subject }];
}
