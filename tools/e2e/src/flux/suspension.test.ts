import { FLUX_FINALIZER } from '@belay/flux';
import { hasFinalizer, Leases } from '@belay/k8s';
import { describe, expect, test } from 'vitest';
import { eventually, useFlux, useWorld, type ProxiedRequest, type Replica, type TestHelmRelease } from '../harness';
import { repairStateOn, markUninstalling, recovered, SETTINGS, withConfigMaps } from './stuck';

const world = useWorld({ settings: { ...SETTINGS, BELAY_FLUX: 'enforce', BELAY_PLUNGER_STRATEGY: 'delete' } });
const flux = useFlux(world);

/** Makes a HelmRelease whose newest revision is uninstalling, and is the only one that lists the ConfigMap `<name>-extra`. */
async function stuck({ revisions = 2, name = 'web', namespace = '' } = {}) {
  const extra = withConfigMaps(`${name}-extra`);
  const metadata = { namespace: namespace || (await world.namespace()), name };
  const release = await flux.create(metadata, { spec: revisions === 1 ? extra : {} });
  await release.deployed(1);
  if (revisions === 2) await release.edit(extra);
  await release.deployed(revisions);
  await markUninstalling(world, release);
  return release;
}

const field = (request: ProxiedRequest, pattern: RegExp) => pattern.test(JSON.stringify(request.body));
/** Matches a HelmRelease, its revisions and their backups. */
const about = (name: string) => new RegExp(`^${name}$|\\.${name}\\.v`);
const SUSPEND = { resource: 'helmreleases', where: (request: ProxiedRequest) => field(request, /"suspend":true/) };
const RECORD = {
  resource: 'helmreleases',
  where: (request: ProxiedRequest) => field(request, /last-processed-revision/),
};
const RESUME = { resource: 'helmreleases', where: (request: ProxiedRequest) => field(request, /"suspend":null/) };
const BACK_UP = { verb: 'create', resource: 'secrets' } as const;
const DELETE = { verb: 'delete', resource: 'secrets', name: /^sh\.helm/ } as const;
/** The last backup before the deletion, of a `stuck` release with two revisions. */
const LAST_BACK_UP = { ...BACK_UP, name: /\.v2\./ };

/** Starts a plunger, and returns once it has got as far as this request. */
async function plungerAt(match: Parameters<Replica['proxy']['hold']>[0]) {
  const proxy = await world.startProxy('plunger');
  const hold = proxy.hold(match);
  const plunger = await world.startApp('plunger', { proxy });
  await hold.arrived;
  return { plunger, proxy, hold };
}

/** Flux drops its finalizer from a suspended HelmRelease, and uninstalls nothing. */
async function deleteAndLetFluxReact(release: TestHelmRelease) {
  await release.delete();
  await eventually(async () => {
    const live = await release.find();
    return !live || !hasFinalizer(live, FLUX_FINALIZER);
  });
}

async function expectUninstalled(release: TestHelmRelease) {
  await release.gone();
  const left = [
    await release.history(),
    await release.workload(),
    await release.workload(`${release.name}-extra`),
    await release.record(),
  ];
  expect(left, release.name).toEqual([[], undefined, undefined, undefined]);
}

const deletions = () => world.writes({ user: 'belay-plunger', ...DELETE, status: 200 }).map(({ name }) => name);

// A repair's writes, in order. A revision below gets the objects that only the newest lists.
const DELETING = ['record', 'back-up', 'delete', 'resume'];
const DELETING_ONLY = ['add-finalizer', 'suspend', ...DELETING, 'remove-finalizer'];
const DELETING_NEWEST = ['add-finalizer', 'suspend', 'back-up-below', 'extend-below', ...DELETING, 'clear'];
const AMENDING = ['add-finalizer', 'begin', 'back-up', 'amend', 'request', 'clear', 'remove-finalizer'];

