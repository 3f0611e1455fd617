import { STAMP } from '@belay/api';
import { sampleHelmRelease, suspendedBy } from '@belay/flux';
import { diagnose } from '@belay/helm';
import { ownerStamp } from '@belay/releases';
import { expect, test } from 'vitest';
import { findContested } from './ownership';
import { shellFor } from './finding';
import { renderFindings } from './render';
import { triage } from './triage';

const CREATED = '2026-01-01T00:00:00Z';
const HOUR = 3_600_000;
const web = { namespace: 'shop', name: 'web' };
const owner = { kind: 'Release', ...web, uid: 'web' };
const shell = shellFor([]);

function judge({ status = 'pending-upgrade', stamped = false, age = HOUR, ...given }: any) {
  const labels = stamped ? { [STAMP.owner]: ownerStamp(owner) } : {};
  const revision = { release: web, number: 1, status, labels, uid: 'v1', resourceVersion: '1', createdAt: CREATED };
  const examination: any = { revisions: [{ revision, reading: { state: 'read', status, apis: [] } }], removedApis: [] };
  const patient = { release: web, history: [revision], examination, problems: diagnose(examination) };
  const rules = { replicas: [], olderThan: HOUR / 4, now: Date.parse(CREATED) + age, shell, ...given };
  return triage({ patient, releases: [], helmReleases: [], mayHideOwners: false, ...given }, rules);
}

const release = (name = 'web', spec = {}, reason?: string): any => ({
  metadata: { namespace: 'shop', name, uid: name },
  spec: { releaseName: 'web', ...spec },
  status: { conditions: reason ? [{ type: 'Ready', reason }] : [] },
});
const record = (spec = {}) => ({ spec: { owner, phase: 'Owned', ...spec } });
const running = { replicas: [{ name: 'plunger-1', app: 'plunger' }] };
const flux = (fields = {}) => ({ helmReleases: [sampleHelmRelease(fields)] });
const atWork = { status: { conditions: [{ type: 'Reconciling', status: 'True', reason: 'Progressing' }] } };
const uninstalling = { status: 'uninstalling' };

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
  ['Belay has orphaned', { record: record({ phase: 'Orphaned' }), stamped: true, ...running }, 'repairable'],
  ['a Release has stamped', { releases: [release()], stamped: true, ...running }, 'left'],
  [
    'a Release has stamped, and yielded to Flux',
    {
      releases: [release('web', { adopt: true })],
      record: record({ owner: { ...owner, kind: 'HelmRelease' } }),
      stamped: true,
      ...running,
      ...flux(),
      ...uninstalling,
    },
    'repairable',
  ],
  ['a Release names but may not have', { releases: [release()], ...running }, 'repairable'],
  ['a Release that may be hidden has stamped', { mayHideOwners: true, stamped: true, replicas: undefined }, 'left'],
  ['bears no stamp, where Releases may be hidden', { mayHideOwners: true, replicas: undefined }, 'repairable'],
  ['Flux drives, and is pending', flux(), 'left'],
  ['Flux drives, and is uninstalling', { ...flux(), ...uninstalling }, 'repairable'],
  ['Flux is at work on', { ...flux(atWork), age: 1000 }, 'running'],
  ['Flux has been at work on for long', { ...flux(atWork), ...uninstalling }, 'left'],
  ['Flux is uninstalling', { ...flux({ metadata: { deletionTimestamp: CREATED } }), ...uninstalling }, 'left'],
  ['an operator has suspended in Flux', flux({ spec: { suspend: true } }), 'repairable'],
  [
    'the plunger has suspended in Flux',
    {
      ...uninstalling,
      ...flux({
        spec: { suspend: true },
        metadata: { annotations: { 'belay.dev/suspended': 'true' }, managedFields: suspendedBy('belay-plunger') },
      }),
    },
    'left',
  ],
])('a stuck release that %s is judged as listed', (_, given, state) => {
  expect(judge(given).state).toBe(state);
});

function contests(releases, helmReleases: [string, any][] = []) {
  const controllers: any = {
    releases: new Map([['local shop/web', releases]]),
    helmReleases: new Map(helmReleases.map(([seat, one]) => [seat, [one]])),
    records: [],
  };
  return findContested(controllers, shell).map(({ cause }) => cause);
}

test('a contest names the owner, and counts neither a lone claim nor a refused one', () => {
  expect(contests([release('a'), release('b', {}, 'AccessDenied')])).toEqual([]);
  expect(contests([release('a', {}, 'OwnershipConflict'), release('b', {}, 'Deployed')])).toEqual([
    'Release shop/b owns it, and Release shop/a waits in line.',
  ]);
  expect(contests([release('a', {}, 'OwnershipConflict')])).toEqual([
    'An object that is not shown here owns it, and Release shop/a waits in line.',
  ]);
});

test('a HelmRelease contests its name in its target namespace too', () => {
  const helmRelease = sampleHelmRelease({
    metadata: { namespace: 'flux' },
    spec: { releaseName: 'web', targetNamespace: 'shop' },
  });
  expect(contests([release('a')], [['local flux/web', helmRelease]])).toEqual([
    'Flux drives it through HelmRelease flux/web. Release shop/a names it too.',
  ]);
});

test('on a narrow terminal prose wraps, and a command stays whole and reaches the same cluster', () => {
  const finding = judge({ shell: shellFor(['--context', 'my cluster']) });
  const lines = renderFindings({ columns: 50, colour: false }, [finding], Date.parse(CREATED) + HOUR);
  expect(lines.filter((line) => line.length > 50).map((line) => line.trim())).toEqual([
    "helm install web CHART --replace -n shop --kube-context 'my cluster'",
  ]);
});
