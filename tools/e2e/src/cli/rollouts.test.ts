import { ensurePrograms } from '@belay/programs';
import { beforeAll, expect, test } from 'vitest';
import { GROUP, TestEntry } from '../catalog/fixtures';
import { addCluster, CANARY, CANARY_STAGE, PROD, TestSet } from '../fleet/sets';
import { eventually, runCli, testChart, useWorld } from '../harness';
import { isReported } from '../harness/releases';
import { yamlOf } from './diffing';
import { cliFixtures } from './fixtures';

const world = useWorld({ settings: { BELAY_RECHECK: '500ms' } });
const { output, json, started, kubeconfigOf } = cliFixtures(world);
const { helm4 } = await ensurePrograms(['helm4']);

const FRAGILE = { 'templates/fragile.yaml': '{{ if .Values.bad }}{{ fail "the chart refuses this" }}{{ end }}' };
const STAGES = [CANARY_STAGE, { name: 'rest', approval: 'Manual' }];

let chart;

beforeAll(async () => {
  await world.startApps({ also: ['fleet', 'catalog'] });
  chart = await world.publish(await testChart({ files: FRAGILE }));
});

async function diff(args, input = '') {
  const env = { BELAY_HELM: helm4, KUBECONFIG: world.plane.kubeconfig };
  const { stdout, stderr, exitCode } = await runCli(['diff', ...args], { env, input });
  return { stdout, stderr, exitCode };
}

test('status, why, diff, suspend, resume and approve take a ReleaseSet through a halt and an approval', async () => {
  // Each kubeconfig reaches this cluster, in which each release has a namespace of its own.
  const namespace = await world.namespace();
  await addCluster(world, namespace, 'z', CANARY, world.kubeconfigText);
  await addCluster(world, namespace, 'b', PROD, world.kubeconfigText);
  const template = { chart, targetNamespace: 'on-${cluster.name}', createNamespace: true, values: { v: 1 } };
  const set = await TestSet.create(world, namespace, template, { rollout: { stages: STAGES } });
  const target = ['releaseset/web', '-n', namespace];

  await set.reaches('AwaitingApproval');
  await set.member('b').until('held', (live) => isReported(live, 'AwaitingStage', `belay why ${target.join(' ')}`));
  expect(await output('status', ...target)).toMatch(/^rest +b +no +AwaitingStage /m);
  expect((await diff(['web.b', '-n', namespace])).stdout).toContain('waits for its stage');
  await output('suspend', '--all', '-n', namespace);
  expect(await output('resume', '--all', '-n', namespace)).toMatch(/web\.b waits for its stage[^]*web\.z is resumed/);
  expect(await output('why', 'web.b', '-n', namespace)).toContain(`belay why ${target.join(' ')}`);
  expect((await world.belay('approve', 'web', '-n', namespace)).stderr).toContain(
    `There is a ReleaseSet of that name: belay status ${target.join(' ')}`,
  );
  await set.reaches('AwaitingApproval');
  expect(await output('approve', ...target, '--wait')).toMatch(/starts stage rest, with 1 cluster: b\.[^]*is approved/);
  await set.reaches('RolledOut');
  expect(await world.belay('approve', ...target)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('has no stage that waits for approval: its status is RolledOut'),
  });

  const watch = started('status', ...target, '--watch');
  await watch.prints(/^rest +b +yes +Deployed +1 +app-1\.0\.0/m);
  await set.editTemplate({ values: { bad: true } });
  await set.reaches('Halted');
  await watch.prints(/^canary +z +yes +UpgradeFailed /m);
  await watch.prints(/^ReleaseSet \S+\/web: Halted\. 2 clusters: 1 updated/m);
  watch.run.kill('SIGINT');
  expect((await watch.run).exitCode).toBe(0);

  // A retry shows as Progressing for a moment, so each reading waits for a failure.
  await eventually(async () =>
    expect(await json('status', ...target)).toMatchObject({
      warnings: [],
      object: { kind: 'ReleaseSet', state: 'stalled', reason: 'Halted', stage: 'canary', members: 2, updated: 1 },
      items: [
        { member: 'z', stage: 'canary', updated: true, name: 'web.z', reason: 'UpgradeFailed' },
        { member: 'b', stage: 'rest', updated: false, state: 'ready', revision: 1 },
      ],
    }),
  );
  await eventually(async () =>
    expect(await output('why', ...target)).toMatch(
      /^ReleaseSet \S+: Halted[^]*kubectl edit releaseset\/web[^]*^Release \S+\/web\.z: UpgradeFailed\n\nCause .*the chart refuses this/m,
    ),
  );
  const reader = await kubeconfigOf(namespace, 'releases.belay.dev,releasesets.belay.dev');
  await eventually(async () => {
    const { warnings, items } = await json('status', ...target, '--kubeconfig', reader);
    expect(warnings).toEqual([expect.stringContaining('goes by its Releases alone')]);
    expect(items).toMatchObject([
      { stage: 'canary', updated: true },
      { stage: 'rest', updated: false },
    ]);
  });

  expect(await output('suspend', ...target)).toContain('is suspended. It creates');
  await set.editTemplate({ values: { bad: null, v: 2 } });
  await set.reaches('Suspended');
  expect(await output('resume', ...target)).toContain('is resumed.');
  const { status, spec } = await set.reaches('AwaitingApproval');
  expect(spec).not.toHaveProperty('suspend');
  const left = await diff(target);
  expect(left.stdout).toMatch(
    /web\.z \(z, stage canary\): nothing to do[^]*web\.b \(b, stage rest\): the upgrade[^]*\+.*"v":2/,
  );
  expect(left.exitCode).toBe(3);

  const narrowed = { ...spec, clusters: { selector: { matchLabels: CANARY } }, whenUnselected: 'Uninstall' };
  const file = {
    apiVersion: 'belay.dev/v1alpha1',
    kind: 'ReleaseSet',
    metadata: { namespace, name: 'web' },
    spec: narrowed,
  };
  expect(JSON.parse((await diff(['-f', '-', '-o', 'json'], yamlOf(file))).stdout).releases).toMatchObject([
    { member: 'b', outcome: 'Changes', operation: 'deletion' },
    { member: 'z', outcome: 'InSync' },
  ]);

  expect(await world.belay('approve', ...target, '--plan', 'other')).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`The plan that waits is ${status.rollout.plan}, not other`),
  });
  await output('approve', ...target, '--plan', status.rollout.plan);
  await set.reaches('RolledOut');
  expect(world.writes({ resource: 'approvals' })).toHaveLength(2);
});

