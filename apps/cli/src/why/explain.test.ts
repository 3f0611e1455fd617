import { CAUSES, STORAGE_LABEL, UNINSTALL_FINALIZER } from '@belay/api';
import { accessDenied, ownerHashOf, storagePermission } from '@belay/releases';
import { describe, expect, test } from 'vitest';
import { CommandLines } from '../command-lines';
import { explain } from './explain';
import { entry, facts, inSeconds, ownerNamed, record, release, revision, running, WEB } from './facts.fixture';

const why = (known, flags = []) => explain(facts(known), new CommandLines(flags));
const commandsOf = ({ actions }) => actions.flatMap(({ commands }) => commands);
const detailsOf = ({ details }) => Object.fromEntries(details.map(({ label, text }) => [label, text]));

const kubectl = (verb, name = 'web') => `kubectl ${verb} releases.belay.dev ${name} -n shop`;
const patch = (spec) => `${kubectl('patch')} --type=merge -p '${JSON.stringify({ spec })}'`;
const RETRY = 'belay retry web -n shop';
const WATCH = 'belay status web -n shop --watch';
const GIVE_UP = patch({ deletion: { policy: 'Orphan' } });
const GRANT = 'kubectl -n shop create rolebinding belay-shop-belay --clusterrole=admin --serviceaccount=shop:belay';
const NEW_KUBECONFIG =
  'kubectl create secret generic edge -n shop --from-file=value=FILE --dry-run=client -o yaml | kubectl apply --server-side --force-conflicts -f -';
const DENIAL = accessDenied('system:serviceaccount:shop:belay', storagePermission('shop'));
const REMOTE = { kubeConfig: { secretRef: { name: 'edge' } } };
const FROM_FLUX = { chart: { sourceRef: { kind: 'HelmChart', name: 'db', namespace: 'flux' } } };
const SHARE =
  'kubectl -n flux create role belay-shop-belay-helmcharts-db --verb=get --resource=helmcharts.source.toolkit.fluxcd.io --resource-name=db';
const due = { nextAttemptAt: inSeconds(200) };

const failure = { reason: 'UpgradeFailed', ...due };
const WARNINGS = 'kubectl events -n shop --types=Warning';
const DEPENDENT = { reason: 'DependencyNotReady', spec: { dependsOn: [{ name: 'db' }] } };
const UNFINISHED = { reason: 'OperationInProgress', state: 'working' };
const WORKING = { reason: 'Progressing', state: 'working' };
const TARGET = { kind: 'Job', name: 'db' };
const about = (type, kind = 'Job') => ({
  cause: { type, object: { apiVersion: 'v1', kind, namespace: 'shop', name: 'db' } },
});
const BLOCKED = { reason: 'UninstallBlocked', terminating: true, spec: { deletion: { orphanAfter: '1h' } } };

const blockedBy = (type, apiVersion = 'belay.dev/v1alpha1', kind = 'Release', name = 'db') => ({
  ...BLOCKED,
  cause: { type, object: { apiVersion, kind, namespace: 'shop', name } },
});

