import { sampleHelmRelease, suspendedBy, type RepairProgress } from '@belay/flux';
import type { Problem, Revision, RevisionStatus, HelmActivity } from '@belay/helm';
import { decide } from './decide';
import type { Facts } from './facts';

const MINUTE = 60_000;
export const NOW = Date.parse('2026-03-01T12:00:00Z');
const ago = (minutes: number): string => new Date(NOW - minutes * MINUTE).toISOString();

type Stored = RevisionStatus | 'undecodable' | 'removed API' | 'deployed twice';

export interface Scene extends Partial<
  Pick<Facts, 'mode' | 'strategy' | 'isBelays' | 'isShared' | 'notBefore' | 'isFluxGoing' | 'failure'>
> {
  installHook?: boolean;
  isOwn?: boolean;
  isForeign?: boolean;
  sign?: HelmActivity;
  /** Revisions from 1 up. By default 2 is uninstalling. */
  stored?: Stored[] | 'unreachable';
  /** The label of the newest revision, if its payload is undecodable. */
  label?: RevisionStatus;
  writtenAgo?: number;
  suspendedBy?: string[];
  annotations?: Record<string, string>;
  note?: Partial<RepairProgress>;
  finalizers?: string[];
  deletedAgo?: number;
  ready?: [string, string?];
  spec?: object;
  status?: object;
}

export function factsOf(scene: Scene): Facts {
  const { stored = ['superseded', 'uninstalling'], writtenAgo = 20, note, ready = NO_DEPLOYED, deletedAgo } = scene;
  const problems: Problem[] = [];
  const history = (stored === 'unreachable' ? [] : stored).map((state, index): Revision => {
    const number = index + 1;
    const status =
      state === 'undecodable' || state === 'removed API' || state === 'deployed twice' ? 'deployed' : state;
    const release = { namespace: 'shop', name: 'web' };
    const revision = {
      release,
      number,
      status: (number === stored.length && scene.label) || status,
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
  const noted = note && {
    'belay.dev/repair': JSON.stringify({ revision: 2, version: 'v2', cluster: 'local', ...note }),
  };
  const release = sampleHelmRelease({
    metadata: {
      annotations: { ...scene.annotations, ...noted },
      finalizers: scene.finalizers ?? [FLUX],
      managedFields: suspendedBy(...(scene.suspendedBy ?? [])),
      ...(deletedAgo !== undefined && { deletionTimestamp: ago(deletedAgo) }),
    },
    spec: { suspend: scene.suspendedBy && true, ...scene.spec },
    status: {
      storageNamespace: 'shop',
      conditions: [{ type: 'Ready', status: ready[0], message: ready[1] }],
      ...scene.status,
    },
  });
  const { mode = 'enforce', strategy = 'amend', isBelays = false, isShared = false, notBefore = 0 } = scene;
  const storage: Facts['storage'] =
    stored === 'unreachable'
      ? { ok: false, message: 'No.' }
      : {
          ok: true,
          history,
          problems,
          hasUnfinishedInstallHook: scene.installHook ?? false,
          isOwn: scene.isOwn ?? true,
          isForeign: scene.isForeign,
          sign: scene.sign,
        };
  return {
    release,
    storage,
    mode,
    strategy,
    isBelays,
    isShared,
    notBefore,
    failure: scene.failure,
    isFluxGoing: scene.isFluxGoing ?? false,
    stuckAfter: 15 * MINUTE,
    now: NOW,
  };
}

/** As in `suspend 2` or `report WouldRepair`. */
export function stepFor(scene: Scene): string {
  const decision = decide(factsOf(scene));
  if ('reason' in decision && !/\w/.test(decision.reason)) return 'no reason given';
  if (decision.action === 'report') return `report ${decision.reason}`;
  if (decision.action === 'finish' && !decision.pruneObjects) return 'finish without a sweep';
  return 'revision' in decision ? `${decision.action} ${decision.revision.number}` : decision.action;
}

const NO_DEPLOYED: [string, string] = ['False', 'Helm upgrade failed: "web" has no deployed releases'];
export const SIBLING: [string, string] = ['False', "unable to determine state for release with status 'uninstalling'"];
export const FLUX = 'finalizers.fluxcd.io';
export const REPAIR = 'belay.dev/repair';
export const MARKER = { 'belay.dev/suspended': 'true' };
export const LEGACY = { 'flux-plunger.cozystack.io/suspended': 'true' };
export const UNLISTED = { 'belay.dev/unlisted': '[{"apiVersion":"v1","kind":"ConfigMap","name":"web"}]' };
export const processed = (revision: number): Record<string, string> => ({
  'belay.dev/last-processed-revision': String(revision),
});
export const woken = (minutes: number): Record<string, string> => ({ 'reconcile.fluxcd.io/requestedAt': ago(minutes) });
export const answered = (minutes: number): object => ({ lastHandledReconcileAt: ago(minutes) });
