import { CatalogEntries, CHART_VERSION_ANNOTATION, entryRevisionsOf, Releases, ROLLBACK_ANNOTATION } from '@belay/api';
import { reportedRollback, rollbackAnnotation, statusFor } from '@belay/releases';
import { instanceRelease } from '@belay/rollout';
import { isDeepStrictEqual } from 'node:util';
import { expect, test } from 'vitest';
import { desiredRelease } from '../instances/desired';
import { planRollout } from './rollout';

const crd = { metadata: { uid: 'crd' } };
const stored = { uid: 'uid', resourceVersion: '1', generation: 1, creationTimestamp: '2030-01-01T00:00:00Z' };
const health = { revision: 1, revisionUid: 'a' };

/** An entry and its instances, with the catalog's two decisions applied by hand. */
class Scene {
  version = '1.0.0';
  instances = new Map();
  releases = new Map();
  entry = CatalogEntries.schema.parse({
    metadata: { name: 'db', ...stored },
    spec: { group: 'example.com', kind: 'Db', chart: { repository: 'https://example.com', name: 'db', version: '^1' } },
  });

  constructor(names, spec = {}) {
    Object.assign(this.entry.spec, spec);
    this.step();
    for (const name of names) {
      this.edit(name, {});
      this.settle(name);
    }
  }

  /** Returns the names of the instances that it updates. */
  step() {
    const { entry } = this;
    const { status, update, today } = planRollout({
      entry,
      chart: { name: 'db', version: this.version },
      instances: [...this.instances.values()],
      releases: [...this.releases.values()],
      refusalOf: (member) => (member.instance.metadata.name === this.refused ? 'No.' : undefined),
      now: 0,
    });
    const resourceVersion = String(Number(entry.metadata.resourceVersion) + 1);
    this.entry = { ...entry, metadata: { ...entry.metadata, resourceVersion }, status };
    return update.map(({ member: { instance, release }, stamp }) => {
      this.write(instanceRelease(this.entry, instance, { revision: today, stamp }, { crd, release }));
      return instance.metadata.name;
    });
  }

  publish(version) {
    this.version = version;
    return this.step();
  }

  edit(name, spec, annotations = {}) {
    const instance = { metadata: { namespace: 'shop', name, ...stored, annotations }, spec };
    this.instances.set(name, instance);
    const address = { group: 'example.com', kind: 'Db', namespace: 'shop', name };
    const { desired } = desiredRelease({ address, crd, entry: this.entry, instance, release: this.releases.get(name) });
    if (desired) this.write(desired);
  }

  write({ metadata, spec }) {
    const live = this.releases.get(metadata.name);
    const generation = (live?.metadata.generation ?? 0) + Number(!isDeepStrictEqual(spec, live?.spec));
    const annotations = { ...live?.metadata.annotations, ...metadata.annotations };
    const release = { ...live, metadata: { ...stored, ...metadata, annotations, generation }, spec };
    this.releases.set(metadata.name, Releases.schema.parse(release));
  }

  /** Reports as the deployer would. */
  settle(name, state = 'ready', cause = undefined) {
    const release = this.releases.get(name);
    const healthy = { status: 'True', reason: 'Healthy', message: '' };
    const chartVersion = this.versionOf(name);
    release.status = statusFor(
      release,
      { state, message: 'So.', reason: '', cause, revision: 1, chartVersion, health, healthy },
      0,
    );
  }

  versionOf(name) {
    const { revision, version } = this.releases.get(name).spec.chart.catalogRef;
    return version ?? entryRevisionsOf(this.entry).find(({ id }) => id === revision)?.chartVersion;
  }

  /** Lets every update succeed. Returns the names, wave by wave. */
  finish(first = this.step()) {
    const waves = [];
    for (let wave = first; wave.length > 0; wave = this.step()) {
      waves.push(wave);
      for (const name of wave) this.settle(name);
    }
    return waves;
  }

  get reason() {
    this.step();
    return this.entry.status.conditions[0].reason;
  }
}

const many = (count) => Array.from({ length: count }, (_, index) => `db${String(index).padStart(2, '0')}`);