/** For each type of cause: the Release, what Belay does next, and a command that helps. */
// prettier-ignore
const CASES = {
  OwnedByAnother: [{ reason: 'OwnershipConflict', state: 'stalled' }, 'when its turn comes', kubectl('delete')],
  NotAdopted: [{ reason: 'NotAdopted', state: 'stalled' }, 'leaves the Helm release alone', patch({ adopt: true })],
  ChartUnavailable: [{ reason: 'ChartUnavailable', ...due }, 'tries again in 3m20s', RETRY],
  ChartSlow: [{ reason: 'Progressing', state: 'working' }, 'when the chart has arrived', kubectl('edit')],
  ChartChanged: [{ reason: 'ChartUnavailable', revision: 1 }, 'What is deployed stays', kubectl('edit')],
  SourcePending: [{ reason: 'Progressing', state: 'working', spec: FROM_FLUX }, 'as soon as the source has an artifact', kubectl('edit')],
  SourceNotReady: [{ reason: 'ChartUnavailable', state: 'stalled', spec: FROM_FLUX }, 'as soon as the source has an artifact', kubectl('edit')],
  SourceForbidden: [{ reason: 'AccessDenied', state: 'stalled', spec: FROM_FLUX, cause: { type: 'SourceForbidden', user: 'system:serviceaccount:shop:belay' } }, 'once the access is granted', SHARE],
  InvalidValues: [{ reason: 'InvalidValues', state: 'stalled' }, 'as soon as the values', kubectl('edit')],
  ValuesMissing: [{ reason: 'InvalidValues', state: 'stalled' }, 'as soon as the values', kubectl('edit')],
  PermissionMissing: [{ ...DENIAL, state: 'stalled' }, 'once the access is granted', GRANT],
  TargetForbidden: [{ reason: 'AccessDenied', state: 'stalled' }, 'once the access is granted', kubectl('edit')],
  InvalidKubeConfig: [{ reason: 'InvalidKubeConfig', state: 'stalled', spec: REMOTE }, 'once the Secret holds', NEW_KUBECONFIG],
  ClusterUnreachable: [{ reason: 'ClusterUnreachable', spec: REMOTE }, 'once the cluster answers', NEW_KUBECONFIG],
  ClusterChanged: [{ reason: 'ClusterChanged', state: 'stalled', spec: REMOTE }, 'touches neither cluster', GIVE_UP],
  DependencyNotReady: [DEPENDENT, 'every dependency is Ready', 'belay why db -n shop'],
  DependencyCycle: [DEPENDENT, 'every dependency is Ready', kubectl('edit')],
  AwaitingApproval: [{ reason: 'AwaitingApproval', state: 'paused' }, 'until the plan is approved', 'belay approve web -n shop'],
  RolledBack: [{ reason: 'RolledBack', state: 'paused' }, 'until the spec is edited', 'belay resume web -n shop'],
  RenderLimit: [failure, 'tries again in 3m20s', kubectl('edit')],
  RepairPending: [UNFINISHED, 'repairs the release', 'helm history web -n shop'],
  HookRunning: [WORKING, 'never deletes one that is running', RETRY],
  WorkloadNotReady: [{ ...WORKING, ...about('WorkloadNotReady') }, 'goes on by itself', patch({ health: { ignore: [TARGET] } })],
  ImmutableField: [{ ...failure, ...about('ImmutableField') }, 'tries again in 3m20s', patch({ recreate: [TARGET] })],
  ObjectExists: [failure, 'tries again in 3m20s', patch({ takeOver: true })],
  CrdConflict: [failure, 'tries again in 3m20s', patch({ crds: 'Create' })],
  MissingApi: [failure, 'tries again in 3m20s', kubectl('edit')],
  InvalidSpec: [failure, 'tries again in 3m20s', kubectl('edit')],
  HookFailed: [{ reason: 'TestFailed', state: 'stalled' }, 'or you ask for a retry', RETRY],
  WorkloadFailed: [failure, 'tries again in 3m20s', WARNINGS],
  RenderFailed: [failure, 'tries again in 3m20s', kubectl('edit')],
  ReleaseTooLarge: [failure, 'tries again in 3m20s', kubectl('edit')],
  NamespaceMissing: [{ ...failure, reason: 'InstallFailed' }, 'tries again in 3m20s', RETRY],
  ObjectRefused: [failure, 'tries again in 3m20s', RETRY],
  RequestFailed: [failure, 'tries again in 3m20s', RETRY],
  ObjectTerminating: [blockedBy('ObjectTerminating', 'batch/v1', 'Job'), 'still blocked in 59m', 'kubectl get job.batch db -n shop -o yaml'],
  DependentRemains: [blockedBy('DependentRemains'), 'still blocked in 59m', 'belay why db -n shop'],
  SuccessorUnknown: [blockedBy('SuccessorUnknown'), 'still blocked in 59m', 'belay why db -n shop'],
  HelmFailed: [failure, 'tries again in 3m20s', RETRY],
};

