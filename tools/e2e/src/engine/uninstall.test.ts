import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { configMap, deployment, job } from '../helm/fixture';
import { chartOf, claim, hookOf, startTracedCluster } from './traced';

let cluster;
beforeAll(async () => (cluster = await startTracedCluster()));
afterAll(() => cluster.stop());

const APP = configMap('app');
const BACKUP = job('backup', hookOf('pre-delete'));
const FAREWELL = job('farewell', hookOf('post-delete'));
const PREPARE = job('prepare', hookOf('pre-install'));
const storage = (number) => `secrets/sh.helm.release.v1.web.v${number}`;
const namesOf = (refs) => refs.map(({ name }) => name).sort();

async function installed(documents) {
  const web = await cluster.trace();
  expect(await web.apply(documents, { wait: false })).toMatchObject({ ok: true });
  web.changes();
  return web;
}

/** Its pre-install Job is still running. */
async function installing(documents) {
  const web = await cluster.trace();
  web.outcomes = { prepare: 'hold' };
  const install = web.apply([PREPARE, ...documents]).catch(() => {});
  await web.waitsFor('prepare');
  web.interrupt();
  await install;
  web.changes();
  return web;
}

describe.concurrent('an uninstall', () => {
  test("deletes in Helm's order between its hooks, and names the hooks that stay", async () => {
    const service = 'apiVersion: v1\nkind: Service\nmetadata: {name: service}\nspec: {ports: [{port: 80}]}\n';
    const web = await installed([APP, claim('data'), deployment('server'), service, PREPARE, BACKUP, FAREWELL]);
    const result = await web.uninstall();
    expect(web.changes().join(', ')).toBe(
      'create backup, delete service, delete server, delete data, delete app, create farewell',
    );
    expect(namesOf(result.deleted)).toEqual(['app', 'data', 'server', 'service']);
    expect(namesOf(result.hooksLeft)).toEqual(['backup', 'farewell', 'prepare']);
    expect(result.gone).toEqual([]);
    expect(await web.statuses()).toEqual([]);
  });

  test('reads again an object that has changed since its group was read, and says which objects are gone', async () => {
    const web = await installed([APP, configMap('held', 'finalizers: [example.com/hold]'), deployment('server')]);
    web.intercept = async ({ name }, proceed) => {
      if (name === 'DELETE deployments/server') {
        await web.admin.request({
          method: 'PATCH',
          path: `/api/v1/namespaces/${web.key.namespace}/configmaps/app`,
          contentType: 'application/merge-patch+json',
          body: { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } },
        });
      }
      return proceed();
    };
    const { deleted, gone, kept } = await web.uninstall();
    expect([deleted, gone, kept].map(namesOf)).toEqual([['held', 'server'], ['server'], ['app']]);
  });

  test("leaves what is kept, what an upgrade kept, a Namespace, and what is now another release's", async () => {
    const namespace = 'apiVersion: v1\nkind: Namespace\nmetadata: {name: templated}\n';
    const kept = configMap('kept', 'annotations: {helm.sh/resource-policy: keep}');
    const objects = [APP, namespace, kept, configMap('marked'), configMap('taken')];
    const web = await installed([...objects, claim('dropped')]);
    await web.apply(objects);
    await web.patch('configmaps/marked', { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } });
    await web.patch('configmaps/taken', { metadata: { annotations: { 'meta.helm.sh/release-name': 'other' } } });

    expect(namesOf((await web.uninstall()).kept)).toEqual(['dropped', 'kept', 'marked', 'templated']);
    expect(web.changes()).toEqual(['delete app']);
  });

  test('deletes what only the last good revision, or only a failed one, has', async () => {
    const web = await installed([APP]);
    web.forbidden = /^DELETE configmaps/;
    expect(await web.apply([configMap('new')])).toMatchObject({ ok: false, revision: 2 });
    [web.forbidden, web.state] = [undefined, {}];
    expect(namesOf((await web.uninstall()).deleted)).toEqual(['app', 'new']);
  });

  test('deletes the other objects if one is refused, keeps the history, and runs no hook twice', async () => {
    const web = await installed([APP, deployment('server'), BACKUP, FAREWELL]);
    web.forbidden = /^DELETE deployments/;
    expect(await web.uninstall()).toMatchObject({ ok: false, cause: { type: 'PermissionMissing' } });
    expect([web.changes(), await web.statuses()]).toEqual([['create backup', 'delete app'], ['1 uninstalling']]);
    web.forbidden = undefined;
    expect(await web.uninstall()).toMatchObject({ ok: true });
    expect(web.changes()).toEqual(['delete server', 'create farewell']);
  });

  test("says so if it may not delete Helm's Secrets", async () => {
    const web = await installed([APP]);
    web.forbidden = /^DELETE secrets/;
    const permission = { verb: 'delete', resource: 'secrets' };
    expect(await web.uninstall()).toMatchObject({ ok: false, isUnfinished: true, cause: { permission } });
  });

  test('is not misled by the journal of the uninstall before it', async () => {
    const web = await installed([BACKUP]);
    await web.uninstall();
    await web.installWithHelm(await chartOf([APP, BACKUP]));
    // As a person's helm leaves it, when it is killed in its hook.
    await web.patch(storage(1), { metadata: { labels: { status: 'uninstalling' } } });
    expect(await web.uninstall()).toMatchObject({ ok: true });
    expect(web.changes()).toEqual(['create backup', 'delete backup', 'create backup', 'delete app']);
  });
});

