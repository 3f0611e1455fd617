import { STORAGE_LABEL } from '@belay/api';
import { sampleHelmRelease, suspendedBy } from '@belay/flux';
import { diagnose } from '@belay/helm';
import { ownerHashOf } from '@belay/releases';
import { expect, test } from 'vitest';
import { CommandLines } from '../../command-lines';
import { renderFindings } from '../render';
import { classify } from './classify';

const CREATED = '2026-01-01T00:00:00Z';
const HOUR = 3_600_000;
const web = { namespace: 'shop', name: 'web' };
const owner = { kind: 'Release', ...web, uid: 'web' };
const run = new CommandLines([]);

/** Each of `stored` is `payload`, or `payload as label`. `written` has the times of later writes, by revision. */
function classified({
  status = 'pending-upgrade',
  stored = [status],
  written = {},
  labelled = false,
  age = HOUR,
  ...given
}: any) {
  const labels = labelled ? { [STORAGE_LABEL.owner]: ownerHashOf(owner), 'belay.dev/engine': '1' } : {};
  const revisions = stored.map((entry, at) => {
    const [status, label = status] = entry.split(' as ');
    const [number, writtenAt] = [at + 1, Date.parse(CREATED) + (written[at + 1] ?? 0)];
    const revision = { release: web, number, status: label, labels, uid: `v${number}`, createdAt: CREATED, writtenAt };
    const reading =
      status === 'damaged'
        ? { state: 'undecodable', cause: 'it is not JSON' }
        : { state: 'read', status, apis: [], hasUnfinishedInstallHook: given.installHook };
    return { revision, reading };
  });
  const decodedHistory: any = { revisions, removedApis: [] };
  const history = revisions.map(({ revision }) => revision);
  const stuckRelease = {
    release: web,
    history,
    decodedHistory,
    problems: diagnose(decodedHistory),
    signOfLife: given.sign,
  };
  const options = { replicas: [], olderThan: HOUR / 4, now: Date.parse(CREATED) + age, run, ...given };
  return classify({ stuckRelease, releases: [], helmReleases: [], mayHideOwners: false, ...given }, options);
}

const release = (name = 'web', spec = {}): any => ({
  metadata: { namespace: 'shop', name, uid: name },
  spec: { releaseName: 'web', ...spec },
});
const record = (spec = {}) => ({ spec: { owner, phase: 'Owned', ...spec } });
const running = { replicas: [{ name: 'plunger-1', app: 'plunger' }] };
const flux = (fields = {}) => ({ helmReleases: [sampleHelmRelease(fields)] });
const PROGRESSING = { type: 'Reconciling', status: 'True', reason: 'Progressing' };
const history = [{ name: 'web', namespace: 'shop' }];
const atWork = { status: { history, conditions: [PROGRESSING] } };
const failing = (message, status = {}) => ({
  status: { conditions: [PROGRESSING, { type: 'Ready', status: 'False', message }], ...status },
});
const LOOPING = failing('"web" has no deployed releases');
const RENAMED = { ...failing('uninstall failed', { history }), spec: { releaseName: 'other' } };
const hook = { event: 'pre-upgrade', kind: 'Job', namespace: 'shop', name: 'migrate' };
const uninstalling = { status: 'uninstalling' };
const reconciling = (status, reason) => flux({ status: { conditions: [{ type: 'Reconciling', status, reason }] } });
const LEAVING = { metadata: { deletionTimestamp: CREATED } };
const IN_REPAIR = flux({
  spec: { suspend: true },
  metadata: { annotations: { 'belay.dev/suspended': 'true' }, managedFields: suspendedBy('belay-plunger') },
});
const DAMAGED = ['damaged as superseded', 'deployed'];
const TWICE = ['damaged as superseded', 'deployed', 'deployed'];

