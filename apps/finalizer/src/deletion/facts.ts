import {
  milliseconds,
  RETRY_ANNOTATION,
  type Intent,
  type Journal,
  type Lock,
  type OwnerRef,
  type Ownership,
  type Release,
} from '@belay/api';
import { describeObject, type History, type ObjectState } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import {
  hash,
  locationOfRecord,
  ownerHashOf,
  type Claim,
  type Failure,
  type Location,
  type Succession,
} from '@belay/releases';

export interface Facts {
  deletion: Deletion;
  record: Ownership | undefined;
  /** The record's lock, if a live replica holds it. */
  lock: Lock | undefined;
  /** Helm's history, or why the cluster cannot be used. */
  storage: { ok: true; history: History } | { ok: false; failure: Failure };
  /** The UID of the Release CRD, unless that is gone or terminating. */
  crdUid: string | undefined;
  isBelayNamespaceTerminating: boolean;
  /** The owner's namespace, or that of Helm's storage, is being deleted. */
  isNamespaceTerminating: boolean;
  /** The delete hook that a running uninstall waits for. */
  runningHook?: DeleteHook;
  succession: Succession;
  /** A HelmRelease that also claims the release. */
  fluxOwner?: OwnerRef;
  /** The Releases that depend on this one, and have something deployed. */
  dependents?: readonly Claim[];
  /** The states of the release's objects. They are read only after Belay has purged Helm's storage. */
  objects: readonly ObjectState[];
  /** The permission that the last attempt lacked has been granted since. */
  permissionGranted: boolean;
  stuckAfter: number;
  now: number;
}

/** Whether no uninstall has yet held the record's lock and freed it again. */
export function isFirstAttempt(record: Ownership | undefined): boolean {
  return record?.spec.lastRun?.operation !== 'uninstall';
}

export interface DeleteHook {
  /** As in "pre-delete hook Job shop/backup". */
  description: string;
  object: ObjectRef;
}

/** The delete hook that an uninstall has started and not seen end. */
export function runningHook(journal: Journal | undefined): DeleteHook | undefined {
  const hook = journal?.operation === 'delete' ? journal.hooks.find(({ phase }) => phase === 'Running') : undefined;
  return hook && { description: `${hook.event} hook ${describeObject(hook.object)}`, object: hook.object };
}

/** Who is being deleted, and on which terms. They come from the Release or, if that has vanished, from its record. */
export interface Deletion {
  owner: OwnerRef;
  ownerHash: string;
  location: Location;
  policy: Intent['policy'];
  skipHooks: boolean;
  timeout: number;
  since: number;
  /** The time at which a blocked deletion is given up. */
  orphanAt: number;
  /** Failed attempts are counted under this hash. It changes with each edit that is worth a new attempt at once. */
  attemptKey: string;
  /** The Release is gone, or has lost Belay's finalizer. */
  hasVanished: boolean;
  /** It is absent if the Release has vanished. */
  release?: Release;
}

export function deletionOf(release: Release, claim: Claim): Deletion {
  const { metadata, spec } = release;
  const since = Date.parse(metadata.deletionTimestamp ?? '');
  const { policy, skipHooks, orphanAfter, timeout = spec.timeout } = spec.deletion;
  const terms = [policy, skipHooks, timeout, claim.access.user, metadata.annotations?.[RETRY_ANNOTATION]];
  return {
    owner: claim.owner,
    ownerHash: claim.ownerHash,
    location: claim,
    policy,
    skipHooks,
    timeout: milliseconds(timeout),
    since,
    orphanAt: orphanAfter === undefined ? Infinity : since + milliseconds(orphanAfter),
    attemptKey: hash(['uninstall', JSON.stringify(terms)]),
    hasVanished: false,
    release,
  };
}

/** Nobody can see or edit the deletion of a vanished Release, so it is retried only until its timeout. */
export function deletionOfVanished(record: Ownership): Deletion {
  const { owner, intent, releasedAt } = record.spec;
  const since = Date.parse(releasedAt ?? record.metadata.creationTimestamp);
  const timeout = milliseconds(intent?.timeout ?? '0s');
  return {
    owner,
    ownerHash: ownerHashOf(owner),
    location: locationOfRecord(record),
    policy: intent?.policy ?? 'Orphan',
    skipHooks: intent?.skipHooks ?? true,
    timeout,
    since,
    orphanAt: since + timeout,
    attemptKey: hash(['uninstall', 'vanished']),
    hasVanished: true,
  };
}

const KUBERNETES_FINALIZER = /^(?:(?:[^/]+\.)?(?:kubernetes|k8s)\.io\/|foregroundDeletion$|orphan$)/;

/** An object that only Kubernetes holds, as it holds a volume until its Pod has stopped, needs time and not a person. */
export function isHeldOnlyByKubernetes(object: ObjectState): boolean {
  return object.state === 'terminating' && object.finalizers.every((name) => KUBERNETES_FINALIZER.test(name));
}