function expectAdvice(fields, next, command) {
  const subject = release(fields);
  const explanation = why({ release: subject });
  expect(explanation.object.reason).toBe(fields.reason);
  expect(explanation.cause).toBe(subject.status.conditions[0].message.split(' To grant')[0]);
  expect(explanation.next).toContain(next);
  expect(explanation.warning).toBeUndefined();
  if (command) expect(commandsOf(explanation)).toContain(command);
  else expect(explanation.actions).toEqual([]);
}

test.each(Object.keys(CAUSES))('the cause %s is explained from the Release alone, whatever the reason', (type) => {
  const [fields, next, command] = CASES[type];
  expectAdvice({ cause: { type }, ...fields }, next, command);
  expectAdvice({ cause: { type }, ...fields, reason: 'Renamed' }, next, command);
});

// prettier-ignore
test.each([
  [{ reason: 'Deployed', state: 'ready' }, 'checked every 10m', undefined],
  [{ reason: 'Progressing', state: 'working' }, 'goes on by itself', WATCH],
  [{ reason: 'Suspended', state: 'paused', spec: { suspend: true } }, 'until it is resumed', 'belay resume web -n shop'],
  [{ reason: 'Uninstalling', state: 'leaving', terminating: true }, 'ends the deletion by itself', WATCH],
  // The first release wrote these without a cause.
  [failure, 'tries again in 3m20s', RETRY],
  [{ reason: 'NotAdopted', state: 'stalled' }, 'until the cause is fixed', WATCH],
  [{ ...BLOCKED, ...due }, 'still blocked in 59m', GIVE_UP],
  [{ ...BLOCKED, state: 'stalled' }, 'still blocked in 59m', GIVE_UP],
])('a status with no cause is explained by its conditions: %j', expectAdvice);

test.each(['FromTheFuture', 'constructor'])('the unknown cause %s is still explained', (type) => {
  expect(why({ release: release({ reason: type, cause: { type }, ...due }) })).toMatchObject({
    cause: 'It happened.',
    next: 'Belay tries again in 3m20s.',
  });
});

test("a running hook of someone else's helm is not offered to be stopped", () => {
  const explanation = why({ release: release({ ...UNFINISHED, cause: { type: 'HookRunning', isForeign: true } }) });
  expect(explanation.next).toContain('repairs the release');
  expect(commandsOf(explanation)).toEqual(['helm history web -n shop']);
});

test('a claim with an immutable change is not offered to be made again', () => {
  const subject = release({ ...failure, ...about('ImmutableField', 'PersistentVolumeClaim') });
  expect(commandsOf(why({ release: subject }))).toEqual([kubectl('edit'), RETRY]);
});

test('words in a message change no advice', () => {
  const message = `The hook timed out. ${DENIAL.message}`;
  const cause = { type: 'HelmFailed' };
  expect(commandsOf(why({ release: release({ ...failure, cause, message }) }))).toEqual([kubectl('edit'), RETRY]);
  expect(commandsOf(why({ release: release({ ...BLOCKED, cause, message }) }))).toEqual([GIVE_UP]);
});

test('kept objects are listed once, and noted in the summary', () => {
  const kept = [{ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'data' }];
  const explanation = why({ release: release({ reason: 'Deployed', state: 'ready', revision: 2, kept }) });
  expect(explanation.cause).toBe('Helm release shop/web is deployed at revision 2.');
  expect(detailsOf(explanation).Kept).toBe('ConfigMap shop/data');
  expect(explanation.object.note).toBe('Kept on purpose: ConfigMap shop/data.');
});

test.for([
  ['is ready', { reason: 'Deployed', state: 'ready' }, false, true],
  ['is being upgraded', { reason: 'Upgrading', state: 'working' }, false, false],
  ['has failed', failure, false, false],
  ['is suspended', { reason: 'Deployed', state: 'ready' }, true, false],
])('whether a kept claim may be removed, if its Release %s', ([, scene, suspend, isOffered]) => {
  const kept = [{ apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace: 'shop', name: 'data' }];
  const subject = release({ ...scene, revision: 2, kept });
  const explanation = why({ release: { ...subject, spec: { ...subject.spec, suspend } } });
  expect(detailsOf(explanation).Kept).toBe('PersistentVolumeClaim shop/data');
  expect(explanation.actions.some(({ purpose }) => purpose.startsWith('Remove what was kept'))).toBe(isOffered);
});

