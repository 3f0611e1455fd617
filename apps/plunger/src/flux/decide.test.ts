import { sampleHelmRelease, suspendedBy, type Note } from '@belay/flux';
import type { Problem, Revision, RevisionStatus } from '@belay/helm';
import { describe, expect, test } from 'vitest';
import { decide } from './decide';
import type { Facts } from './facts';

const MINUTE = 60_000;
const NOW = Date.parse('2026-03-01T12:00:00Z');
const ago = (minutes: number) => new Date(NOW - minutes * MINUTE).toISOString();

type Stored = RevisionStatus | 'undecodable' | 'removed API' | 'deployed twice';

interface Scene extends Partial<Pick<Facts, 'mode' | 'strategy' | 'isBelays' | 'isShared' | 'notBefore'>> {
  /** Revisions from 1 up. By default 2 is uninstalling. */
  stored?: Stored[] | 'unreachable';
  /** The label of the newest revision, if its payload is undecodable. */
  label?: RevisionStatus;
  writtenAgo?: number;
  suspendedBy?: string[];
  annotations?: Record<string, string>;
  note?: Partial<Note>;
  finalizers?: string[];
  deletedAgo?: number;
  ready?: [string, string?];
  spec?: object;
  status?: object;
}

function factsOf(scene: Scene): Facts {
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
    const isUnfinished = number === stored.length && /^(pending-|uninstalling)/.test(state);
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
    stored === 'unreachable' ? { ok: false, message: 'No.' } : { ok: true, history, problems };
  return { release, storage, mode, strategy, isBelays, isShared, notBefore, stuckAfter: 15 * MINUTE, now: NOW };
}

/** As in `suspend 2` or `report WouldRepair`. */
function stepFor(scene: Scene): string {
  const decision = decide(factsOf(scene));
  if ('reason' in decision) expect(decision.reason).toMatch(/\w/);
  if (decision.action === 'report') return `report ${decision.reason}`;
  if (decision.action === 'finish' && !decision.sweep) return 'finish without a sweep';
  return 'revision' in decision ? `${decision.action} ${decision.revision.number}` : decision.action;
}

const NO_DEPLOYED: [string, string] = ['False', 'Helm upgrade failed: "web" has no deployed releases'];
const SIBLING: [string, string] = ['False', "unable to determine state for release with status 'uninstalling'"];
const FLUX = 'finalizers.fluxcd.io';
const REPAIR = 'belay.dev/repair';
const MARKER = { 'belay.dev/suspended': 'true' };
const LEGACY = { 'flux-plunger.cozystack.io/suspended': 'true' };
const UNLISTED = { 'belay.dev/unlisted': '[{"apiVersion":"v1","kind":"ConfigMap","name":"web"}]' };
const processed = (revision: number) => ({ 'belay.dev/last-processed-revision': String(revision) });
const woken = (minutes: number) => ({ 'reconcile.fluxcd.io/requestedAt': ago(minutes) });
const answered = (minutes: number) => ({ lastHandledReconcileAt: ago(minutes) });

const table = (rows: [string, Scene, string][]) =>
  test.each(rows)('%s', (_, scene, expected) => expect(stepFor(scene)).toBe(expected));

