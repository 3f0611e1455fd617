import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Ownerships } from '@belay/api';
import { Events, Leases, microTime, Secrets } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { APPS_DIR, eventually, runCli, testChart, TestRelease, useWorld } from '../harness';
import { installFluxCrds } from '../harness/flux/crds';
import { MIGRATION } from '../releases/scene';
import { Person, STUCK } from './stuck';

const world = useWorld();
const NOW = ['--older-than', '0s'];
const FIX = ['--fix', '--yes', ...NOW];

const doctor = (...args: string[]) => world.belay('doctor', ...args);
const doctorAs = (KUBECONFIG: string, ...args: string[]) => runCli(['doctor', ...args], { env: { KUBECONFIG } });
const backups = ({ namespace }) => world.client.list(Secrets, { namespace, labelSelector: 'belay.dev/backup' });
const payloadOf = (secret) => gunzipSync(Buffer.from(atob(secret.data.release), 'base64')).toString();

async function report(...args: string[]) {
  const { stdout, stderr, exitCode } = await doctor(...args, '-o', 'json');
  expect(stderr).toBe('');
  return { ...JSON.parse(stdout), exitCode };
}

async function stuck(state = 'a killed install') {
  const person = await Person.create(world);
  await STUCK[state].make(person);
  return person;
}

/** Answers the question of --fix, after `meanwhile`. */
async function answer({ namespace }, text: string, meanwhile = async () => {}) {
  const args = ['--import=data:text/javascript,process.stdin.isTTY=true', join(APPS_DIR, 'cli/main.mjs')];
  const env = { KUBECONFIG: world.plane.kubeconfig };
  const run = execa(process.execPath, [...args, 'doctor', '-n', namespace, '--fix', ...NOW], {
    env,
    extendEnv: false,
    reject: false,
  });
  let asked = '';
  run.stderr.on('data', (chunk) => (asked += chunk));
  await eventually(() => asked.includes('Back up and repair 1 stuck release? [y/N]'));
  await meanwhile();
  run.stdin.end(text);
  return run;
}

describe('on a cluster with every kind of stuck release', () => {
  const cases = Object.entries(STUCK).map(([name, state]) => ({ name, state }));
  const prepared = new Map<string, { person: Person; uids: unknown; refusal?: string }>();
  let listed, requests, fixed;
  const findingOf = ({ findings }, { namespace }) => findings.find((each) => each.namespace === namespace);

  beforeAll(async () => {
    await Promise.all(
      cases.map(async ({ name, state }, at) => {
        const person = await Person.create(world, at % 2 ? 4 : 3);
        await state.make(person);
        const refusal = state.helmSays && (await person.deploy(state.values?.(person)).catch(({ message }) => message));
        prepared.set(name, { person, uids: await person.uids(), refusal });
      }),
    );
    await (await Person.create(world)).deploy();
    const proxy = await world.startProxy();
    listed = await doctorAs(proxy.kubeconfig, '-A', ...NOW);
    requests = proxy.requests();
    fixed = await report('-A', ...FIX);
  });

  test('without --fix it lists them, writes nothing, and asks once for each revision and each API', () => {
    expect(listed.exitCode).toBe(3);
    for (const { state } of cases) expect(listed.stdout).toMatch(state.cause);
    expect(listed.stdout).toContain(
      `Examined ${cases.length + 1} Helm releases in all namespaces: ${cases.length} stuck.`,
    );
    expect(listed.stdout).toContain('run: belay doctor -A --fix --older-than 0s');
    expect(requests.filter(({ write }) => write)).toEqual([]);
    expect(requests.filter(({ verb, resource }) => verb === 'list' && resource === 'secrets')).toHaveLength(1);
    const paths = requests.map(({ path }) => path).filter((path) => !/example\.com|belay\.dev/.test(path));
    expect(paths).toEqual([...new Set(paths)]);
  });

  test.each(Object.entries(STUCK))('it repairs %s, and the command that it names then works', async (name, state) => {
    const { person, uids, refusal } = prepared.get(name)!;
    if (state.helmSays) expect(refusal).toMatch(state.helmSays);
    const { state: outcome, problems, next } = findingOf(fixed, person);
    expect(outcome).toBe('repaired');
    expect(await person.history()).toEqual(state.repaired);
    expect((await backups(person)).map(({ metadata }) => metadata.name)).toEqual([problems[0].backup]);
    const events = await world.client.list(Events, { namespace: person.namespace });
    expect(events).toMatchObject([{ reason: state.reason, message: expect.stringMatching(state.cause) }]);

    const [, verb, ...words] = next[0].commands[0].split(' ');
    expect(verb).toBe(state.followUp);
    const { objects = [] } = (state.values?.(person) ?? {}) as any;
    await person.helm(verb, ...words, `--set-json=objects=${JSON.stringify(objects)}`, '--disable-openapi-validation');
    expect((await person.history()).filter((line) => line.endsWith('deployed'))).toEqual([
      `${state.repaired.length + 1} deployed`,
    ]);
    expect(await person.uids()).toEqual(uids);
  });

  test('it exits 0 once all is repaired, and finds nothing the next time', async () => {
    expect(fixed.exitCode).toBe(0);
    expect(await doctor('-A')).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/^Examined \d+ .*: no problem found\.$/),
    });
  });
});