test('a change starts with one instance and doubles up to a quarter, unless the entry says how many', () => {
  const sizes = (spec) => {
    const scene = new Scene(many(16), spec);
    return scene.finish(scene.publish('1.1.0')).map((wave) => wave.length);
  };
  expect(sizes({})).toEqual([1, 1, 2, 4, 4, 4]);
  expect(sizes({ rollout: { maxUnavailable: '50%' } })).toEqual([8, 8]);
});

test('a second bad change breaks no second instance, and only the revisions in use are kept', () => {
  const scene = new Scene(['a', 'b']);
  for (const version of ['1.1.0', '1.2.0']) {
    expect(scene.publish(version)).toEqual(['a']);
    scene.settle('a', 'retrying');
    expect([scene.step(), scene.reason]).toEqual([[], 'Halted']);
  }
  expect(entryRevisionsOf(scene.entry).map(({ chartVersion }) => chartVersion)).toEqual(['1.2.0', '1.0.0']);
  expect(scene.finish(scene.publish('1.3.0'))).toEqual([['a'], ['b']]);
  expect([scene.reason, scene.entry.status.revisions.length]).toEqual(['Served', 1]);
});

test("a failure after the tenant's own edit halts nothing, but an edit ends no halt", () => {
  const scene = new Scene(['a', 'b', 'c']);
  scene.publish('1.1.0');
  scene.settle('a');
  expect(scene.step()).toEqual(['b']);
  scene.edit('a', { bad: true });
  scene.settle('a', 'retrying');
  expect(scene.reason).toBe('Progressing');

  scene.settle('b', 'retrying');
  scene.step();
  scene.edit('b', { hopeful: true });
  scene.settle('b', 'retrying');
  expect([scene.reason, scene.entry.status.rollout.failed]).toEqual(['Halted', ['shop/b']]);
});

test.for([
  ['suspended', (scene) => (scene.releases.get('a').spec.suspend = true)],
  ['being deleted', (scene) => (scene.instances.get('a').metadata.deletionTimestamp = stored.creationTimestamp)],
])('the rollout goes on without a failed instance that is %s', ([, change]) => {
  const scene = new Scene(['a', 'b']);
  scene.publish('1.1.0');
  scene.settle('a', 'retrying');
  expect(scene.reason).toBe('Halted');
  change(scene);
  expect([scene.finish(), scene.reason]).toEqual([[['b']], 'Served']);
});

test('a new instance gets a change that is under way, but not one that is suspended or halted', () => {
  const scene = new Scene(['a', 'b']);
  scene.publish('1.1.0');
  scene.edit('during', {});
  scene.entry.spec.suspend = true;
  scene.step();
  scene.edit('suspended', {});
  scene.entry.spec.suspend = undefined;
  scene.settle('a', 'retrying');
  scene.step();
  scene.edit('halted', {});
  expect(['during', 'suspended', 'halted'].map((name) => scene.versionOf(name))).toEqual(['1.1.0', '1.0.0', '1.0.0']);
});

test('an instance that broke after a rollout does not hold up a later one of the same revision', () => {
  const scene = new Scene(['a', 'b']);
  scene.finish(scene.publish('1.1.0'));
  scene.settle('a', 'retrying');
  scene.entry.spec.rollout = { stages: [{ name: 'all', soak: '0s', approval: 'Automatic' }] };
  expect([scene.reason, scene.reason]).toEqual(['Served', 'Served']);
});

test('an instance whose Release is refused is named, and holds up no other', () => {
  const scene = new Scene(['a', 'b']);
  scene.refused = 'a';
  expect(scene.finish(scene.publish('1.1.0'))).toEqual([['b']]);
  expect(scene.entry.status).toMatchObject({ instances: 2, updated: 1, ready: 2 });
  expect(scene.entry.status.conditions[0].message).toContain('Cannot take the change: shop/a.');
});

test('a version that is withdrawn takes no instance down with it', () => {
  const scene = new Scene(['a']);
  scene.finish(scene.publish('1.1.0'));
  expect([scene.publish('1.0.0'), scene.reason]).toEqual([[], 'Served']);
  scene.edit('new', {});
  expect([scene.versionOf('a'), scene.versionOf('new')]).toEqual(['1.1.0', '1.0.0']);
});