test('a status about an older spec is not passed off as ready', () => {
  const old = release({ reason: 'Deployed', state: 'ready' });
  const explanation = why({ release: { ...old, metadata: { ...old.metadata, generation: 2 } } });
  expect(explanation.object).toMatchObject({ state: 'working', reason: 'Pending' });
  expect(detailsOf(explanation).Before).toBe('Deployed: It happened.');
});

test("a deletion that only another's finalizer holds is not blamed on Belay", () => {
  const held = release({ reason: 'Uninstalling', terminating: true, metadata: { finalizers: ['example.com/hold'] } });
  const explanation = why({ release: held, liveness: running() });
  expect(explanation.cause).toContain("not Belay's: example.com/hold");
  expect(explanation.warning).toBeUndefined();
});

test('a suspension promises no attempt, unless the Release is being deleted', () => {
  const spec = { suspend: true };
  expect(why({ release: release({ reason: 'UpgradeFailed', ...due, spec }) }).next).not.toContain('tries again');
  expect(why({ release: release({ reason: 'UninstallBlocked', ...due, spec, terminating: true }) }).next).toContain(
    'tries again',
  );
});

test('an attempt that is long overdue is not promised', () => {
  expect(why({ release: release({ reason: 'InstallFailed', nextAttemptAt: inSeconds(-600) }) }).next).toContain(
    'was due 10m ago',
  );
});

test('the cause does not repeat what comes next', () => {
  const message = 'It failed. Belay tries again by itself, and at once on new values.';
  const cause = { type: 'HelmFailed', summary: 'It failed.' };
  expect(why({ release: release({ reason: 'InstallFailed', cause, message }) }).cause).toBe('It failed.');
});

test('a failed delete hook can be skipped', () => {
  const blocked = release({
    reason: 'UninstallBlocked',
    cause: { type: 'HookFailed' },
    terminating: true,
    ...due,
  });
  expect(commandsOf(why({ release: blocked }))).toEqual([RETRY, patch({ deletion: { skipHooks: true } }), GIVE_UP]);
});

test("Helm's storage tells of the last good revision, and of one that a person made", () => {
  const ours = { [STORAGE_LABEL.owner]: ownerHashOf(ownerNamed('web')), [STORAGE_LABEL.revision]: '1' };
  const history = [revision(1, 'deployed', ours), revision(2, 'failed', ours)];
  expect(detailsOf(why({ release: release({ reason: 'UpgradeFailed' }), history })).Helm).toBe(
    'shop/web: revision 2 failed (made outside Belay), last good revision 1',
  );
});