test('a repair changes only the status, and the documented command restores its backup', async () => {
  const person = await Person.create(world);
  await person.deploy();
  await person.interrupt('pre-upgrade', 'upgrade', 'web', 'CHART', '--set=big=9007199254740993', '--labels=team=007');
  await person.damage(1);
  const before = [await person.secret(1), await person.secret(2)];

  expect(await doctor('web', '-n', person.namespace, ...FIX)).toMatchObject({ exitCode: 0 });
  expect(payloadOf(before[1])).toContain('9007199254740993');
  expect(payloadOf(await person.secret(2))).toBe(
    payloadOf(before[1]).replace('"status":"pending-upgrade"', '"status":"failed"'),
  );
  expect(JSON.parse((await person.helm('history', 'web', '-o', 'json')).stdout)).toMatchObject([
    { revision: 2, status: 'failed' },
  ]);

  const manual = readFileSync(new URL('../../../../docs/repairs.md', import.meta.url), 'utf8');
  const [, command] = /### Restoring one[^`]*(?:`[^`]+`[^`]+)*```sh\n(.*?)```/s.exec(manual)!;
  const PATH = `${dirname((await ensurePrograms(['kubectl'])).kubectl)}:${process.env.PATH}`;
  for (const { metadata } of await backups(person)) {
    const env = {
      PATH,
      HOME: world.dir,
      KUBECONFIG: world.plane.kubeconfig,
      BACKUP: metadata.name,
      FROM: person.namespace,
      TO: person.namespace,
    };
    await execa('sh', ['-ec', command], { env, extendEnv: false });
  }
  const essence = (secret) => ({ type: secret.type, labels: secret.metadata.labels, data: secret.data });
  expect([await person.secret(1), await person.secret(2)].map(essence)).toEqual(before.map(essence));
});

test('a release keeps only its ten newest backups', async () => {
  const person = await stuck();
  const { metadata, type, data } = (await person.secret(1))!;
  await doctor('-n', person.namespace, ...FIX);
  const [first] = await backups(person);
  for (let copy = 0; copy < 10; copy++) {
    const key = { namespace: person.namespace, name: `belay-backup.web.v1.${copy}`, labels: first.metadata.labels };
    await world.client.create(Secrets, { metadata: key, type: first.type, data });
  }
  await person.editSecret(1, { type, data, metadata: { labels: metadata.labels } });

  const { findings } = await report('-n', person.namespace, ...FIX);
  const names = (await backups(person)).map((backup) => backup.metadata.name);
  expect(names).toHaveLength(10);
  expect(names).toContain(findings[0].problems[0].backup);
});

test('an uninstall that has just begun is spared, however old its revision is labelled', async () => {
  const person = await stuck('a killed uninstall');
  await person.editSecret(2, { metadata: { labels: { modifiedAt: '1000000000' } } });
  const { exitCode, stdout } = await doctor('-n', person.namespace, '--fix', '--yes');
  expect(exitCode).toBe(3);
  expect(stdout).toContain('It changed less than 15m ago');
  expect(stdout).toContain(`belay doctor web -n ${person.namespace} --fix --older-than 0s`);
  expect(await person.history()).toEqual(['1 superseded', '2 uninstalling']);
});