describe.each([
  { repair: 'deleting the only revision', strategy: 'delete', revisions: 1, steps: DELETING_ONLY },
  { repair: 'deleting the newest of two revisions', strategy: 'delete', revisions: 2, steps: DELETING_NEWEST },
  { repair: 'amending', strategy: 'amend', revisions: 1, steps: AMENDING },
])('between any two steps of $repair', { timeout: 600_000 }, ({ strategy, revisions, steps }) => {
  const settings = { BELAY_PLUNGER_STRATEGY: strategy };

  /** One HelmRelease for each step, and a plunger that has stopped just short of that step with each. */
  async function stopShortOfEachStep() {
    const namespace = await world.namespace();
    const proxy = await world.startProxy('plunger');
    const cases = [];
    for (const [skip, name] of steps.entries()) {
      const release = await stuck({ revisions, name, namespace });
      const match = { write: true, resource: ['helmreleases', 'secrets'], name: about(name) };
      // Later ones too, should the held request time out.
      const hold = proxy.hold(match, { skip, times: Infinity });
      cases.push({ release, hold, workload: await release.workload() });
    }
    const plunger = await world.startApp('plunger', { proxy, settings });
    await Promise.all(cases.map(({ hold }) => hold.arrived));
    return { plunger, cases };
  }

  test('a HelmRelease that is deleted is uninstalled', async () => {
    const { plunger, cases } = await stopShortOfEachStep();
    await Promise.all(cases.map(({ release }) => deleteAndLetFluxReact(release)));
    plunger.proxy.releaseAll();

    for (const { release } of cases) await expectUninstalled(release);
    expect(await world.events({ type: 'release.orphaned' })).toEqual([]);
  });

  test('also if the plunger has crashed there', async () => {
    const { plunger, cases } = await stopShortOfEachStep();
    await plunger.crash();
    await Promise.all(cases.map(({ release }) => deleteAndLetFluxReact(release)));
    await world.startApp('plunger', { settings });

    for (const { release } of cases) await expectUninstalled(release);
  });

  test('a crash is finished by the next replica, at the cost of at most one revision', async () => {
    const { plunger, cases } = await stopShortOfEachStep();
    await plunger.crash();
    await world.startApp('plunger', { settings });

    for (const { release, workload } of cases) {
      await recovered(release, strategy === 'amend' ? revisions + 1 : revisions);
      expect(await release.workload()).toBe(workload);
    }
    const expected = strategy === 'amend' ? [] : steps.map((name) => `sh.helm.release.v1.${name}.v${revisions}`);
    expect(deletions().sort()).toEqual(expected.sort());
  });
});

test('the finalizer goes on before the suspension, the revision is recorded before it goes, and what only it listed is pruned', async () => {
  const releases = [await stuck({ revisions: 1 }), await stuck({ revisions: 2 })];
  const proxy = await world.startProxy('plunger');
  const resumes = proxy.hold(RESUME, { times: 2 });
  await world.startApp('plunger', { proxy });
  await eventually(() => resumes.caught.length === 2);
  for (const release of releases) await release.edit(withConfigMaps());
  resumes.release();

  for (const [index, release] of releases.entries()) {
    await recovered(release, index + 1);
    expect(await release.workload('web-extra')).toBeUndefined();
    const writes = proxy.requests({ write: true, namespace: release.namespace });
    const [suspend, record, remove, resume] = [SUSPEND, RECORD, DELETE, RESUME].map((match) =>
      writes.indexOf(proxy.requests({ ...match, namespace: release.namespace })[0]!),
    );
    expect([suspend === 1, suspend < record, record < remove, remove < resume]).toEqual([true, true, true, true]);
    expect(writes[0]?.body).toMatchObject({ metadata: { finalizers: [FLUX_FINALIZER, 'belay.dev/repair'] } });
    expect(writes[suspend]?.body).toMatchObject({
      metadata: { annotations: { 'belay.dev/suspended': 'true' }, resourceVersion: expect.any(String) },
    });
    expect(writes[resume]?.body).toMatchObject({ metadata: { annotations: { 'belay.dev/suspended': null } } });
  }
});

