import { entryRevisionsOf, type CatalogEntry, type Instance, type Release } from '@belay/api';
import { formatKey, type Draft } from '@belay/k8s';
import { findRevision } from '@belay/releases';
import {
  instanceRelease,
  isAhead,
  isEditedSince,
  memberStatusOf,
  pinOf,
  revisionOfStage,
  stampOf,
  TemplateError,
  type Placement,
} from '@belay/rollout';
import { ownRelease, type Facts } from './facts';

/** The Release that the instance is to have. There is none while nothing is to be written, or if the template fails. */
export function desiredRelease(facts: Facts): { desired?: Draft<Release>; templateError?: string } {
  const { crd, entry, instance } = facts;
  // Without the entry its overrides are not known, so the values stay as they are.
  if (!crd || !entry || !instance) return {};
  const release = ownRelease(facts);
  const placement = release ? placeExisting(entry, instance, release) : placeNew(entry, instance);
  try {
    return { desired: placement && instanceRelease(entry, instance, placement, release && { crd, release }) };
  } catch (error) {
    if (error instanceof TemplateError) return { templateError: error.message };
    throw error;
  }
}

/** Until the entry has reported on its latest change, it is not known what the instance's stage has. */
function placeNew(entry: CatalogEntry, instance: Instance): Placement | undefined {
  const isKnown = entry.status.observedGeneration === entry.metadata.generation;
  return isKnown && !pinOf(entry, instance, undefined).problem ? join(entry, instance) : undefined;
}

/** Only the entry's rollout moves a Release from one revision to the next. */
function placeExisting(entry: CatalogEntry, instance: Instance, release: Release): Placement | undefined {
  const id = release.spec.chart.catalogRef?.revision;
  const revision = findRevision(entry, id);
  const isEdited = isEditedSince(entry, instance, release);
  if (id === undefined) return isAhead(release, entryRevisionsOf(entry)[0]) ? {} : join(entry, instance);
  // The entry was made again or restored. An edit cannot wait for its rollout, and has no other revision to go by.
  if (!revision) return isEdited ? placeNew(entry, instance) : undefined;

  // A failure that follows the tenant's own edit says nothing about the entry. One that came before it still does.
  const stamp = stampOf(release);
  const hasFailed =
    memberStatusOf(release).state === 'failed' || entry.status.rollout?.failed?.includes(formatKey(instance.metadata));
  return { revision, stamp: stamp && isEdited && !hasFailed ? { ...stamp, excuse: 'failed' } : undefined };
}

/** No change of the entry is to blame if a Release fails with the revision that it starts with. */
function join(entry: CatalogEntry, instance: Instance): Placement {
  const revision = revisionOfStage(entry, instance);
  return { revision, stamp: revision && { revision: revision.id, excuse: 'failed' } };
}
