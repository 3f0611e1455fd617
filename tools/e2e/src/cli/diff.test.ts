import { isDeepStrictEqual } from 'node:util';
import { PLAN_ACTIONS } from '@belay/api';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { testChart, TestRelease, useWorld } from '../harness';
import { claim, crd, deployment, jobWrites } from '../releases/scene';
import { chartManifest, fileOf, IN_CONFIG_MAP, releaseManifest, secretManifest, yamlOf } from './diffing';
import { cliFixtures } from './fixtures';

const world = useWorld({ settings: { BELAY_RECHECK: '1s', BELAY_TRUSTED_NAMESPACES: 'platform' } });
const { tenant, kubeconfigOf } = cliFixtures(world);
beforeAll(() => world.startApps());

const configMap = (name, data = {}) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
const changesIn = ({ changes }) => changes.map(({ action, object }) => `${action} ${object.name}`);
const withObjects = (namespace, objects, spec = {}) =>
  releaseManifest(namespace, { ...IN_CONFIG_MAP, values: { objects }, ...spec });

async function diff(...args: string[]) {
  const { stdout, stderr, exitCode } = await world.belay('diff', ...args, '-o', 'json');
  expect(stdout, stderr).not.toBe('');
  return { exitCode, ...JSON.parse(stdout).releases[0] };
}

const word = fc.constantFrom('a', 'b', 'c');
const sometimes = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 4 });
const labels = fc.dictionary(word, word, { maxKeys: 2, noNullPrototype: true });
const objectsOfRevision = fc
  .tuple(
    sometimes(labels.map((data) => configMap('first', data))),
    sometimes(labels.map((data) => ({ ...configMap('second'), metadata: { name: 'second', labels: data } }))),
    sometimes(labels.map((data) => ({ ...configMap('frozen', { a: data.a ?? '' }), immutable: true }))),
    fc.option(fc.constant(claim('data')), { nil: undefined, freq: 2 }),
    sometimes(
      fc.tuple(fc.uniqueArray(word), fc.array(word, { maxLength: 3 }), word).map(([names, args, image]) => {
        const object = deployment('app') as any;
        const env = names.toSorted().map((name) => ({ name, value: image }));
        object.spec.template.spec.containers = [{ name: 'main', image, env, args }];
        return object;
      }),
    ),
  )
  .map((objects) => objects.filter(Boolean));

/** These come before the random revisions, so that each action is met whatever the seed. */
const EVERY_ACTION = [
  [configMap('first'), { ...configMap('frozen', { a: 'x' }), immutable: true }, claim('data')],
  [{ ...configMap('frozen', { a: 'y' }), immutable: true }],
];

/** Makes on a copy of an object the changes that a diff lists. */
function patched(object, fields) {
  const copy = structuredClone(object);
  const indexIn = (list, step) => (typeof step === 'object' ? list.findIndex(({ name }) => name === step.name) : step);
  const parentOf = (path) => path.slice(0, -1).reduce((parent, step) => parent[indexIn(parent, step)], copy);
  const removals = fields.filter(({ after }) => after === undefined).toReversed();
  for (const { path, before, after } of [...removals, ...fields.filter(({ after }) => after !== undefined)]) {
    const parent = parentOf(path);
    const key = indexIn(parent, path.at(-1));
    if (before !== undefined) expect(parent[key]).toEqual(before);
    if (!Array.isArray(parent)) parent[key] = after;
    else if (key < 0) parent.splice(0, Infinity, ...[...parent, after].sort((a, b) => a.name.localeCompare(b.name)));
    else parent.splice(key, before === undefined ? 0 : 1, ...(after === undefined ? [] : [after]));
  }
  return copy;
}