test('deletion is checked again just before the Secret is deleted', async () => {
  const release = await stuck();
  const { hold } = await plungerAt(LAST_BACK_UP);
  await deleteAndLetFluxReact(release);
  hold.release();

  await expectUninstalled(release);
  expect(deletions()).toEqual([]);
});

test("an operator's suspension that comes just before our resume stays, and our annotations and finalizer go", async () => {
  const release = await stuck();
  const { hold } = await plungerAt(RESUME);
  await release.resume();
  await flux.cli('suspend', 'helmrelease', 'web', '-n', release.namespace);
  hold.release();

  await eventually(async () => expect(repairStateOn(await release.get())).toEqual(['spec.suspend']));
});

test("an operator's suspension that comes just before ours is not taken over", async () => {
  const release = await stuck();
  const { hold } = await plungerAt(SUSPEND);
  await release.suspend();
  hold.release();

  await eventually(async () => expect(repairStateOn(await release.get())).toEqual(['spec.suspend']));
  expect(await release.history()).toEqual(['1 superseded', '2 uninstalling']);
});

test('a failed step lifts the suspension, and the repair is tried again', async () => {
  const release = await stuck();
  const { hold, proxy } = await plungerAt(SUSPEND);
  const outage = proxy.fail(DELETE, { times: Infinity, status: 403 });
  hold.release();

  await eventually(() => outage.caught.length >= 2);
  const order = proxy.requests({ write: true }).flatMap((request) => {
    if (request.verb === 'delete') return 'delete';
    return request.status !== 200 ? [] : SUSPEND.where(request) ? 'suspend' : RESUME.where(request) ? 'resume' : [];
  });
  expect(order.slice(0, 5)).toEqual(['suspend', 'delete', 'resume', 'suspend', 'delete']);
  await eventually(async () => expect(await world.events({ reason: 'RepairFailed' })).toHaveLength(1));
  outage.release();
  await eventually(() => deletions().length === 1);
  await recovered(release, 2);
});

test('a mode that is lowered in mid-repair deletes nothing, and leaves nothing of ours', async () => {
  const release = await stuck();
  const { hold } = await plungerAt(LAST_BACK_UP);
  await world.kubectl('annotate', 'namespace', release.namespace, 'belay.dev/flux-mode=off');
  hold.release();

  await eventually(async () => expect(repairStateOn(await release.get())).toEqual([]));
  expect(await release.history()).toEqual(['1 superseded', '2 uninstalling']);
});

test('no revision below a deleted one is deleted', async () => {
  const release = await stuck();
  await markUninstalling(world, release, 1);
  await world.startApp('plunger');

  await eventually(async () => expect(await world.events({ reason: 'CannotRepair' })).toHaveLength(1));
  expect(await release.history()).toEqual(['1 uninstalling']);
  expect(repairStateOn(await release.get())).not.toContain('spec.suspend');
});

test('a replica that fell behind at any write spoils nothing that another has done since', async () => {
  const namespace = await world.namespace();
  const proxy = await world.startProxy('plunger');
  // With the second one's Leases elsewhere, each replica takes every key for its own.
  await world.kubectl('create', 'namespace', 'second');
  await world.bindClusterAdmin('second', 'belay-helm');
  await world.kubectl(
    '-n=second',
    'create',
    'rolebinding',
    'home',
    '--clusterrole=admin',
    '--serviceaccount=belay-system:belay-plunger',
  );
  const steps = { suspend: SUSPEND, record: RECORD, delete: DELETE, resume: RESUME };
  const cases = await Promise.all(
    Object.entries(steps).map(async ([name, match]) => ({
      release: await stuck({ name, namespace }),
      hold: proxy.hold({ ...match, name: about(name) }),
    })),
  );
  await world.startApp('plunger', { proxy });
  const held = await Promise.all(cases.map(({ hold }) => hold.arrived));
  const second = await world.startApp('plunger', { settings: { BELAY_NAMESPACE: 'second' } });
  for (const { release } of cases) await recovered(release, 2);
  await second.kill();
  proxy.forget();
  proxy.releaseAll();

  await eventually(() => expect(held.map(({ status }) => status)).toEqual([409, 409, 409, 409]));
  // The first replica lists storage again only in its next reconcile, so the one that fell behind has ended then.
  await eventually(() => proxy.count({ verb: 'list', resource: 'secrets', namespace }) >= cases.length);
  expect(proxy.requests({ write: true, resource: ['helmreleases', 'secrets'] })).toEqual([]);
  for (const { release } of cases) {
    await recovered(release, 2);
    expect(await release.history()).toEqual(['1 superseded', '2 deployed']);
  }
  expect(deletions()).toHaveLength(cases.length);
});

