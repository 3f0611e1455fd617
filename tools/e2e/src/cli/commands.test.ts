import { join } from 'node:path';
import { crdName, Ownerships, Releases, RETRY_ANNOTATION, UNINSTALL_FINALIZER } from '@belay/api';
import { Events, Leases } from '@belay/k8s';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { eventually, runCli, testChart, TestRelease, useWorld } from '../harness';
import { cliFixtures } from './fixtures';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms' } });
const { tenant, output, json, started, shell, kubeconfigOf, lease } = cliFixtures(world);

const NO_CHART = { chart: { configMapRef: { name: 'none', key: 'chart.tgz' } } };

describe('an ordinary mistake gets one line and no stack trace', () => {
  const refusal = (exitCode, line) => ({
    exitCode,
    stdout: '',
    stderr: expect.stringMatching(new RegExp(`^error: [^\\n]*${line}[^\\n]*$`)),
  });

  test('a wrong context, a missing kubeconfig, and a cluster that is away', async () => {
    const proxy = await world.startProxy();
    await proxy.stop();
    expect(await world.belay('status', '--context', 'prod')).toMatchObject(refusal(1, 'no context "prod"'));
    expect(await world.belay('why', 'web', '--kubeconfig', join(world.dir, 'none'))).toMatchObject(
      refusal(1, 'no kubeconfig at'),
    );
    expect(await world.belay('why', 'web', '--kubeconfig', proxy.kubeconfig)).toMatchObject(
      refusal(1, 'Cannot reach the API server'),
    );
  });

  test('an unknown name, for which the namespace is suggested', async () => {
    const namespace = await world.namespace();
    await TestRelease.create(world, { namespace, name: 'web' }, NO_CHART);
    for (const command of ['status', 'why', 'events', 'retry']) {
      expect(await world.belay(command, 'web')).toMatchObject(
        refusal(1, `no Release web in namespace default.* add -n ${namespace}`),
      );
    }
  });

  test('a name that would be a selector, and a NATS URL whose password stays unsaid', async () => {
    const selector = await world.belay('events', 'web,reason!=\x1b[2J');
    expect(selector).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('\\u001b[2J') });
    const url = await world.belay('why', 'web', '--nats-url', 'http://me:hunter2@127.0.0.1');
    expect(url).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('The NATS URL must be') });
    expect(url.stderr).not.toContain('hunter2');
  });

  test('a missing CRD, which does not hide an orphan or fail a detach', async () => {
    await world.kubectl('delete', 'crd', crdName(Releases));
    const owner = { kind: 'Release', namespace: 'shop', name: 'web', uid: '1' };
    const release = { cluster: 'local', namespace: 'shop', name: 'web' };
    await world.client.create(Ownerships, { metadata: { name: 'web' }, spec: { release, owner, phase: 'Orphaned' } });
    try {
      await eventually(async () =>
        expect(await world.belay('status')).toMatchObject(refusal(1, 'has no CRD releases.belay.dev')),
      );
      expect(await world.belay('suspend', 'web')).toMatchObject(refusal(1, 'has no CRD'));
      expect(await output('status', '-A')).toMatch(/shop +web +Orphaned/);
      expect(await output('detach')).toContain('holds nothing');
    } finally {
      await world.install();
    }
  });
});

test('suspend, retry and resume keep what another writer adds under them', async () => {
  const namespace = await world.namespace();
  const metadata = {
    namespace,
    name: 'web',
    labels: { team: 'a' },
    annotations: { note: 'b' },
    finalizers: ['example.com/hold'],
  };
  const web = await TestRelease.create(world, metadata, { ...NO_CHART, values: { a: 1 } });
  const proxy = await world.startProxy();
  const held = proxy.hold({ verb: 'patch', resource: 'releases' });

  const suspending = world.belay('suspend', 'web', '-n', namespace, '--kubeconfig', proxy.kubeconfig);
  await held.arrived;
  await web.patch({ metadata: { annotations: { late: 'c' } }, spec: { values: { b: 2 } } });
  held.release();
  expect(await suspending).toMatchObject({
    stdout: `Release ${namespace}/web is suspended.`,
    stderr: expect.stringContaining('Belay is not running'),
  });
  expect((await web.get()).spec.suspend).toBe(true);

  expect(await output('retry', 'web', '-n', namespace)).toContain('once it is resumed');
  await output('resume', 'web', '-n', namespace);
  const after = await web.get();
  expect(after.spec).not.toHaveProperty('suspend');
  expect(after).toMatchObject({ metadata, spec: { values: { a: 1, b: 2 } } });
  expect(after.metadata.annotations).toEqual({ note: 'b', late: 'c', [RETRY_ANNOTATION]: expect.any(String) });
});