describe('printed commands', () => {
  test('reach the cluster that was asked, with each word quoted', () => {
    const flags = ['--kubeconfig', '/my files/config', '--context', 'a;b'];
    const [history, adopt] = commandsOf(
      why({ release: release({ reason: 'NotAdopted', cause: { type: 'NotAdopted' } }) }, flags),
    );
    expect(history).toBe("helm history web -n shop --kubeconfig '/my files/config' --kube-context 'a;b'");
    expect(adopt).toBe(`${patch({ adopt: true })} --kubeconfig '/my files/config' --context 'a;b'`);
  });

  test("name Helm's driver for a release in ConfigMaps", () => {
    const object = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'sh.helm.release.v1.web.v2' };
    const unadopted = release({ reason: 'NotAdopted', cause: { type: 'NotAdopted', object } });
    expect(commandsOf(why({ release: unadopted }))[0]).toBe('HELM_DRIVER=configmap helm history web -n shop');
  });

  test('for another cluster do not get the flags of this one', () => {
    const denied = release({ ...DENIAL, spec: REMOTE });
    expect(commandsOf(why({ release: denied }, ['--context', 'home']))).toEqual([GRANT]);
  });

  test('for the default ServiceAccount make an account for Belay, and switch the Release to it', () => {
    const denial = accessDenied('system:serviceaccount:shop:default', storagePermission('shop'), release({}));
    expect(commandsOf(why({ release: release(denial) }))).toEqual([
      'kubectl -n shop create serviceaccount belay-web',
      'kubectl -n shop create rolebinding belay-shop-belay-web --clusterrole=admin --serviceaccount=shop:belay-web',
      `kubectl -n shop patch releases.belay.dev web --type=merge -p '{"spec":{"serviceAccountName":"belay-web"}}'`,
    ]);
  });

  test.each([
    DENIAL.message.replace('--clusterrole=admin', '--clusterrole=cluster-admin'),
    DENIAL.message.replace(GRANT, 'touch file'),
    `${DENIAL.message}; touch file`,
  ])('are never copied from a message: %s', (message) => {
    expect(commandsOf(why({ release: release({ ...DENIAL, message }) }))).toEqual([GRANT]);
  });

  test('never take a forged name for a flag', () => {
    const blocked = release(blockedBy('ObjectTerminating', 'v1', 'Pod', '--all'));
    expect(commandsOf(why({ release: blocked }))).toEqual([GIVE_UP]);
  });

  test('quote the fields of a forged cause', () => {
    const permission = { verb: 'get;a', group: '', resource: 'b c', namespace: '$(d)' };
    const cause = { type: 'PermissionMissing', user: 'e|f', permission };
    expect(commandsOf(why({ release: release({ reason: 'AccessDenied', cause }) }))).toEqual([
      "kubectl -n '$(d)' create role 'belay-e-f-b c-get;a' '--verb=get;a' '--resource=b c'",
      "kubectl -n '$(d)' create rolebinding 'belay-e-f-b c-get;a' '--role=belay-e-f-b c-get;a' '--user=e|f'",
    ]);
  });
});

describe('a claimant', () => {
  const claimant = (name, age, more = {}) =>
    release({
      name,
      reason: 'OwnershipConflict',
      cause: { type: 'OwnedByAnother' },
      state: 'stalled',
      metadata: { creationTimestamp: inSeconds(-age) },
      ...more,
    });
  const owner = release({ reason: 'Deployed', state: 'ready' });
  const records = [record()];

  test('sees the queue, without those that were denied access', () => {
    const rivals = [owner, claimant('b', 30), claimant('denied', 40, DENIAL)];
    expect(detailsOf(why({ release: claimant('a', 20), rivals, records }))).toMatchObject({
      Owner: 'Release shop/web',
      'In line': 'shop/b, shop/a (this one)',
    });
  });

  test.each([
    ['it is next and wants the same chart', claimant('a', 20), [], true],
    ['another is before it', claimant('a', 20), [claimant('b', 30)], false],
    ['that would uninstall', claimant('a', 20, { chartName: 'other' }), [], false],
  ])("is offered the owner's deletion or not, where %s", (_, subject, rivals, isOffered) => {
    const commands = commandsOf(why({ release: subject, rivals: [owner, ...rivals], records }));
    expect(commands.includes(kubectl('delete', 'web'))).toBe(isOffered);
  });

  test.each([true, false])(
    'is promised a hand-over under the policy Orphan if its inputs are equal: %s',
    (sameInputs) => {
      const waiting = claimant('a', 20);
      const subject = { ...waiting, status: { ...waiting.status, existing: { revision: 1, sameInputs } } };
      const facts = {
        release: subject,
        records: [record({ deletionPolicy: 'Orphan' })],
        history: [revision(1, 'deployed')],
      };
      expect(commandsOf(why(facts)).includes(kubectl('delete', 'web'))).toBe(sameInputs);
    },
  );

  test('is pointed to an owner that is leaving', () => {
    expect(commandsOf(why({ release: claimant('a', 20), records: [record({ phase: 'Releasing' })] }))).toEqual([
      'belay why web -n shop',
    ]);
  });

  test('learns whose owner label the storage has', () => {
    const history = [revision(1, 'deployed', { [STORAGE_LABEL.owner]: ownerHashOf(ownerNamed('web')) })];
    expect(commandsOf(why({ release: claimant('a', 20), rivals: [owner], history }))).toContain(
      'belay why web -n shop',
    );
  });

  test('that has become the owner since is not told that its deletion is harmless', () => {
    const successor = claimant('a', 20, { metadata: { finalizers: [UNINSTALL_FINALIZER] } });
    expect(commandsOf(why({ release: successor }))).toEqual([]);
  });

  test("with a tenant's kubeconfig finds the record of its own scope", () => {
    const scoped = record({ release: { ...WEB, cluster: 'edge' }, scope: 'shop', owner: ownerNamed('ours') });
    const records = [record({ release: scoped.spec.release }), scoped];
    expect(detailsOf(why({ release: claimant('a', 20, { spec: REMOTE, cluster: 'edge' }), records })).Owner).toBe(
      'Release shop/ours',
    );
  });
});