test('they take a CatalogEntry too, whose Approval is in the namespace of Belay', async () => {
  world.expectRefusal({ user: 'belay-catalog', group: GROUP, verb: 'list' });
  const namespace = await world.namespace({ tenant: true });
  const spec = { kind: 'Shop', chart, rollout: { stages: STAGES } };
  const entry = await new TestEntry(world, 'shop', spec).served();
  const canary = await entry.create(namespace, 'z', {}, { labels: { ring: 'canary' } });
  const other = await entry.create(namespace, 'b', {}, { annotations: { 'belay.dev/chart-version': '1.0.0' } });
  await Promise.all([canary.deployed(), other.deployed()]);
  const target = 'catalogentry/shop';

  const changed = { group: GROUP, version: 'v1', ...spec, overrideValues: { v: 2 } };
  const file = { apiVersion: 'belay.dev/v1alpha1', kind: 'CatalogEntry', metadata: { name: 'shop' }, spec: changed };
  const preview = await diff(['-f', '-'], yamlOf(file));
  expect(preview.stdout).toMatch(
    /\/z, stage canary\): the upgrade[^]*"v":2[^]*\/b, stage rest\): the upgrade[^]*"v":2/,
  );
  expect(preview.exitCode).toBe(3);

  expect(await output('suspend', target)).toContain('CatalogEntry shop is suspended.');
  await entry.edit({ overrideValues: { bad: true } });
  await entry.reaches('Suspended');
  expect((await canary.release()).spec.values).toEqual({});
  await output('resume', target);
  await entry.reaches('Halted');
  await eventually(async () =>
    expect(await json('why', target)).toMatchObject({
      object: { kind: 'CatalogEntry', reason: 'Halted' },
      timeline: [{ type: 'rollout.halted' }],
      release: { object: { namespace, name: 'z' }, cause: expect.stringContaining('the chart refuses this') },
    }),
  );

  expect(await output('events', 'shop', '-A')).toMatch(/catalogentry\/shop +Halted/);

  await entry.edit({ overrideValues: { bad: null, v: 2 } });
  await entry.reaches('AwaitingApproval', `belay approve ${target}`);
  expect(await output('status', target)).toMatch(
    /^STAGE +INSTANCE .*\ncanary +\S+\/z +yes +Deployed .*\nrest +\S+\/b +no +Deployed /m,
  );
  const left = JSON.parse((await diff([target, '-o', 'json'])).stdout).releases;
  expect(left).toMatchObject([
    { name: 'z', outcome: 'InSync' },
    { name: 'b', outcome: 'Changes' },
  ]);
  expect(await output('approve', target, '--wait')).toContain('CatalogEntry shop: Shop is served');
  expect(await other.workload()).toEqual({ v: 2 });
  expect(world.writes({ resource: 'approvals' })).toMatchObject([
    { namespace: 'belay-system', name: 'catalogentry.shop' },
  ]);

  await other.patch({ metadata: { annotations: { 'belay.dev/chart-version': '9.9.9' } } });
  await other.reaches('InvalidPin');
  expect(await output('status', target)).toMatch(/^rest +\S+\/b +yes +InvalidPin .*does not offer/m);
});

test.for([
  [
    ['status', 'releaseset/none'],
    1,
    'There is no ReleaseSet none in namespace default. To list them: kubectl get releasesets -A',
  ],
  [['why', 'catalogentries.belay.dev/none'], 1, 'There is no CatalogEntry none.'],
  [['status', 'releaseset/web', '-A'], 2, '-A does not go with'],
  [['suspend', 'releaseset/'], 2, 'A name has only'],
  [['rollback', 'releaseset/web'], 2, 'This takes no ReleaseSet or CatalogEntry.'],
  [['diff', 'shop/web'], 2, 'Or give releaseset/NAME or catalogentry/NAME.'],
])('belay %j is refused', async ([args, exitCode, message]) => {
  expect(await world.belay(...args)).toMatchObject({ exitCode, stderr: expect.stringContaining(message) });
});