test('as a plugin of kubectl it names itself so, and completes names there and in bash', async () => {
  const namespace = await world.namespace();
  await TestRelease.create(world, { namespace, name: 'web' }, NO_CHART);
  const help = await shell('kubectl belay why --help');
  expect(help).toContain('Usage: kubectl belay why');
  expect(help).toContain('  kubectl belay why web -n shop');
  expect(await shell(`kubectl __complete belay why -n ${namespace} w`)).toBe('web\n:4');

  const typed = `belay why --namespace=${namespace} `;
  const tab = `COMP_LINE='${typed}' COMP_POINT=${typed.length} _belay; echo "\${COMPREPLY[@]}"`;
  expect(await shell(`source <(belay completion bash); ${tab}`)).toBe('web');
});

describe('detach', () => {
  test('leaves every workload running and every deletion on record, also after Belay is back', async () => {
    const apps = await world.startApps();
    const { namespace, create } = await tenant();
    const [staying, leaving, unrecorded] = await Promise.all([
      create('staying', {}, { finalizers: ['example.com/hold'] }),
      create('leaving'),
      create('unrecorded'),
    ]);
    await Promise.all([staying, leaving, unrecorded].map((each) => each.deployed(1)));
    expect(await world.belay('detach')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('Belay is running in namespace belay-system'),
    });

    // A first install that gets no finalizer keeps its intent.
    await apps.finalizer.stop();
    const unprotected = await create('unprotected');
    await unprotected.reaches('Deployed');
    await Promise.all(Object.values(apps).map((app) => app.stop()));
    expect((await unprotected.record()).spec.intent).toBeDefined();
    await world.client.delete(Ownerships, (await unrecorded.record()).metadata);
    await Promise.all([leaving.delete(), unrecorded.delete()]);

    const stuck = await output('why', 'leaving', '-n', namespace);
    expect(stuck).toMatch(/^Belay is not running.*stale/);
    expect(stuck).toContain('belay detach');
    expect((await world.belay('status', '-n', namespace)).stderr).toContain('The status is stale');

    expect(await output('detach')).toContain("Removed Belay's finalizers from 3 Releases.");
    expect((await staying.get()).metadata.finalizers).toEqual(['example.com/hold']);
    for (const each of [leaving, unrecorded]) {
      expect(await each.find()).toBeUndefined();
      expect((await each.record()).spec).toMatchObject({
        phase: 'Orphaned',
        leftovers: [{ kind: 'ConfigMap', name: each.name }],
      });
    }
    expect(await output('detach')).toContain('holds nothing');

    await unprotected.delete();
    await world.startApps();
    await staying.protected();
    for (const each of [unprotected, leaving, unrecorded]) {
      await eventually(async () => expect((await each.record()).spec.phase).toBe('Orphaned'));
      expect(await each.workload()).toBeDefined();
    }
    expect(world.operations({ operation: 'uninstall' })).toEqual([]);
  });

  async function protectedRelease() {
    const metadata = { namespace: await world.namespace(), name: 'web', finalizers: [UNINSTALL_FINALIZER] };
    return TestRelease.create(world, metadata, NO_CHART);
  }

  test('does not take a Lease for dead by this clock, but does once it stays silent', async () => {
    const web = await protectedRelease();
    const late = await lease('belay-system', 3_600_000, 600);
    const renew = (live, leaseDurationSeconds) =>
      world.client.patch(Leases, live, (each) => ({ ...each, spec: { ...each.spec, leaseDurationSeconds } }));
    const run = world.belay('detach');
    await new Promise((resolve) => run.stderr.once('data', resolve));
    // Renewed until it is noticed, on a clock that is an hour behind.
    let seconds = 600;
    await eventually(async () => (await renew(late, ++seconds)) && run.exitCode !== null);
    expect(await run).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/^Making sure.*\nerror: Belay is running/),
    });
    await web.protected();

    await renew(late, 1);
    await output('detach');
    expect((await web.get()).metadata.finalizers).toBeUndefined();
  });

  test('refuses when Belay runs in another namespace than it was told', async () => {
    const web = await protectedRelease();
    const elsewhere = await lease(web.namespace, 0, 600);
    onTestFinished(() => world.client.delete(Leases, elsewhere.metadata));
    expect(await world.belay('detach')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining(`running in namespace ${web.namespace}`),
    });
    await web.protected();
  });

  test('watches the Leases of BELAY_NAMESPACE, and removes no finalizer while a record cannot be corrected', async () => {
    const web = await protectedRelease();
    const owner = { kind: 'Release', namespace: web.namespace, name: 'web', uid: (await web.get()).metadata.uid };
    await world.client.create(Ownerships, {
      metadata: { name: 'web' },
      spec: { release: { cluster: 'local', ...web.storage }, owner, phase: 'Owned' },
    });
    await web.delete();
    const proxy = await world.startProxy();
    proxy.fail({ verb: 'patch', resource: 'ownerships' });

    const run = await runCli(['detach'], { env: { KUBECONFIG: proxy.kubeconfig, BELAY_NAMESPACE: 'platform' } });
    expect(run).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('It is safe to detach again') });
    expect(proxy.count({ resource: 'leases', namespace: 'platform' })).toBeGreaterThan(0);
    await web.protected();
  });
});

