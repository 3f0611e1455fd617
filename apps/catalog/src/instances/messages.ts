import {
  CHART_VERSION_ANNOTATION,
  INSTANCE_ANNOTATION,
  type Instance,
  type InstanceReason,
  type InstanceStatus,
  type Release,
} from '@belay/api';
import { formatKey, hasCondition } from '@belay/k8s';
import { conditionsFor, linkOf, readyCondition, sentence, type StatusUpdate } from '@belay/releases';
import { pinOf, specDigest } from '@belay/rollout';
import { entryNameOf } from '../crd';
import { kindKey, ownRelease, type Facts } from './facts';
import { desiredRelease } from './desired';

type InstanceState = Pick<StatusUpdate, 'state' | 'message'> & { reason: string };

function update(state: StatusUpdate['state'], reason: InstanceReason | 'Progressing', message: string): InstanceState {
  return { state, reason, message };
}

export function statusOf(facts: Facts, instance: Instance): InstanceStatus {
  const release = ownRelease(facts);
  const { revision, chartVersion } = release?.status ?? {};
  return {
    observedGeneration: instance.metadata.generation ?? 0,
    ...(release && { release: release.metadata.name }),
    ...(revision !== undefined && { revision }),
    ...(chartVersion !== undefined && { chartVersion }),
    conditions: conditionsFor(instance, stateOf(facts, instance, release), facts.now),
  };
}

function stateOf(facts: Facts, instance: Instance, own: Release | undefined): InstanceState {
  const { crd, entry, release, refusal } = facts;
  if (release && !own) return update('stalled', 'ReleaseConflict', describeConflict(release));
  if (refusal) return update('retrying', 'ReleaseRefused', `Its Release cannot be written: ${sentence(refusal)}`);
  if (own?.metadata.deletionTimestamp) return mirror(own);
  const pin = entry?.status.revisions && pinOf(entry, instance, own);
  if (pin?.problem) {
    const effect = own ? 'The chart version stays as it is.' : 'Nothing is deployed.';
    const wayOut = `Correct or remove the annotation ${CHART_VERSION_ANNOTATION}.`;
    return update('stalled', 'InvalidPin', `${pin.problem} ${effect} ${wayOut}`);
  }
  const isPassedOn = own?.metadata.annotations?.[INSTANCE_ANNOTATION.spec] === specDigest(instance);
  if (own && isPassedOn) return mirror(own);
  const { templateError } = desiredRelease(facts);
  if (templateError) return update('stalled', 'ReleaseRefused', `Its Release cannot be written: ${templateError}`);
  if (entry) return update('working', 'Progressing', 'Its Release is about to be written.');
  const message = `CatalogEntry ${crd && entryNameOf(crd)} no longer offers this kind, so this spec is not deployed.`;
  return update('stalled', 'EntryMissing', `${message} Ask an administrator to bring it back, or delete this object.`);
}

function describeConflict(release: Release): string {
  const link = linkOf(release);
  const whose = link ? `belongs to ${kindKey(link)} ${link.name}` : 'was not made by the catalog';
  return `Release ${formatKey(release.metadata)} ${whose}. Choose another name, or delete that Release.`;
}

/** A status about an earlier generation would let `kubectl wait` return before the upgrade has begun. */
function mirror(release: Release): InstanceState {
  const { metadata, status } = release;
  const ready = readyCondition(release);
  if (!ready || status.observedGeneration !== metadata.generation) {
    return update('working', 'Progressing', `Release ${formatKey(metadata)} has yet to report.`);
  }
  const { reason, message } = ready;
  if (ready.status !== 'False') return { state: ready.status === 'True' ? 'ready' : 'working', reason, message };
  if (hasCondition(release, 'Stalled')) return { state: 'stalled', reason, message };
  return { state: hasCondition(release, 'Reconciling') ? 'retrying' : 'paused', reason, message };
}