describe('a HelmRelease that is deleted in mid-repair', () => {
  const leftovers = (namespace: string) =>
    ['web', 'web-extra'].map((name) => ({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name }));

  async function expectOrphan(release: TestHelmRelease, because: string) {
    await release.gone();
    const { spec } = (await release.record())!;
    expect(spec).toMatchObject({
      phase: 'Orphaned',
      owner: { kind: 'HelmRelease', name: 'web' },
      orphaned: { because },
    });
    expect(spec.leftovers?.toSorted((a, b) => a.name.localeCompare(b.name))).toEqual(leftovers(release.namespace));
    await eventually(async () => expect(await world.events({ type: 'release.orphaned' })).toHaveLength(1));
    expect(await release.workload()).toBeDefined();
  }

  test('is recorded as an orphan if Flux does not uninstall it by the deadline', async () => {
    const release = await stuck();
    await release.edit({ uninstall: { timeout: '1s' } });
    await release.fails(/has no deployed releases/);
    const { hold } = await plungerAt(RESUME);
    await deleteAndLetFluxReact(release);
    await flux.stop();
    hold.release();

    await expectOrphan(release, 'Flux did not uninstall it in time');
  });

  test('is uninstalled though Flux has forgotten its history', async () => {
    const release = await stuck();
    await release.reconcile();
    const { hold } = await plungerAt(RECORD);
    await deleteAndLetFluxReact(release);
    hold.release();

    await expectUninstalled(release);
  });

  test('loses the objects of its only revision, though Flux hears of the resume only after the deletion', async () => {
    const release = await stuck({ revisions: 1 });
    const { hold } = await plungerAt(RESUME);
    await flux.stop();
    hold.release();
    await release.until('resumed', ({ spec }) => !spec.suspend);
    await release.delete();
    await flux.start();

    await expectUninstalled(release);
  });
});

test("belay detach lifts the plunger's suspensions and no other, and lets Flux uninstall what was deleted under one", async () => {
  const namespace = await world.namespace();
  const [kept, deleted, taken, forgotten] = await Promise.all(
    ['kept', 'deleted', 'taken', 'forgotten'].map((name) => stuck({ name, namespace })),
  );
  await forgotten.reconcile();
  const proxy = await world.startProxy('plunger');
  const hold = proxy.hold(DELETE, { times: 4 });
  const plunger = await world.startApp('plunger', { proxy });
  await eventually(() => hold.caught.length === 4);
  await plunger.crash();
  // Otherwise detach would wait for the plunger's Lease to expire.
  for (const { metadata } of await world.client.list(Leases, { namespace: 'belay-system' })) {
    await world.client.delete(Leases, metadata);
  }
  await Promise.all([deleted, forgotten].map(deleteAndLetFluxReact));
  await taken.resume();
  await taken.suspend();

  const { stdout } = await world.belay('detach');
  expect(stdout).toContain('from 4 HelmReleases');
  expect(stdout.match(/HelmRelease \S+ was deleted/g)).toEqual([`HelmRelease ${namespace}/forgotten was deleted`]);
  await forgotten.gone();
  expect(repairStateOn(await kept.get())).toEqual([]);
  expect((await kept.get()).metadata.annotations).not.toHaveProperty(['belay.dev/last-processed-revision']);
  expect(repairStateOn(await taken.get())).toEqual(['spec.suspend']);
  await expectUninstalled(deleted);
});