describe('starting a repair', () => {
  // prettier-ignore
  table([
    ['an uninstalling revision is amended first', {}, 'announce 2'],
    ['also under the sibling message', { ready: SIBLING }, 'announce 2'],
    ['also before Flux has noticed', { ready: ['True'] }, 'announce 2'],
    ['the delete strategy suspends at once', { strategy: 'delete' }, 'suspend 2'],
    ["Flux's message alone repairs nothing", { strategy: 'delete', stored: ['deployed'] }, 'rest'],
    ['nor does it with no storage', { strategy: 'delete', stored: [] }, 'rest'],
    ['a young revision is left to whoever writes it', { writtenAgo: 14 }, 'wait'],
    ['until it has stood for BELAY_STUCK_AFTER, and a second for rounding', { writtenAgo: 15 + 1 / 60 }, 'announce 2'],
    ['a pending revision is left to Flux', { stored: ['deployed twice', 'deployed', 'pending-upgrade'] }, 'rest'],
    ['by the delete strategy too', { strategy: 'delete', stored: ['pending-install'] }, 'rest'],
    ['the older of two deployed revisions is amended', { stored: ['deployed twice', 'deployed'], strategy: 'delete' }, 'announce 1'],
    ['a removed API is amended once Flux fails', { stored: ['removed API'], ready: ['False'], strategy: 'delete' }, 'announce 1'],
    ['and not while the release works', { stored: ['removed API'], ready: ['True'] }, 'rest'],
    ['though two deployed revisions are', { stored: ['deployed twice', 'deployed'], ready: ['True'] }, 'announce 1'],
    ['an undecodable revision is deleted', { stored: ['superseded', 'undecodable'] }, 'suspend 2'],
    ['of several, the one that Helm collides with', { stored: ['superseded', 'undecodable', 'undecodable'] }, 'suspend 2'],
    ['and not one further down', { stored: ['undecodable', 'deployed'] }, 'rest'],
    ['nor one above it that refused its amendment', { stored: ['superseded', 'undecodable', 'undecodable'], label: 'failed', note: { step: 'refused', revision: 3, version: 'v3' } }, 'suspend 2'],
    ['what can be amended below it comes first', { stored: ['removed API', 'undecodable'] }, 'announce 1'],
    ['unless that was refused', { stored: ['removed API', 'undecodable'], note: { step: 'refused', revision: 1 } }, 'suspend 2'],
    ["a Release's storage is left alone", { isBelays: true }, 'wait'],
    ['so is a terminating object', { deletedAgo: 1, strategy: 'delete' }, 'rest'],
    ['and one that an operator has suspended', { suspendedBy: ['flux'] }, 'rest'],
    ['a failed step is retried only after its back-off', { notBefore: NOW + 1 }, 'wait'],
    ['and then at once', { notBefore: NOW }, 'announce 2'],
    ['observe only reports', { mode: 'observe' }, 'report WouldRepair'],
    ['off does nothing', { mode: 'off' }, 'rest'],
    ['storage that cannot be seen is reported if Flux is stuck', { stored: 'unreachable' }, 'report CannotRepair'],
    ['and not otherwise', { stored: 'unreachable', ready: ['False', 'chart not found'] }, 'rest'],
    ['though a repair under way waits for it', { stored: 'unreachable', ready: ['False'], note: { step: 'amended' } }, 'wait'],
  ]);

  test('a report is made again only for another write of the revision', () => {
    const facts = factsOf({ mode: 'observe' });
    const abouts = ['v2', 'v2', 'later'].map((resourceVersion) => {
      facts.storage.history[1].resourceVersion = resourceVersion;
      return decide(facts).about;
    });
    expect(new Set(abouts).size).toBe(2);
  });

  test('storage that cannot be seen is looked at again, and the report says why it cannot', () => {
    const message = expect.stringMatching(/cannot look at it\. No\.$/);
    expect(decide(factsOf({ stored: 'unreachable' }))).toMatchObject({ message, again: true });
  });
});

describe('amending', () => {
  const amended: Scene = {
    stored: ['superseded', 'failed'],
    note: { step: 'amended', version: 'old' },
    annotations: woken(20),
  };
  // prettier-ignore
  table([
    ['follows its note', { note: { step: 'amending' } }, 'amend'],
    ['is followed by waking Flux, after a crash too', { ...amended, note: { step: 'amending', version: 'old' }, writtenAgo: 0 }, 'wake'],
    ['is not repeated on a revision that changed since', { note: { step: 'amending', version: 'old' } }, 'wake'],
    ['is only a wake-up if nothing is left to amend', { ...amended, note: { step: 'amending' } }, 'wake'],
    ['wakes nobody in observe', { ...amended, note: { step: 'amending' }, annotations: UNLISTED, mode: 'observe' }, 'rest'],
    ['is not judged before Flux has answered', amended, 'rest'],
    ['even if it changed nothing', { ...amended, note: { step: 'amended' } }, 'rest'],
    ['nor while Flux is at work', { ...amended, status: answered(20), ready: ['Unknown'] }, 'rest'],
    ['is over once there is a newer revision', { ...amended, stored: ['superseded', 'failed', 'deployed'] }, 'forget note'],
    ['or none at all', { ...amended, stored: [] }, 'forget note'],
    ['gives way to deleting if it did not work', { ...amended, status: answered(20) }, 'suspend 2'],
    ['but only once the amended revision has stood', { ...amended, status: answered(20), writtenAgo: 1 }, 'wait'],
    ['gives way to deleting if it was refused', { note: { step: 'refused' } }, 'suspend 2'],
    ['is tried again if it was refused and nothing can be deleted', { stored: ['deployed twice', 'deployed'], note: { step: 'refused', revision: 1 } }, 'announce 1'],
    ['is tried again on a revision that changed since', { note: { step: 'refused', version: 'old' } }, 'announce 2'],
    ['has worked if Flux fails for another cause', { ...amended, status: answered(20), ready: ['False', 'bad values'] }, 'forget note'],
    ['by someone else is followed by waking Flux, not by a deletion', { stored: ['superseded', 'failed'], strategy: 'delete' }, 'announce 2'],
    ['stops when the mode is lowered', { note: { step: 'amending' }, mode: 'observe' }, 'forget note'],
    ['is started afresh under a damaged note', { annotations: { 'belay.dev/repair': '{' } }, 'announce 2'],
  ]);
});