test('--fix asks, refuses where it cannot, and repairs only what was shown', async () => {
  const person = await stuck();
  const refused = await doctor('-n', person.namespace, '--fix', ...NOW);
  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('Add --yes') });
  expect(await answer(person, '\n')).toMatchObject({
    exitCode: 3,
    stdout: expect.stringContaining('Mark revision 1 failed'),
  });
  expect(await answer(person, '')).toMatchObject({ exitCode: 3 });
  expect(
    await answer(person, 'y\n', () => person.editSecret(1, { metadata: { labels: { touched: 'yes' } } })),
  ).toMatchObject({ exitCode: 3 });
  expect(await person.history()).toEqual(['1 pending-install']);

  expect(await answer(person, 'y\n')).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining('Marked revision 1 failed'),
  });
  expect(await person.history()).toEqual(['1 failed']);
});

test('a revision that is written between its backup and its repair is not repaired', async () => {
  const person = await stuck();
  const proxy = await world.startProxy();
  const write = proxy.hold({ verb: 'patch', resource: 'secrets' });
  const run = doctorAs(proxy.kubeconfig, '-n', person.namespace, ...FIX);
  await write.arrived;
  await person.editSecret(1, { metadata: { labels: { touched: 'yes' } } });
  write.release();
  expect(await run).toMatchObject({
    exitCode: 3,
    stdout: expect.stringContaining('Its storage changed after it was examined'),
  });
  expect(await person.history()).toEqual(['1 pending-install']);
});

test('an API whose discovery fails is not taken for removed', async () => {
  const person = await Person.create(world);
  await person.deploy();
  const proxy = await world.startProxy();
  proxy.fail({ path: '/api/v1' }, { times: Infinity, status: 503 });
  const { exitCode, stdout } = await doctorAs(proxy.kubeconfig, '-n', person.namespace, ...FIX);
  expect(exitCode).toBe(1);
  expect(stdout).toContain(`Whether the cluster still serves the APIs of ${person.namespace}/web`);
  expect(proxy.count({ write: true })).toBe(0);
});

test('with permissions in one namespace it repairs there, and says what it could not see', async () => {
  const person = await stuck();
  const config = parse(world.kubeconfigText);
  config.users[0].user = { token: await world.kubectl('create', 'token', 'default', '-n', person.namespace) };
  config.contexts[0].context.namespace = person.namespace;
  const kubeconfig = join(world.dir, 'tenant.kubeconfig');
  writeFileSync(kubeconfig, stringify(config));

  expect(await doctorAs(kubeconfig, '-A')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('Name one with -n'),
  });
  const { exitCode, stdout, stderr } = await doctorAs(kubeconfig, ...FIX);
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
  expect(stdout).toContain(
    'Ownership records, which you may not list: the orphans that Belay has recorded are not shown.',
  );
  expect(stdout).not.toContain('Flux');
  expect(await person.history()).toEqual(['1 failed']);
});

test("a Release's storage is left to a running Belay, and repaired once that has stopped", async () => {
  const person = await stuck();
  const home = await world.namespace();
  const spec = {
    chart: { configMapRef: { name: 'chart' } },
    adopt: true,
    releaseName: 'web',
    targetNamespace: person.namespace,
  };
  await TestRelease.create(world, { namespace: home, name: 'site' }, spec);
  const metadata = { namespace: home, name: 'plunger-1', labels: { 'belay.dev/app': 'plunger' } };
  const lease = await world.client.create(Leases, {
    metadata,
    spec: { holderIdentity: 'plunger-1', leaseDurationSeconds: 3600, renewTime: microTime(Date.now()) },
  });

  const left = await report('-n', person.namespace, ...FIX);
  expect(left).toMatchObject({
    exitCode: 3,
    findings: [{ state: 'left', owner: { kind: 'Release', namespace: home, name: 'site' } }],
  });

  await world.client.patch(Leases, lease, (live) => ({
    ...live,
    spec: { leaseDurationSeconds: 1, renewTime: microTime(0) },
  }));
  expect(await report('site', '-A', ...FIX)).toMatchObject({
    exitCode: 0,
    findings: [{ name: 'web', state: 'repaired' }],
  });
});