test('what diff prints is what the deploy then does, and diff itself writes nothing', async () => {
  const { namespace } = await tenant({ hooks: ['pre-install', 'post-upgrade'] });
  const web = TestRelease.existing(world, { namespace, name: 'web' });
  const snapshot = async () => {
    const { items } = JSON.parse(await world.kubectl('get', 'cm,deploy,pvc', '-n', namespace, '-o', 'json'));
    const entries = items.map(({ metadata: { name, uid, labels = {}, annotations }, data, spec }) => {
      const isOwn = annotations?.['meta.helm.sh/release-name'] !== undefined;
      return [name, { uid, isOwn, content: { metadata: { labels }, data, spec } }];
    });
    return Object.fromEntries(entries);
  };
  await world.apply(
    { ...configMap('first', { c: 'c' }), metadata: { namespace, name: 'first' } },
    { fieldManager: 'kubectl' },
  );

  const seen = new Set();
  let [revision, last] = [0, []];
  for (const [round, objects] of [...EVERY_ACTION, ...fc.sample(objectsOfRevision, 6)].entries()) {
    const spec = { values: { objects, round }, takeOver: true, recreate: [{ name: 'frozen' }], wait: false };
    const manifest = withObjects(namespace, objects, spec);
    const [before, jobs] = [await snapshot(), jobWrites(world, web).length];
    const printed = await diff('-f', fileOf(world, manifest));
    expect(printed).toMatchObject({ exitCode: 3, outcome: 'Changes', revision: ++revision, refusals: [] });
    await world.apply(manifest);
    await web.deployed(revision);

    const after = await snapshot();
    const names = objects.map(({ metadata }) => metadata.name);
    const done = Object.keys({ ...before, ...after }).flatMap((name) => {
      const [was, is] = [before[name], after[name]];
      if (!was || !is) return `${was ? 'Delete' : 'Create'} ${name}`;
      if (was.uid !== is.uid) return `Recreate ${name}`;
      if (was.isOwn !== is.isOwn) return `TakeOver ${name}`;
      if (name === 'data' && is.isOwn && !names.includes(name)) return `Keep ${name}`;
      return isDeepStrictEqual(was, is) ? [] : `Change ${name}`;
    });
    expect(changesIn(printed).sort(), JSON.stringify({ last, objects })).toEqual(done.sort());
    for (const { action, object, fields, body } of printed.changes) {
      seen.add(action);
      const compared = fields?.filter(({ path }) => path[1] !== 'annotations' && path[0] !== 'immutable');
      if (fields && object.name !== 'web')
        expect(patched(before[object.name].content, compared)).toEqual(after[object.name].content);
      if (body) expect(after[object.name].content.data ?? {}).toEqual(body.data ?? {});
    }
    const created = jobWrites(world, web)
      .slice(jobs)
      .filter((write) => write.startsWith('create'));
    expect(printed.hooks.map(({ object }) => `create ${object.name}`)).toEqual(created);
    last = objects;
  }
  expect([...seen].sort()).toEqual(PLAN_ACTIONS.toSorted());

  expect(await diff('web', '-n', namespace)).toMatchObject({ exitCode: 0, outcome: 'InSync', changes: [] });
  const byCli = world.writes().filter(({ userAgent }) => userAgent.startsWith('belay-cli'));
  expect(byCli.length).toBeGreaterThan(0);
  expect(byCli.filter(({ dryRun, impersonated }) => !dryRun || impersonated)).toEqual([]);
  expect(world.writes().filter(({ userAgent }) => /^helm/i.test(userAgent))).toEqual([]);
}, 240_000);

test('every refusal is listed with the rest of the diff, and what a chart words stays text', async () => {
  const random =
    '{apiVersion: v1, kind: ConfigMap, metadata: {name: dice}, data: {roll: "{{ randAlpha 20 }}", at: "{{ now | unixEpoch }}"}}';
  const { namespace, create } = await tenant({ files: { 'templates/random.yaml': random } });
  const text = (middle) => ['1', '2', '3', '4', middle, '6', '7', '8'].join('\n');
  const web = await create('web', {
    wait: false,
    values: { objects: [deployment('app'), configMap('text', { file: text('5') })] },
  });
  await web.deployed(1);
  await world.apply({ ...configMap('foreign'), metadata: { namespace, name: 'foreign' } });
  const objects = [
    deployment('app', {}, 'other'),
    configMap('foreign'),
    configMap('text', { file: text('``` @everyone <img src=x> \x1b[2J') }),
    { apiVersion: 'example.com/v1', kind: 'Gadget', metadata: { name: 'gadget' } },
    { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'wide' } },
  ];
  const file = fileOf(world, withObjects(namespace, objects));

  const printed = await diff('-f', file);
  expect(printed).toMatchObject({ exitCode: 3, outcome: 'Refused' });
  const causes = printed.refusals.map(({ cause }) => cause.type);
  expect(causes.sort()).toEqual(['ImmutableField', 'MissingApi', 'ObjectExists', 'PermissionMissing']);
  const fieldsOf = (name) => printed.changes.find(({ object }) => object.name === name).fields;
  expect(fieldsOf('app')).toContainEqual({
    path: ['spec', 'selector', 'matchLabels', 'app'],
    before: 'app',
    after: 'other',
  });
  expect(fieldsOf('dice')).toContainEqual(expect.objectContaining({ random: true, after: '(random on each render)' }));

  const { stdout } = await world.belay('diff', '-f', file, '-o', 'markdown');
  expect(stdout).toContain(
    '````diff\n@@ data.file @@\n@@ line 3 @@\n 3\n 4\n-5\n+``` @everyone <img src=x> \\u001b[2J\n 6\n 7\n````',
  );
  expect(stdout).not.toContain('\x1b');
});