test("a rollback outlasts the rollout, and ends with the tenant's edit", () => {
  const scene = new Scene(['a']);
  const release = scene.releases.get('a');
  release.metadata.annotations[ROLLBACK_ANNOTATION] = rollbackAnnotation(release, 1, 0);
  expect(scene.publish('1.1.0')).toEqual(['a']);
  expect(reportedRollback(scene.releases.get('a'))).toMatchObject({ to: 1 });
  scene.edit('a', { size: 2 });
  expect(reportedRollback(scene.releases.get('a'))).toBeUndefined();
});

test("a person's deletion policy stays until the template's changes", () => {
  const template = (deletion) => ({ spec: { deletion } });
  const scene = new Scene(['a'], { template: template({ skipHooks: true }) });
  scene.releases.get('a').spec.deletion.policy = 'Orphan';
  scene.finish(scene.publish('1.1.0'));
  expect(scene.releases.get('a').spec.deletion).toEqual({ policy: 'Orphan', skipHooks: true });
  scene.entry.spec.template = template(undefined);
  scene.finish();
  expect(scene.releases.get('a').spec.deletion).toEqual({ policy: 'Uninstall', skipHooks: false });
});

test('a template makes approval stricter, and never looser', () => {
  const scene = new Scene(['a']);
  const approvals = ['Deletions', 'Automatic', 'Manual', 'Deletions', undefined].map((approval) => {
    scene.entry.spec.template = { spec: { approval } };
    scene.finish();
    return scene.releases.get('a').spec.approval;
  });
  expect(approvals).toEqual(['Deletions', 'Deletions', 'Manual', 'Manual', 'Manual']);
});

test('a mistyped pin holds the version, and not the rest of the entry', () => {
  const scene = new Scene(['a']);
  scene.edit('a', {}, { [CHART_VERSION_ANNOTATION]: '1,0.0' });
  scene.settle('a');
  scene.entry.spec.overrideValues = { tls: true };
  scene.finish(scene.publish('1.1.0'));
  expect([scene.versionOf('a'), scene.releases.get('a').spec.values]).toEqual(['1.0.0', { tls: true }]);
});

test('a pin to a version that is gone halts nothing, and the next change still reaches its instance', () => {
  const scene = new Scene(['a', 'b']);
  scene.edit('a', {}, { [CHART_VERSION_ANNOTATION]: '1.0.0' });
  scene.settle('a');
  expect(scene.publish('1.1.0')).toEqual(['a']);
  scene.settle('a', 'retrying', { type: 'ChartUnavailable' });
  expect([scene.finish(), scene.reason]).toEqual([[['b']], 'Served']);
  expect(scene.entry.status.conditions[0].message).toContain('Cannot take the change: shop/a.');
  scene.entry.spec.chart = { ...scene.entry.spec.chart, repository: 'https://mirror.example.com' };
  expect(scene.finish()).toEqual([['a'], ['b']]);
});

test.for([
  ['the same ConfigMap leaves a pinned instance alone', 'db', [['b']]],
  ['another ConfigMap reaches a pinned instance', 'db-2', [['a'], ['b']]],
])('a new chart in %s', ([, name, waves]) => {
  const scene = new Scene(['a', 'b'], { chart: { configMapRef: { name: 'db', key: 'chart.tgz' } } });
  scene.edit('a', {}, { [CHART_VERSION_ANNOTATION]: '1.0.0' });
  scene.settle('a');
  scene.entry.spec.chart = { configMapRef: { name, key: 'chart.tgz' } };
  expect([scene.finish(scene.publish('1.1.0')), scene.reason]).toEqual([waves, 'Served']);
  scene.edit('a', {});
  scene.finish();
  expect(scene.versionOf('a')).toBe('1.1.0');
});

test('once the status is lost, a Release stays as it is until the rollout or an edit reaches it', () => {
  const scene = new Scene(['a', 'b']);
  scene.entry = { ...scene.entry, status: { observedGeneration: -1, conditions: [] } };
  expect(scene.publish('1.1.0')).toEqual(['a']);
  scene.edit('b', {});
  expect(scene.releases.get('b').metadata.generation).toBe(1);
  scene.edit('b', { size: 2 });
  expect(scene.versionOf('b')).toBe('1.1.0');
});