test('contested and orphaned releases are listed, and what Flux drives is left to it', async () => {
  await installFluxCrds(world.client, { HOME: world.dir });
  const person = await stuck();
  const { namespace } = person;
  const helmRelease = (name: string, spec = {}) =>
    world.apply({
      apiVersion: 'helm.toolkit.fluxcd.io/v2',
      kind: 'HelmRelease',
      metadata: { namespace, name },
      spec: { interval: '1h', chartRef: { kind: 'OCIRepository', name: 'chart' }, ...spec },
    });
  const chart = { configMapRef: { name: 'chart' } };
  await helmRelease('web');
  for (const name of ['a', 'b']) await helmRelease(name, { releaseName: 'db' });
  for (const name of ['c', 'd']) await TestRelease.create(world, { namespace, name }, { chart, releaseName: 'cache' });
  await world.client.create(Ownerships, {
    metadata: { name: 'left-behind' },
    spec: {
      release: { cluster: 'local', namespace, name: 'old' },
      owner: { kind: 'Release', namespace, name: 'old', uid: 'gone' },
      phase: 'Orphaned',
      orphaned: { at: new Date().toISOString(), because: 'its namespace is being deleted' },
      leftovers: [{ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', name: 'old\x1b[2J' }],
    },
  });

  const { exitCode, stdout } = await doctor('-n', namespace, ...FIX);
  expect(exitCode).toBe(3);
  expect(stdout).toContain(`Release ${namespace}/c and Release ${namespace}/d all name it`);
  expect(stdout).toContain(`HelmRelease ${namespace}/a and HelmRelease ${namespace}/b upgrade it over each other`);
  expect(stdout).toContain("kubectl delete 'clusterrole.rbac.authorization.k8s.io/old\\u001b[2J'");
  expect(stdout).toContain('will mark it failed by itself');
  expect(stdout).toContain('2 contested, 1 orphaned, 1 stuck.');
  expect(await person.history()).toEqual(['1 pending-install']);

  await helmRelease('web', { suspend: true });
  const repaired = await doctor('web', '-n', namespace, ...FIX);
  expect(repaired).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining(`flux resume helmrelease web -n ${namespace}`),
  });
});

test.each([
  [['--older-than', '15'], 2, 'a duration with a unit'],
  [['--yes'], 2, 'Add --fix'],
  [['shop/web'], 2, 'the namespace with -n'],
  [['nothing'], 1, 'There is no Helm release nothing in namespace default'],
])('doctor %j exits %i and says why', async (args, exitCode, text) => {
  expect(await doctor(...args)).toMatchObject({ exitCode, stdout: '', stderr: expect.stringContaining(text) });
});

test('the Job that a failed hook has left, on which helm fails from then on, is named with the command that deletes it', async () => {
  const namespace = await world.namespace();
  const files = { 'templates/migrate.yaml': MIGRATION };
  const chart = world.chartFile(await testChart({ files }));
  const upgrade = (tag) => world.helm('upgrade', 'web', chart, '-n', namespace, '--wait', `--set=tag=${tag}`);
  await world.helm('install', 'web', chart, '-n', namespace);
  const failing = world.workloads.fail({ namespace });
  await expect(upgrade('bad')).rejects.toThrow();
  failing.release();
  await expect(upgrade('fixed')).rejects.toThrow('immutable');

  const { findings, exitCode } = await report('-n', namespace, ...FIX);
  expect(exitCode).toBe(3);
  expect(findings).toMatchObject([{ problems: [{ cause: expect.stringContaining(`Job ${namespace}/migrate`) }] }]);
  await world.kubectl(...findings[0].next[0].commands[0].split(' ').slice(1));
  expect((await report('-n', namespace)).findings).toEqual([]);
  await upgrade('fixed');
});