test('it says why the deployer would hold a change', async () => {
  const { namespace, create } = await tenant();
  const secret = (n) => secretManifest(namespace, 'extra', { 'values.yaml': `extra: ${n}` });
  await world.apply(secret(1));
  const web = await create('web', { valuesFrom: [{ kind: 'Secret', name: 'extra', optional: true }] });
  await web.deployed(1);
  await web.edit({ values: { n: 1 } });
  await web.deployed(2);
  await web.edit({ approval: 'Manual', values: { n: 2 } });
  const { plan } = (await web.reaches('AwaitingApproval')).status;
  const held = await diff('web', '-n', namespace);
  expect(held).toMatchObject({ exitCode: 3, holds: [{ type: 'AwaitingApproval', planId: plan.id }] });
  expect(changesIn(held)).toEqual(changesIn(plan));

  // A Secret in the files goes before the cluster's, and the plan is not for those inputs.
  const { spec } = await web.get();
  const other = await diff('-f', fileOf(world, releaseManifest(namespace, spec), secret(2)));
  expect(other.holds).toEqual([{ type: 'AwaitingApproval', message: expect.stringContaining('would await') }]);

  await web.edit({ suspend: true });
  await world.belay('rollback', 'web', '1', '-n', namespace);
  await web.reaches('RolledBack');
  await world.kubectl('delete', 'secret', 'extra', '-n', namespace);
  const { holds, changes } = await diff('web', '-n', namespace);
  expect(holds.map(({ type }) => type)).toEqual(['Suspended', 'RolledBack', 'HeldInputs', 'AwaitingApproval']);
  expect(changes).toHaveLength(1);
});

test('of a failed revision it shows only what the next attempt does', async () => {
  const { namespace, create } = await tenant({ hooks: ['pre-install', 'post-install'] });
  world.workloads.fail({ namespace, hook: 'post-install' });
  const web = await create('web', { remediation: { retries: 0, whenExhausted: 'Stop' } });
  await web.reaches('InstallFailed');
  const hooks = [{ event: 'post-install' }];
  const resumed = { operation: 'install', revision: 1, isResumed: true, changes: [], hooks };
  expect(await diff('web', '-n', namespace)).toMatchObject({ exitCode: 3, ...resumed, holds: [{ type: 'Stalled' }] });

  // New inputs make a new revision, which leaves out the pre-install hook that has succeeded.
  const printed = await diff('-f', fileOf(world, withObjects(namespace, [configMap('new')])));
  expect(printed).toMatchObject({ operation: 'install', revision: 2, hooks });
  expect(printed.isResumed).toBeUndefined();
  expect(changesIn(printed)).toContain('Create new');
});

test('a revision whose tests have failed is not in sync, since the next attempt upgrades', async () => {
  const { namespace, create } = await tenant({ hooks: ['test'] });
  world.workloads.fail({ namespace, hook: 'test' });
  const web = await create('web', { test: { enable: true }, remediation: { retries: 0, whenExhausted: 'Stop' } });
  await web.reaches('TestFailed');
  const upgrade = { operation: 'upgrade', revision: 2, hooks: [{ event: 'test' }], holds: [{ type: 'Stalled' }] };
  expect(await diff('web', '-n', namespace)).toMatchObject({ exitCode: 3, ...upgrade });
});

test('a user who may only read gets the diff, and is told what it could not check', async () => {
  const { namespace, create } = await tenant();
  const objects = (data) => [configMap('same', { a: '1' }), configMap('edited', data)];
  await (await create('web', { values: { objects: objects({ a: '1', b: '2' }) } })).deployed(1);
  const kubeconfig = await kubeconfigOf(namespace, 'releases.belay.dev,configmaps,secrets');
  world.expectRefusal({ user: `system:serviceaccount:${namespace}:reader` });
  const printed = await diff(
    '-f',
    fileOf(world, withObjects(namespace, objects({ a: '3' }))),
    '--kubeconfig',
    kubeconfig,
  );
  expect(printed).toMatchObject({ exitCode: 3, outcome: 'Changes', refusals: [] });
  expect(changesIn(printed).sort()).toEqual(['Change edited', 'Change web']);
  expect(printed.changes.find(({ object }) => object.name === 'edited').fields).toEqual([
    { path: ['data', 'a'], before: '1', after: '3' },
    { path: ['data', 'b'], before: '2' },
  ]);
  expect(printed.warnings.join()).toMatch(/may not read Ownership records.*may not write 3 objects.*may not ask/);
});