// Its apps last until the end of the file, so it comes last.
describe('with Belay running', () => {
  let namespace;
  beforeAll(async () => {
    await world.startApps();
    const home = await tenant();
    const { create } = home;
    namespace = home.namespace;
    const [old, bye] = await Promise.all([create('old', { deletion: { policy: 'Orphan' } }), create('bye')]);
    const web = await create('web');
    await Promise.all([web, old, bye].map((each) => each.deployed(1)));
    await Promise.all([old.delete(), bye.delete()]);
    await (await create('next', { releaseName: 'web' })).reaches('OwnershipConflict');
    await Promise.all([old.gone(), bye.gone()]);
    await eventually(
      async () =>
        !(await bye.record()) && (await world.kubectl('get', 'events', '-n', namespace)).includes('Uninstalled'),
    );
  });

  test('status lists Releases and orphans, for people and for programs', async () => {
    const rows = (await output('status', '-n', namespace)).split('\n').map((row) => row.split(/ +/).slice(0, 4));
    expect(rows).toEqual([
      ['NAME', 'STATUS', 'REVISION', 'CHART'],
      ['next', 'OwnershipConflict', '-', 'app'],
      ['old', 'Orphaned', '1', 'app-1.0.0'],
      ['web', 'Deployed', '1', 'app-1.0.0'],
    ]);
    expect(parse(await output('status', 'old', '-A', '-o', 'yaml'))).toMatchObject({
      warnings: [],
      items: [{ namespace, state: 'orphaned' }],
    });
  });

  test('why answers for a claimant, an orphan, and a Release that left only events', async () => {
    expect(await output('why', 'next', '-n', namespace)).toContain(
      `kubectl delete releases.belay.dev web -n ${namespace}`,
    );
    expect(await output('why', 'old', '-n', namespace)).toMatch(new RegExp(`Left +ConfigMap ${namespace}/old`));
    expect(await output('why', 'bye', '-n', namespace)).toContain('no longer exists. Uninstalled');
  });

  test('a tenant who may read only Releases and Events is told less, and is not refused', async () => {
    const asTenant = ['-n', namespace, '--kubeconfig', await kubeconfigOf(namespace, 'releases.belay.dev,events')];
    const explanation = await eventually(() => json('why', 'next', ...asTenant));
    expect(explanation).toMatchObject({
      cause: expect.stringContaining('next in line'),
      timeline: [{ reason: 'OwnershipConflict' }],
    });
    expect(explanation.gaps).toEqual([expect.stringContaining('Whether Belay is running is unknown')]);
    expect((await json('why', 'old', ...asTenant)).cause).toContain('is orphaned');
    expect((await json('status', ...asTenant)).items.map(({ name }) => name)).toEqual(['next', 'web']);
    expect(await world.belay('status', '-w', ...asTenant)).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('may not watch'),
    });
  });

  test('the command that why prints grants a missing permission, and a watch sees that and the deletion', async () => {
    const home = await world.namespace();
    const chart = await world.chartInConfigMap(await testChart(), home);
    const denied = await TestRelease.create(world, { namespace: home, name: 'denied' }, { chart });
    await denied.reaches('AccessDenied');
    const watch = started('status', '-n', home, '--watch');
    await watch.prints(/denied +AccessDenied/);

    await shell((await json('why', 'denied', '-n', home)).actions[0].commands.join(' && '));
    await watch.prints(/denied +Deployed +1/);
    await denied.protected();
    await denied.edit({ deletion: { policy: 'Orphan' } });
    await denied.delete();
    await watch.prints(/denied +Orphaned/);
    await watch.prints(/denied +Gone/);
    watch.run.kill('SIGINT');
    expect(await watch.run).toMatchObject({ exitCode: 0, stderr: '' });
  });

  test('retry brings the next attempt forward', async () => {
    const { namespace, create } = await tenant({
      files: {
        'templates/gate.yaml':
          '{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "gate") }}{{ fail "no gate" }}{{ end }}',
      },
    });
    const gated = await create('gated');
    await gated.reaches('InstallFailed', 'no gate');
    await eventually(async () => {
      const { outcome } = await world.client.patch(Ownerships, await gated.record(), (live) =>
        live.spec.lock
          ? undefined
          : { ...live, spec: { ...live.spec, attempts: { ...live.spec.attempts, nextAt: '2100-01-01T00:00:00Z' } } },
      );
      return outcome === 'written';
    });
    await eventually(async () => (await gated.get()).status.nextAttemptAt === '2100-01-01T00:00:00Z');
    await world.kubectl('create', 'configmap', 'gate', '-n', namespace);
    await output('retry', 'gated', '-n', namespace);
    await gated.deployed(1);
  });

  test('events are followed from either source, each once, and a closed pipe ends that quietly', async () => {
    const { namespace, create } = await tenant();
    const api = await create('api');
    await api.deployed(1);
    const follow = (...args) => started('events', 'api', '-n', namespace, '--follow', ...args);
    const followers = [follow(), follow('--nats-url', world.nats.url)];
    const unread = follow();
    await Promise.all([...followers, unread].map((each) => each.prints(/Installed/)));
    unread.run.stdout.destroy();

    await api.edit({ values: { a: 1 } });
    for (const { run, prints } of followers) {
      await prints(/Upgraded/);
      run.kill('SIGTERM');
      expect((await run).stdout.split('\n').map((row) => row.split(/ +/)[2])).toEqual([
        'REASON',
        'Granted',
        'Installed',
        'Upgraded',
      ]);
    }
    expect(await unread.run).toMatchObject({ exitCode: 0, stderr: '' });
  });

  test('the stream tells what Kubernetes has forgotten, and Kubernetes what a stopped NATS cannot', async () => {
    const reasons = (entries) => entries.map(({ reason }) => reason);
    const withNats = ['web', '-n', namespace, '--nats-url', world.nats.url];
    const [granted] = await world.client.list(Events, {
      namespace,
      fieldSelector: 'involvedObject.name=web,reason=Granted',
    });
    await world.client.delete(Events, granted.metadata);
    expect(reasons((await json('why', ...withNats)).timeline)).toEqual(['Granted', 'Installed']);

    await world.nats.stop();
    const explanation = await json('why', ...withNats);
    expect(reasons(explanation.timeline)).toEqual(['Installed']);
    expect(explanation.gaps).toEqual([expect.stringContaining('Cannot read events from NATS')]);
    expect(await world.belay('events', ...withNats)).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining('Installed'),
      stderr: expect.stringContaining('Showing Kubernetes Events instead'),
    });
  });

  test('an escape sequence in an event is shown, not obeyed', async () => {
    const [event] = await world.client.list(Events, {
      namespace,
      fieldSelector: 'involvedObject.name=old,reason=Installed',
    });
    await world.client.patch(Events, event, (live) => ({
      ...live,
      reason: 'A\x1b[2J',
      message: 'b\x1b]0;title\x07\x9b1m',
    }));
    for (const args of [['why'], ['events'], ['events', '-o', 'json']]) {
      const text = await output(...args, 'old', '-n', namespace);
      expect(text).toContain('b\\u001b]0;title\\u0007\\u009b1m');
      expect(text.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
    }
  });
});