describe('under our suspension', () => {
  const ours: Scene = {
    suspendedBy: ['belay-plunger'],
    annotations: MARKER,
    finalizers: [FLUX, REPAIR],
    note: { step: 'suspended' },
  };
  const recorded: Scene = { ...ours, annotations: { ...MARKER, ...processed(2) }, note: { step: 'recorded' } };
  // prettier-ignore
  table([
    ['the revision is recorded first', ours, 'record 2'],
    ['also if an earlier one had its number', { ...recorded, note: { step: 'suspended' } }, 'record 2'],
    ['also if the record was taken off', { ...recorded, annotations: MARKER }, 'record 2'],
    ['and then deleted', recorded, 'delete 2'],
    ['so is an undecodable one', { ...recorded, stored: ['superseded', 'undecodable'] }, 'delete 2'],
    ['a failed one further down is not', { ...recorded, stored: ['superseded', 'failed', 'failed'] }, 'resume'],
    ['the one below is not', { ...recorded, stored: ['uninstalling'] }, 'resume'],
    ['whatever the note says', { ...recorded, stored: ['uninstalling'], note: { step: 'suspended', revision: 1, version: 'v1' } }, 'resume'],
    ['nor one that has been written since', { ...recorded, note: { step: 'recorded', version: 'old' } }, 'resume'],
    ['nor a sound one that a note names', { ...recorded, stored: ['superseded', 'deployed'] }, 'resume'],
    ['a deletion lifts it', { ...recorded, deletedAgo: 0 }, 'resume'],
    ['a failed step lifts it', { ...recorded, notBefore: NOW + 1 }, 'resume'],
    ['one whose back-off is over does not', { ...recorded, notBefore: NOW }, 'delete 2'],
    ['a cluster that is away lifts it', { ...recorded, stored: 'unreachable' }, 'resume'],
    ['a Release that has come lifts it', { ...recorded, isBelays: true }, 'resume'],
    ['observe lifts it', { ...recorded, mode: 'observe' }, 'resume'],
    ['off lifts it', { ...recorded, mode: 'off' }, 'resume'],
  ]);
});

describe('markers', () => {
  // prettier-ignore
  table([
    ['one on a resumed object is reaped, in any mode', { annotations: MARKER, mode: 'off' }, 'reap'],
    ['one under a new suspension is reaped, not believed', { annotations: MARKER, suspendedBy: ['flux'] }, 'reap'],
    ['the recorded revision is none', { annotations: processed(2), suspendedBy: ['belay-plunger'] }, 'rest'],
    ["our finalizer does not outstay an operator's takeover", { finalizers: [REPAIR], suspendedBy: ['flux'], annotations: UNLISTED, note: { step: 'recorded' } }, 'let go'],
    ["Cozystack's is believed alone", { annotations: LEGACY, suspendedBy: ['flux-plunger'] }, 'resume'],
    ['and reaped when stale', { annotations: LEGACY }, 'reap'],
    ['but left to its owner short of enforce', { annotations: LEGACY, suspendedBy: ['flux-plunger'], mode: 'observe' }, 'rest'],
  ]);
});

describe('history', () => {
  const again: Scene = { strategy: 'delete', stored: ['uninstalling'] };
  // prettier-ignore
  table([
    ['is not walked down', { ...again, annotations: processed(2) }, 'report CannotRepair'],
    ["nor below Cozystack's record", { ...again, annotations: { 'flux-plunger.cozystack.io/last-processed-version': '2' } }, 'report CannotRepair'],
    ['may still be amended there', { ...again, strategy: 'amend', annotations: processed(2) }, 'announce 1'],
    ['may lose a new revision of the same number', { ...again, annotations: processed(1) }, 'suspend 1'],
    ['starts again once a fresh install works', { stored: ['deployed'], ready: ['True'], annotations: processed(7) }, 'forget revision'],
    ['not in observe', { stored: ['deployed'], ready: ['True'], annotations: processed(7), mode: 'observe' }, 'rest'],
    ['not while Flux says that it fails', { stored: ['deployed'], annotations: processed(7) }, 'rest'],
    ['not while Helm says so', { stored: ['failed'], ready: ['True'], annotations: processed(7) }, 'rest'],
    ['and not at the number on record', { stored: ['deployed'], ready: ['True'], annotations: processed(1) }, 'rest'],
  ]);
});