test('the plan of a chart that needs its own CRDs is partial, and no CRD is written', async () => {
  const namespace = await world.namespace();
  const needs = '{{ if not (.Capabilities.APIVersions.Has "partial.example.com/v1") }}{{ fail "no API" }}{{ end }}';
  const chart = await testChart({
    files: { 'crds/db.yaml': yamlOf(crd('partial.example.com')), 'templates/needs.yaml': needs },
  });
  const printed = await diff('-f', fileOf(world, withObjects(namespace, []), chartManifest(namespace, chart)));
  expect(printed).toMatchObject({ exitCode: 3, isPartial: true, operation: 'install' });
  expect(changesIn(printed)).toEqual(['Create databases.partial.example.com']);
  expect(await world.kubectl('get', 'crd')).not.toContain('partial');
});

test("through a kubeconfig it shows what adopting a client-side helm's release removes", async () => {
  const [namespace, target] = [await world.namespace(), await world.namespace()];
  const chart = await testChart();
  const objects = (data) => [configMap('edited', data), deployment('app')];
  const values = `objects=${JSON.stringify(objects({ a: '1', b: '2' }))}`;
  await world.helm3('install', 'web', world.chartFile(chart), '-n', target, '--set-json', values);
  const spec = { kubeConfig: { secretRef: { name: 'remote' } }, targetNamespace: target };
  const access = secretManifest(namespace, 'remote', { value: world.kubeconfigText });
  const release = withObjects(namespace, objects({ a: '1' }), spec);
  const printed = await diff('-f', fileOf(world, release, access, chartManifest(namespace, chart)));
  expect(printed).toMatchObject({ exitCode: 3, operation: 'upgrade', holds: [{ type: 'NotOwner' }] });
  const fields = Object.fromEntries(printed.changes.map(({ object, fields }) => [object.name, fields]));
  expect(fields).toMatchObject({ app: [], edited: [{ path: ['data', 'b'] }] });
});

test("a tenant's diff of a catalog's chart goes without its credentials, and lists the namespace and the tests", async () => {
  const namespace = await world.namespace();
  const big =
    '{apiVersion: batch/v1, kind: Job, metadata: {name: big}, spec: {activeDeadlineSeconds: 9007199254740993}}';
  const source = await world.publish(await testChart({ hooks: ['test'], files: { 'templates/big.yaml': big } }));
  const entry = {
    apiVersion: 'belay.dev/v1alpha1',
    kind: 'CatalogEntry',
    metadata: { name: 'app' },
    spec: { group: 'apps.example.com', kind: 'App', chart: { ...source, secretRef: { name: 'login' } } },
  };
  const spec = { chart: { catalogRef: { name: 'app' } }, test: { enable: true } };
  const kubeconfig = await kubeconfigOf(namespace, 'releases.belay.dev,configmaps,secrets,jobs.batch');
  world.expectRefusal({ user: `system:serviceaccount:${namespace}:reader` });
  const file = fileOf(world, releaseManifest(namespace, spec), entry);
  const { stdout, exitCode } = await world.belay('diff', '-f', file, '--kubeconfig', kubeconfig, '-o', 'json');
  expect(exitCode, stdout).toBe(3);
  expect(stdout).toContain('You may not read the credentials of CatalogEntry app');
  expect(stdout).toContain('"activeDeadlineSeconds": 9007199254740993\n');
  expect(JSON.parse(stdout).releases[0].hooks).toMatchObject([{ event: 'test', object: { name: 'web-test' } }]);

  // Only the apps' Leases tell the CLI that this namespace may deploy into another.
  const elsewhere = releaseManifest('platform', { chart: source, targetNamespace: 'new', createNamespace: true });
  const trusted = await diff('-f', fileOf(world, elsewhere));
  expect(changesIn(trusted)).toContain('Create new');
  expect(trusted.warnings).toEqual([]);
});

test('a wrong name or usage gets a message and its exit status', async () => {
  expect(await world.belay('diff', 'nothing')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('no Release nothing'),
  });
  expect(await world.belay('diff')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('files with -f') });
});