describe('an outage', () => {
  const failed = { release: release({ reason: 'UpgradeFailed', ...due }), records: [record()] };
  const terminating = { release: release({ reason: 'Uninstalling', terminating: true }), records: [record()] };
  const granting = { release: release({ reason: 'Progressing', state: 'working' }) };

  test.each([
    [failed, [], 'Belay is not running'],
    [failed, ['ownership', 'finalizer'], "Belay's deployer has no live replica"],
    [terminating, ['deployer'], "Belay's finalizer manager and ownership manager have no live replica"],
    [granting, ['deployer'], "Belay's ownership manager has no live replica"],
    [
      { release: release({ ...UNFINISHED, cause: { type: 'RepairPending' } }), records: [record()] },
      ['deployer'],
      'plunger',
    ],
  ])('%#: is told, and then nothing is promised', (known, apps, warning) => {
    const explanation = why({ ...known, liveness: running(...apps) });
    expect(explanation.warning).toContain(warning);
    expect(explanation.next).toMatch(/^Nothing until it is back/);
    expect(commandsOf(explanation)[0]).toBe('kubectl get pods -n belay-system');
  });

  test('of an app that the Release does not wait for is not told', () => {
    expect(why({ ...failed, liveness: running('deployer') }).warning).toBeUndefined();
  });

  test('of all of Belay leaves a deletion a way out', () => {
    expect(commandsOf(why({ ...terminating, liveness: running() }))).toContain('belay detach');
  });
});

describe('a Release that is gone', () => {
  const leftovers = [{ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'web' }];
  const orphan = {
    phase: 'Orphaned',
    leftovers,
    orphaned: { at: inSeconds(-120), because: 'its owner vanished' },
    inventory: { revision: 1, everDeployed: true, objects: leftovers },
  };

  test('is explained by its orphan', () => {
    const explanation = why({ records: [record(orphan)] });
    expect(explanation.cause).toContain('deleted 2m ago. Helm release shop/web was left behind: its owner vanished.');
    expect(detailsOf(explanation).Left).toBe('ConfigMap shop/web');
    expect(commandsOf(explanation)).toContain('helm uninstall web -n shop');
  });

  test('gets no command that would uninstall a local release with the name of a remote orphan', () => {
    expect(
      commandsOf(why({ records: [record({ ...orphan, release: { ...WEB, cluster: 'edge' } })] })).join(),
    ).not.toContain('helm');
  });

  test('is explained by a record that Belay has yet to update', () => {
    expect(why({ records: [record()] }).next).toContain('records it as orphaned');
  });

  test('gets no helm uninstall for an orphan whose objects are in another namespace than its history', () => {
    const commands = commandsOf(why({ records: [record({ ...orphan, targetNamespace: 'apps' })] }));
    expect(commands.join()).not.toContain('helm');
    expect(commands).toContain('belay doctor web -n shop');
  });

  test('is explained by its events, and not by those of an earlier Release of the same name', () => {
    const uninstalled = entry({ type: 'release.uninstalled', message: 'Uninstalled it.' });
    const later = entry({ object: { ...ownerNamed('web'), uid: 'later' } });
    expect(why({ timeline: [uninstalled] }).cause).toBe('The Release no longer exists. Uninstalled it.');
    expect(why({ timeline: [uninstalled, later] }).cause).toBe('The Release no longer exists.');
  });

  test('and left nothing is unknown', () => {
    expect(why({})).toBeUndefined();
  });
});
