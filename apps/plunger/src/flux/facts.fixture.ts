import { expect, test } from 'vitest';
import { sampleHelmRelease, suspendedBy, type RepairProgress } from '@belay/flux';
import type { Problem, Revision, RevisionStatus, HelmActivity } from '@belay/helm';
import { decide } from './decide';
import type { Facts } from './facts';

const MINUTE = 60_000;
export const NOW = Date.parse('2026-03-01T12:00:00Z');
const ago = (minutes: number): string => new Date(NOW - minutes * MINUTE).toISOString();

type StoredState = RevisionStatus | 'undecodable' | 'removed API' | 'deployed twice';

export interface Given extends Partial<
  Pick<Facts, 'mode' | 'strategy' | 'isOwnedByRelease' | 'isShared' | 'notBefore' | 'isCrdTerminating' | 'failure'>
> {
  installHook?: boolean;
  isOwn?: boolean;
  isForeign?: boolean;
  signOfLife?: HelmActivity;
  /** Revisions from 1 up. By default 2 is uninstalling. */
  stored?: StoredState[] | 'unreachable';
  /** The label of the newest revision, if its payload is undecodable. */
  label?: RevisionStatus;
  writtenAgo?: number;
  suspendedBy?: string[];
  annotations?: Record<string, string>;
  progress?: Partial<RepairProgress>;
  finalizers?: string[];
  deletedAgo?: number;
  ready?: [string, string?];
  spec?: object;
  status?: object;
}

export function factsOf(given: Given): Facts {
  const { stored = ['superseded', 'uninstalling'], writtenAgo = 20, progress, ready = NO_DEPLOYED, deletedAgo } = given;
  const problems: Problem[] = [];
  const history = (stored === 'unreachable' ? [] : stored).map((state, index): Revision => {
    const number = index + 1;
    const status =
      state === 'undecodable' || state === 'removed API' || state === 'deployed twice' ? 'deployed' : state;
    const release = { namespace: 'shop', name: 'web' };
    const revision = {
      release,
      number,
      status: (number === stored.length && given.label) || status,
      labels: {},
      uid: `u${number}`,
      resourceVersion: `v${number}`,
      createdAt: ago(writtenAgo),
    };
    const isNewestReadable = [...stored].slice(number).every((above) => above === 'undecodable');
    const isUnfinished = isNewestReadable && /^(pending-|uninstalling)/.test(state);
    if (isUnfinished) problems.push({ type: 'unfinished', revision, status, startedAt: 0 });
    if (state === 'undecodable') problems.push({ type: state, revision, cause: 'it is not JSON' });
    if (state === 'removed API') problems.push({ type: state, revision, apis: [{ apiVersion: 'a/v1', kind: 'A' }] });
    if (state === 'deployed twice') problems.push({ type: state, revision, newer: revision });
    return revision;
  });
  const annotation = progress && {
    'belay.dev/repair': JSON.stringify({ revision: 2, version: 'v2', cluster: 'local', ...progress }),
  };
  const release = sampleHelmRelease({
    metadata: {
      annotations: { ...given.annotations, ...annotation },
      finalizers: given.finalizers ?? [FLUX],
      managedFields: suspendedBy(...(given.suspendedBy ?? [])),
      ...(deletedAgo !== undefined && { deletionTimestamp: ago(deletedAgo) }),
    },
    spec: { suspend: given.suspendedBy && true, ...given.spec },
    status: {
      storageNamespace: 'shop',
      conditions: [{ type: 'Ready', status: ready[0], message: ready[1] }],
      ...given.status,
    },
  });
  const { mode = 'enforce', strategy = 'amend', isOwnedByRelease = false, isShared = false, notBefore = 0 } = given;
  const storage: Facts['storage'] =
    stored === 'unreachable'
      ? { ok: false, message: 'No.' }
      : {
          ok: true,
          history,
          problems,
          hasUnfinishedInstallHook: given.installHook ?? false,
          isOwn: given.isOwn ?? true,
          isForeign: given.isForeign,
          signOfLife: given.signOfLife,
        };
  return {
    release,
    storage,
    mode,
    strategy,
    isOwnedByRelease,
    isShared,
    notBefore,
    failure: given.failure,
    isCrdTerminating: given.isCrdTerminating ?? false,
    stuckAfter: 15 * MINUTE,
    now: NOW,
  };
}

/** As in `suspend 2` or `report WouldRepair`. */
function stepFor(given: Given): string {
  const decision = decide(factsOf(given));
  if ('reason' in decision && !/\w/.test(decision.reason)) return 'no reason given';
  if (decision.action === 'report') return `report ${decision.reason}`;
  if (decision.action === 'finish' && !decision.pruneObjects) return 'finish without pruning';
  return 'revision' in decision ? `${decision.action} ${decision.revision.number}` : decision.action;
}

type TableCase = [claim: string, given: Given, step: string];

export function table(rows: TableCase[]): void {
  test.each(rows)('%s', (_, given, step) => expect(stepFor(given)).toBe(step));
}

/** Expects the step after the one that adds the finalizer, which rules/finalizer.test.ts covers. */
export function tableWithFinalizer(rows: TableCase[]): void {
  test.each(rows)('%s', (_, given, step) => {
    const finalizers = stepFor(given) === 'add finalizer' ? [FLUX, REPAIR] : given.finalizers;
    expect(stepFor({ ...given, finalizers })).toBe(step);
  });
}

const NO_DEPLOYED: [string, string] = ['False', 'Helm upgrade failed: "web" has no deployed releases'];
export const UNKNOWN_STATE: [string, string] = [
  'False',
  "unable to determine state for release with status 'uninstalling'",
];
export const FLUX = 'finalizers.fluxcd.io';
export const REPAIR = 'belay.dev/repair';
export const MARKER = { 'belay.dev/suspended': 'true' };
export const LEGACY = { 'flux-plunger.cozystack.io/suspended': 'true' };
export const TO_PRUNE = { 'belay.dev/unlisted': '[{"apiVersion":"v1","kind":"ConfigMap","name":"web"}]' };
export const processed = (revision: number): Record<string, string> => ({
  'belay.dev/last-processed-revision': String(revision),
});
export const requestedAgo = (minutes: number): Record<string, string> => ({
  'reconcile.fluxcd.io/requestedAt': ago(minutes),
});
export const handledAgo = (minutes: number): object => ({ lastHandledReconcileAt: ago(minutes) });
export const renamed = { spec: { releaseName: 'other' }, status: { history: [{ name: 'web' }] } };
export const historyAt = (version: number, status = 'deployed'): object => ({
  history: [{ name: 'web', version, status }],
});
export const inventory = { entries: [{ id: 'shop_web__ConfigMap', v: 'v1' }] };