describe.concurrent('a delete hook', () => {
  test('that fails before the deletion stops it, and alone runs again', async () => {
    const web = await installed([APP, job('announce', hookOf('pre-delete', '', -1)), BACKUP]);
    web.outcomes = { backup: 'fail' };
    expect(await web.uninstall()).toMatchObject({
      ok: false,
      cause: { type: 'HookFailed', object: { name: 'backup' } },
    });
    expect([web.changes(), await web.statuses()]).toEqual([['create announce', 'create backup'], ['1 uninstalling']]);
    web.outcomes = {};
    expect(await web.uninstall()).toMatchObject({ ok: true });
    expect(web.changes()).toEqual(['delete backup', 'create backup', 'delete app']);
  });

  test.each([
    ['is waited for by the next attempt', 'run', {}, ['delete app', 'create farewell']],
    ['is stopped once hooks are skipped', 'skip', { backup: 'hold' }, ['stop backup', 'delete app']],
  ])('that outlasts its timeout %s', async (_, hooks, outcomes, changes) => {
    const web = await installed([APP, BACKUP, FAREWELL]);
    web.outcomes = { backup: 'hold' };
    expect(await web.uninstall({ timeout: 0 })).toMatchObject({ ok: false });
    web.outcomes = outcomes;
    expect(await web.uninstall({ hooks })).toMatchObject({ ok: true });
    expect(web.changes()).toEqual(['create backup', ...changes]);
  });

  test.each([
    ['fail', ['farewell'], []],
    ['hold', [], ['stop farewell']],
  ])('after the deletion is reported and blocks nothing, if told to %s', async (outcome, left, stopped) => {
    const web = await installed([APP, FAREWELL]);
    web.outcomes = { farewell: outcome };
    const result = await web.uninstall({ timeout: 0 });
    expect(result).toMatchObject({ ok: true, hookFailure: { cause: { object: { name: 'farewell' } } } });
    expect(namesOf(result.hooksLeft)).toEqual(left);
    expect([web.changes(), await web.statuses()]).toEqual([['delete app', 'create farewell', ...stopped], []]);
  });

  test('runs though a hook of another event is of a kind that is no longer served', async () => {
    const web = await cluster.trace();
    const widget = `apiVersion: gone.example.com/v1\nkind: Widget\nmetadata: {name: w, ${hookOf('pre-rollback')}}\n`;
    await web.installWithHelm(await chartOf([widget, BACKUP]));
    expect(await web.test()).toEqual({ ok: true });
    expect(await web.uninstall()).toMatchObject({ ok: true, hooksLeft: [{ name: 'backup' }] });
  });
});

describe.concurrent('the uninstall of a first install that failed', () => {
  test('tries the delete hooks once if objects were applied, and goes on whatever they do', async () => {
    const web = await cluster.trace();
    await web.apply([deployment('server'), BACKUP, FAREWELL], { timeout: 0 });
    web.outcomes = { backup: 'fail' };
    web.forbidden = /^DELETE deployments/;
    await web.uninstall({ hooks: 'try' });
    web.forbidden = undefined;
    const hookFailure = { cause: { object: { name: 'backup' } } };
    expect(await web.uninstall({ hooks: 'try' })).toMatchObject({ ok: true, hookFailure });
    expect(web.changes()).toEqual(['create server', 'create backup', 'delete server', 'create farewell']);
  });

  test.each([
    ['', () => {}],
    [', though the journal is lost', (web) => void (web.state = {})],
    [", though Helm's storage is lost", (web) => web.remove(storage(1))],
  ])('stops its running hook, and runs none since no object was applied%s', async (_, lose) => {
    const web = await installing([APP, BACKUP, FAREWELL]);
    await lose(web);
    expect(await web.uninstall({ hooks: 'try' })).toEqual({ ok: true, deleted: [], gone: [], kept: [], hooksLeft: [] });
    expect([web.changes(), await web.names('jobs'), await web.statuses()]).toEqual([['stop prepare'], [], []]);
  });

  test.each(['try', 'skip'])('goes on with %s if its running hook cannot be stopped, and names that', async (hooks) => {
    const web = await installing([APP]);
    web.forbidden = /^DELETE jobs/;
    expect(await web.uninstall()).toMatchObject({ ok: false, cause: { type: 'PermissionMissing' } });
    expect(await web.uninstall({ hooks })).toMatchObject({
      ok: true,
      hookFailure: { cause: { type: 'PermissionMissing' } },
      hooksLeft: [{ name: 'prepare' }],
    });
  });
});

describe.concurrent("an uninstall over Helm's storage", () => {
  test('whose newest revision cannot be decoded goes by the inventory, and by the hooks of the one before', async () => {
    const web = await installed([APP, BACKUP]);
    await web.apply([APP, configMap('new'), BACKUP]);
    await web.patch(storage(2), { data: { release: btoa('damaged') } });
    web.outcomes = { backup: 'fail' };
    expect(await web.uninstall()).toMatchObject({ ok: false, cause: { type: 'HookFailed' } });
    web.outcomes = {};
    expect(await web.uninstall()).toMatchObject({ ok: true });
    expect([await web.names('configmaps'), await web.statuses()]).toEqual([[], []]);
  });

  test('that is lost goes by the inventory alone', async () => {
    const web = await installed([APP, BACKUP]);
    await web.remove(storage(1));
    expect(await web.uninstall()).toMatchObject({ ok: true, deleted: [{ name: 'app' }] });
    expect(web.changes()).toEqual(['delete app']);
  });

  test('that helm uninstall --keep-history left only purges it', async () => {
    const web = await installed([APP, configMap('backup', hookOf('pre-delete'))]);
    await web.runHelm('uninstall', 'web', '--keep-history');
    expect(await web.uninstall()).toMatchObject({ ok: true, deleted: [] });
    expect([web.changes(), await web.statuses()]).toEqual([[], []]);
  });
});
