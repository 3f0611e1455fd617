import { REASONS, STORAGE_LABEL, UNINSTALL_FINALIZER } from '@belay/api';
import { explainDenial, ownerHashOf } from '@belay/releases';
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
const DENIAL = explainDenial('system:serviceaccount:shop:belay', {
  verb: 'create',
  group: '',
  resource: 'secrets',
  namespace: 'shop',
});
const REMOTE = { kubeConfig: { secretRef: { name: 'edge' } } };
const due = { nextAttemptAt: inSeconds(200) };

/** For each reason: the Release, what Belay does next, and a command that helps. */
const CASES = {
  Deployed: [{ state: 'ready' }, 'checked every 10m', undefined],
  Progressing: [{ state: 'working' }, 'goes on by itself', WATCH],
  Suspended: [{ state: 'paused', spec: { suspend: true } }, 'until it is resumed', 'belay resume web -n shop'],
  OwnershipConflict: [{ state: 'stalled' }, 'when its turn comes', kubectl('delete')],
  NotAdopted: [{ state: 'stalled' }, 'leaves the Helm release alone', patch({ adopt: true })],
  ChartUnavailable: [due, 'tries again in 3m20s', RETRY],
  InvalidValues: [{ state: 'stalled' }, 'as soon as the values', kubectl('edit')],
  AccessDenied: [{ state: 'stalled', message: DENIAL }, 'once the access is granted', GRANT],
  InvalidKubeConfig: [{ state: 'stalled', spec: REMOTE }, 'once the Secret holds', NEW_KUBECONFIG],
  ClusterUnreachable: [{ spec: REMOTE }, 'once the cluster answers', NEW_KUBECONFIG],
  ClusterChanged: [{ state: 'stalled', spec: REMOTE }, 'touches neither cluster', GIVE_UP],
  OperationInProgress: [{ state: 'working' }, 'repairs the release', 'helm history web -n shop'],
  DependencyNotReady: [{ spec: { dependsOn: [{ name: 'db' }] } }, 'every dependency is Ready', 'belay why db -n shop'],
  TestFailed: [{ state: 'stalled' }, 'or you ask for a retry', RETRY],
  InstallFailed: [due, 'tries again in 3m20s', RETRY],
  UpgradeFailed: [due, 'tries again in 3m20s', RETRY],
  Uninstalling: [{ state: 'leaving', terminating: true }, 'ends the deletion by itself', WATCH],
  UninstallBlocked: [{ terminating: true, spec: { deletion: { orphanAfter: '1h' } } }, 'still blocked in 59m', GIVE_UP],
};

test.each(Object.keys(REASONS))('%s is explained from the Release alone', (reason) => {
  const [wanted, next, command] = CASES[reason];
  const subject = release({ reason, ...wanted });
  const explanation = why({ release: subject });

  expect(explanation.object.reason).toBe(reason);
  expect(explanation.cause).toBe(subject.status.conditions[0].message.split(' To grant')[0]);
  expect(explanation.next).toContain(next);
  expect(explanation.warning).toBeUndefined();
  if (command) expect(commandsOf(explanation)).toContain(command);
  else expect(explanation.actions).toEqual([]);
});

test.each(['FromTheFuture', 'constructor'])('the unknown reason %s is still explained', (reason) => {
  expect(why({ release: release({ reason, ...due }) })).toMatchObject({
    cause: 'It happened.',
    next: 'Belay tries again in 3m20s.',
  });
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
  expect(why({ release: release({ reason: 'InstallFailed', message }) }).cause).toBe('It failed.');
});

test('a failed delete hook can be skipped', () => {
  const blocked = release({
    reason: 'UninstallBlocked',
    message: 'The pre-delete hook failed.',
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
    const [history, adopt] = commandsOf(why({ release: release({ reason: 'NotAdopted' }) }, flags));
    expect(history).toBe("helm history web -n shop --kubeconfig '/my files/config' --kube-context 'a;b'");
    expect(adopt).toBe(`${patch({ adopt: true })} --kubeconfig '/my files/config' --context 'a;b'`);
  });

  test('for another cluster do not get the flags of this one', () => {
    const denied = release({ reason: 'AccessDenied', message: DENIAL, spec: REMOTE });
    expect(commandsOf(why({ release: denied }, ['--context', 'home']))).toEqual([GRANT]);
  });

  test('for the default ServiceAccount make an account for Belay, and switch the Release to it', () => {
    const right = { verb: 'create', group: '', resource: 'secrets', namespace: 'shop' };
    const message = explainDenial('system:serviceaccount:shop:default', right, release({}));
    expect(commandsOf(why({ release: release({ reason: 'AccessDenied', message }) }))).toEqual([
      'kubectl -n shop create serviceaccount belay-web',
      'kubectl -n shop create rolebinding belay-shop-belay-web --clusterrole=admin --serviceaccount=shop:belay-web',
      `kubectl -n shop patch releases.belay.dev web --type=merge -p '{"spec":{"serviceAccountName":"belay-web"}}'`,
    ]);
  });

  test.each([
    DENIAL.replace('--clusterrole=admin', '--clusterrole=cluster-admin'),
    DENIAL.replace(GRANT, 'touch file'),
    `${DENIAL}; touch file`,
  ])('are never copied from a message: %s', (message) => {
    expect(commandsOf(why({ release: release({ reason: 'AccessDenied', message }) })).join()).not.toMatch(
      /touch|cluster-admin/,
    );
  });
});

describe('a claimant', () => {
  const claimant = (name, age, more = {}) =>
    release({
      name,
      reason: 'OwnershipConflict',
      state: 'stalled',
      metadata: { creationTimestamp: inSeconds(-age) },
      ...more,
    });
  const owner = release({ reason: 'Deployed', state: 'ready' });
  const records = [record()];

  test('sees the line, without those that were turned away', () => {
    const rivals = [owner, claimant('b', 30), claimant('denied', 40, { reason: 'AccessDenied' })];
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

  test('learns whose stamp the storage bears', () => {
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
      { release: release({ reason: 'OperationInProgress', state: 'working' }), records: [record()] },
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

  test("gets no command that would uninstall this cluster's namesake of a remote orphan", () => {
    expect(
      commandsOf(why({ records: [record({ ...orphan, release: { ...WEB, cluster: 'edge' } })] })).join(),
    ).not.toContain('helm');
  });

  test('is explained by a record that Belay has yet to settle', () => {
    expect(why({ records: [record()] }).next).toContain('records it as orphaned');
  });

  test("is explained by its events, and not by an earlier namesake's", () => {
    const uninstalled = entry({ type: 'release.uninstalled', message: 'Uninstalled it.' });
    const later = entry({ object: { ...ownerNamed('web'), uid: 'later' } });
    expect(why({ timeline: [uninstalled] }).cause).toBe('The Release no longer exists. Uninstalled it.');
    expect(why({ timeline: [uninstalled, later] }).cause).toBe('The Release no longer exists.');
  });

  test('and left nothing is unknown', () => {
    expect(why({})).toBeUndefined();
  });
});