describe('after the resume', () => {
  const owed: Scene = {
    stored: [],
    finalizers: [FLUX, REPAIR],
    note: { step: 'recorded' },
    annotations: { ...UNLISTED, ...woken(1) },
  };
  const status = { ...answered(1), observedGeneration: 1, history: [{ name: 'web', version: 1 }] };
  const recovered: Scene = { ...owed, stored: ['deployed'], ready: ['True'], status };
  // prettier-ignore
  table([
    ['the finalizer comes off', { ...owed, annotations: {} }, 'let go'],
    ['it stays while only we know of some objects', owed, 'wait'],
    ['but not for ever', { ...owed, annotations: { ...UNLISTED, ...woken(15) } }, 'let go'],
    ['the note outlasts it, for the sweep', { ...owed, finalizers: [FLUX] }, 'rest'],
    ['it does not stay for a list with no note', { ...owed, note: undefined }, 'let go'],
    ['nor for a revision that was not deleted', { ...owed, stored: ['superseded', 'uninstalling'] }, 'let go'],
    ['nor once the mode is lowered', { ...owed, mode: 'observe' }, 'let go'],
    ['those objects are swept once Flux has deployed', recovered, 'sweep'],
    ['however late', { ...recovered, finalizers: [FLUX] }, 'sweep'],
    ['not on a status from before the resume', { ...recovered, status: { ...status, ...answered(30) } }, 'wait'],
    ['nor on one about another revision', { ...recovered, stored: ['superseded', 'deployed'], note: { step: 'recorded', version: 'old' } }, 'wait'],
    ['nor on one about an earlier spec', { ...recovered, status: { ...status, observedGeneration: 0 } }, 'wait'],
    ['nor on one that is not ready', { ...recovered, ready: ['False'] }, 'wait'],
    ['nor on one that has no history', { ...recovered, status: { ...status, history: undefined } }, 'wait'],
    ['or an empty one', { ...recovered, status: { ...status, history: [] } }, 'wait'],
    ['nor if Helm has the revision as failed', { ...recovered, stored: ['failed'] }, 'wait'],
    ['or not at all', { ...recovered, stored: [] }, 'wait'],
    ['nor in observe', { ...recovered, finalizers: [FLUX], mode: 'observe' }, 'rest'],
  ]);
});

describe('a HelmRelease that was deleted in mid-repair', () => {
  const held: Scene = { deletedAgo: 1, finalizers: [REPAIR] };
  const dropped = { observedGeneration: 1, storageNamespace: '' };
  const inventory = { entries: [{ id: 'shop_web__ConfigMap', v: 'v1' }] };
  // prettier-ignore
  table([
    ['is held until Flux has uninstalled', held, 'wait'],
    ['in any mode', { ...held, mode: 'off' }, 'wait'],
    ['and has deleted its HelmChart', { ...held, stored: [], status: { helmChart: 'shop/shop-web' } }, 'wait'],
    ['goes then', { ...held, stored: [] }, 'finish'],
    ['also if history is kept', { ...held, stored: ['uninstalled'] }, 'finish'],
    ['loses no object by our hand in observe', { ...held, stored: [], mode: 'observe' }, 'finish without a sweep'],
    ['is held through the timeout of its uninstall', { ...held, deletedAgo: 19 }, 'wait'],
    ['which spec.timeout sets', { ...held, deletedAgo: 20, spec: { timeout: '6m' } }, 'wait'],
    ['unless the uninstall has its own', { ...held, deletedAgo: 20, spec: { timeout: '1m', uninstall: { timeout: '6m' } } }, 'wait'],
    ['is an orphan at the deadline', { ...held, deletedAgo: 20 }, 'orphan'],
    ['also if its cluster is away', { ...held, deletedAgo: 20, stored: 'unreachable' }, 'orphan'],
    ['which counts from a late resume', { ...held, deletedAgo: 60, annotations: woken(1) }, 'wait'],
    ['and not from a time in the future', { ...held, deletedAgo: 60, annotations: woken(-60) }, 'orphan'],
    ['is an orphan at once if Flux has let it go', { ...held, status: dropped }, 'orphan'],
    ['not while Flux has yet to see the resume', { ...held, status: { ...dropped, observedGeneration: 0 } }, 'wait'],
    ['is none if Flux uninstalled it out of our sight', { ...held, status: dropped, stored: 'unreachable' }, 'let go'],
    ['is one if Flux lost its kubeconfig', { ...held, status: { observedGeneration: 1, inventory }, stored: 'unreachable' }, 'orphan'],
    ['is held while Flux still names its storage', { ...held, status: { observedGeneration: 1 } }, 'wait'],
    ['is an orphan if that storage is out of our sight', { ...held, status: { observedGeneration: 1 }, stored: 'unreachable' }, 'orphan'],
    ['or if objects are still listed, by Flux and by us', { ...held, status: { ...dropped, inventory }, annotations: UNLISTED, stored: 'unreachable' }, 'orphan'],
    ["is one under an operator's suspension", { ...held, suspendedBy: ['flux'] }, 'orphan'],
    ['is none if another HelmRelease has the release', { ...held, deletedAgo: 20, isShared: true }, 'let go'],
    ["sweeps nothing of a Release's", { ...held, stored: [], isBelays: true }, 'let go'],
  ]);
});