test.each([
  ['nobody drives', running, 'repairable'],
  ['nobody drives, and is young', { age: 1000 }, 'spared'],
  ['is dated in the future, with no age asked for', { age: -HOUR, olderThan: 0 }, 'repairable'],
  ['a running Belay has on record', { record: record(), ...running }, 'left'],
  ['a stopped Belay has on record', { record: record() }, 'repairable'],
  ['a Belay whose Leases are hidden has on record', { record: record(), replicas: undefined }, 'left'],
  ['a Belay with no plunger has on record', { record: record(), replicas: [{ name: 'x', app: 'deployer' }] }, 'left'],
  ['a live replica has locked', { record: record({ lock: { replica: 'plunger-1' } }), ...running }, 'running'],
  ['a dead replica has locked', { record: record({ lock: { replica: 'dead' } }), ...running }, 'left'],
  ['Belay has orphaned', { record: record({ phase: 'Orphaned' }), labelled: true, ...running }, 'repairable'],
  ['a Release has labelled', { releases: [release()], labelled: true, ...running }, 'left'],
  [
    'a Release has labelled, and yielded to Flux',
    {
      releases: [release('web', { adopt: true })],
      record: record({ owner: { ...owner, kind: 'HelmRelease' } }),
      labelled: true,
      ...running,
      ...flux(),
      ...uninstalling,
    },
    'repairable',
  ],
  ['a Release names but may not have', { releases: [release()], ...running }, 'repairable'],
  ['a Release that may be hidden has labelled', { mayHideOwners: true, labelled: true, replicas: undefined }, 'left'],
  ['has no owner label, where Releases may be hidden', { mayHideOwners: true, replicas: undefined }, 'repairable'],
  ['has a running hook', { sign: { type: 'hook running', hook } }, 'spared'],
  ['has a hook that may not be read', { sign: { type: 'hook unreadable', hook } }, 'spared'],
  ['has a hook that has just ended', { sign: { type: 'last activity', at: Date.parse(CREATED) + HOUR } }, 'spared'],
  ['Flux loops on', { ...flux(LOOPING), ...uninstalling }, 'repairable'],
  ['Flux loops on, and is young', { ...flux(LOOPING), ...uninstalling, age: 1000 }, 'spared'],
  [
    'Flux loops on, under a running hook',
    { ...flux(LOOPING), ...uninstalling, sign: { type: 'hook running', hook } },
    'spared',
  ],
  ['Flux failed to uninstall after a rename', { ...flux(RENAMED), ...uninstalling, age: 1000 }, 'left'],
  [
    'Flux will uninstall once it is resumed',
    { ...flux({ ...RENAMED, spec: { ...RENAMED.spec, suspend: true } }), ...uninstalling },
    'left',
  ],
  ['Flux drives, and is pending', flux(), 'left'],
  ['Flux drives, and is uninstalling', { ...flux(), ...uninstalling }, 'repairable'],
  ['Flux is at work on', { ...flux(atWork), age: 1000 }, 'running'],
  ['Flux has yet to reconcile, and is young', { ...flux(), age: 1000 }, 'left'],
  [
    'Flux was at work on when it was renamed and suspended',
    { ...flux({ ...atWork, spec: { ...RENAMED.spec, suspend: true } }), age: 1000 },
    'left',
  ],
  ['Flux has been at work on for long', { ...flux(atWork), ...uninstalling }, 'left'],
  ['Flux is uninstalling', { ...flux({ metadata: { deletionTimestamp: CREATED } }), ...uninstalling }, 'left'],
  ['an operator has suspended in Flux', flux({ spec: { suspend: true } }), 'repairable'],
  ['the plunger has suspended in Flux', { ...uninstalling, ...IN_REPAIR }, 'left'],
  ['Flux drives, and is only damaged', { ...flux(), stored: DAMAGED }, 'repairable'],
  ['Flux only retries', { ...reconciling('True', 'ProgressingWithRetry'), ...uninstalling }, 'repairable'],
  ['Flux was at work on', { ...reconciling('False', 'Progressing'), ...uninstalling }, 'repairable'],
  ['Flux has been at work on for just the age asked for', { ...flux(atWork), age: HOUR / 4 + 1000 }, 'left'],
  ['a Release is about to adopt', { releases: [release('web', { adopt: true })], ...running }, 'left'],
  ['has a lock, where Leases are hidden', { record: record({ lock: { replica: 'x' } }), replicas: undefined }, 'left'],
  ['was just written at its newest revision', { stored: DAMAGED, written: { 2: HOUR } }, 'spared'],
  ['was just written at one that is to be repaired', { stored: TWICE, written: { 1: HOUR } }, 'spared'],
  [
    'was just written only at a sound, older one',
    { stored: ['superseded', 'superseded', 'unknown'], written: { 2: HOUR } },
    'repairable',
  ],
])('a stuck release that %s is classified as listed', (_, given, state) => {
  expect(classified(given).state).toBe(state);
});

const BELAYS = { record: record(), replicas: [{ name: 'deployer-1', app: 'deployer' }, ...running.replicas] };
const HIDDEN = { mayHideOwners: true, labelled: true, releases: [release('other')] };
const suspended = release('web', { suspend: true });
const WHY = 'belay why web -n shop';
const INSTALL = 'helm install web CHART --replace -n shop';
const FIX = 'belay doctor web -n shop --fix --older-than 0s';
const [RESUME, SUSPEND] = ['resume', 'suspend'].map((verb) => `flux ${verb} helmrelease web -n shop`);

// prettier-ignore
test.each([
  ['Belay is at work', { ...BELAYS, record: record({ lock: { replica: 'deployer-1', operation: 'upgrade' } }) }, /^Release shop\/web owns it, and Belay is at work on it \(upgrade\)\.$/, []],
  ['the plunger is about to repair it', BELAYS, /plunger repairs this\. To see/, [WHY]],
  ['it is deployed twice', { ...BELAYS, stored: TWICE }, /plunger repairs this\./, [WHY]],
  ["the damage is in nobody's way yet", { ...BELAYS, stored: DAMAGED }, /once it stops an upgrade/, [WHY]],
  ['its Release is suspended', { ...BELAYS, releases: [release('rival'), suspended] }, /is suspended\. Resume it/, ['belay resume web -n shop']],
  ['its Release is suspended, and being deleted', { ...BELAYS, releases: [{ ...suspended, metadata: { ...suspended.metadata, ...LEAVING.metadata } }] }, /plunger repairs this/, [WHY]],
  ['the Leases are hidden', { ...BELAYS, replicas: undefined }, /may not read Belay's Leases/, [WHY]],
  ['its Release is hidden', { ...HIDDEN, ...running }, /^It has Belay's owner label\. .*repairs this\.$/, []],
  ['the plunger is not running', { ...BELAYS, replicas: [{ app: 'deployer' }] }, /without its plunger\. Start the plunger/, []],
  ['Belay is stopped', { record: record() }, /Start Belay again/, []],

  ['Flux is at work', { ...flux(atWork), age: 0 }, /^Flux drives it through HelmRelease shop\/web, and is at work on it\.$/, []],
  ['Flux has said so for long', flux(atWork), /is running this revision.*\. If Flux is not running/, [SUSPEND]],
  ['Flux will mark it failed', flux(), /mark it failed by itself/, [SUSPEND]],
  ['Flux is uninstalling it, which a suspension would stop', { ...flux(LEAVING), ...uninstalling }, /is uninstalling it\.$/, []],
  ['a plunger has suspended it', IN_REPAIR, /a plunger is repairing it\. If no plunger is running/, [RESUME]],
  ['an operator has', flux({ spec: { suspend: true } }), /Let Flux go on/, [RESUME]],
  ['Flux has given up', { ...flux(), ...uninstalling }, /Have Flux try again/, ['flux reconcile helmrelease web -n shop --reset']],
  ['Flux has deployed it twice', { ...flux(), stored: TWICE }, /apply the newer revision again/, ['--reset', '--force'].map((flag) => `flux reconcile helmrelease web -n shop ${flag}`)],

  ['a hook runs', { sign: { type: 'hook running', hook } }, /hook Job shop\/migrate has not finished.*if it hangs, delete it.*all the same/, ['kubectl -n shop delete job migrate', FIX]],
  ['the plunger waits for a hook', { ...BELAYS, sign: { type: 'hook running', hook } }, /waits for its pre-upgrade hook/, ['kubectl -n shop delete job migrate', WHY]],
  ['a hook may not be read', { sign: { type: 'hook unreadable', hook } }, /may not read its pre-upgrade hook.*If you know that it is not/, [FIX]],
  ['it is young', { age: HOUR / 12 + 1000 }, /less than 15m ago.*Wait about 10m,/, [FIX]],
  ['it is all but old enough', { age: HOUR / 4 + 999 }, /Wait about 1s,/, [FIX]],
  ['it never worked', {}, /upgrade would skip the install hooks/, [INSTALL]],
  ['it has worked', { stored: ['deployed', 'pending-upgrade'] }, /Upgrade it/, ['helm upgrade web CHART -n shop']],
  ['its uninstall broke off', { stored: ['damaged as superseded', 'uninstalling'] }, /Or finish the uninstall/, [INSTALL, 'helm uninstall web -n shop']],
  ['an uninstall broke off long ago', { stored: ['uninstalling as deployed', 'failed'] }, /Install it again/, [INSTALL]],
])('doctor says why, and what to run, when %s', (_, given, words, commands) => {
  const { because, next } = classified(given);
  expect([because, ...next.map(({ text }) => text)].join(' ')).toMatch(words);
  expect(next.flatMap((step) => step.commands)).toEqual(commands);
});

test.each([
  ['its Release, before any HelmRelease', { record: record(), ...flux(), ...uninstalling }, 'Release'],
  ['its HelmRelease', { ...flux(), ...uninstalling }, 'HelmRelease'],
  ['nobody, if its Release is hidden', HIDDEN, undefined],
  ['nobody, if nobody drives it', {}, undefined],
])('a repairable release names as its owner %s', (_, given, kind) => {
  expect(classified(given).owner).toEqual(kind && expect.objectContaining({ kind, ...web }));
});

test('each problem comes with its cause and its repair', () => {
  const [cause, repair] = [/is pending-upgrade/, /failed.*\.$/].map((words) => expect.stringMatching(words));
  expect(classified({}).problems).toEqual([{ type: 'unfinished', revision: 1, cause, repair }]);
});

test('a first install under Flux is deleted only if it has install hooks to run', () => {
  const repairOf = (installHook) => classified({ ...flux(LOOPING), ...uninstalling, installHook }).problems[0].repair;
  expect(repairOf(true)).toMatch(/^Delete that revision/);
  expect(repairOf(false)).toBe('Mark revision 1 failed.');
});

test('with failed revisions below it, every one is deleted', () => {
  const { problems } = classified({ ...flux(LOOPING), stored: ['failed', 'uninstalling'], installHook: true });
  expect(problems[0].repair).toMatch(/^Delete every revision/);
});

test.each([
  ['UninstallFailed', ['unfinished']],
  ['UpgradeFailed', ['undecodable', 'unfinished']],
])("after Flux's %s, the problems to repair are %j", (reason, types) => {
  const helmRelease = flux({ status: { conditions: [{ type: 'Released', status: 'False', reason }] } });
  const { problems } = classified({ ...helmRelease, stored: ['damaged as superseded', 'uninstalling'] });
  expect(problems.map(({ type }) => type).sort()).toEqual(types);
});

test('on a narrow terminal prose wraps, and a command stays whole and reaches the same cluster', () => {
  const finding = classified({ run: new CommandLines(['--context', 'my cluster']) });
  const lines = renderFindings({ columns: 50, colour: false }, [finding], Date.parse(CREATED) + HOUR);
  expect(lines.filter((line) => line.length > 50).map((line) => line.trim())).toEqual([
    "helm install web CHART --replace -n shop --kube-context 'my cluster'",
  ]);
});

test('a revision that has its journal is left to the deployer', () => {
  const journaled = record({ journal: { operation: 'upgrade', revision: 1 } });
  expect(classified({ record: journaled, labelled: true, ...running })).toMatchObject({
    state: 'left',
    because: expect.stringContaining('deployer carries its newest revision on'),
  });
});
