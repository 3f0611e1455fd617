import { canResume, lastRollout } from '@belay/engine';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { configMap, deployment, job } from '../helm/fixture';
import { chartOf, claim, hookOf, pod, startTracedCluster, withGeneratedName, withTtl } from './traced';

let cluster;
beforeAll(async () => (cluster = await startTracedCluster()));
afterAll(() => cluster.stop());

/** Whatever is held has timed out by its first read. */
const IMPATIENT = { timeout: 0 };
const MIGRATE = job('migrate', hookOf('pre-upgrade'));
const KEEP = 'helm.sh/resource-policy: keep';

async function installed(documents = []) {
  const web = await cluster.trace();
  expect(await web.apply(documents)).toMatchObject({ ok: true });
  web.changes();
  return web;
}

describe.concurrent('a hook that still runs', () => {
  async function withRunningHook(hook = MIGRATE) {
    const web = await installed();
    web.outcomes = { migrate: 'hold' };
    expect(await web.apply([hook], IMPATIENT)).toMatchObject({
      revision: 2,
      cause: { type: 'HookFailed', object: { name: expect.stringMatching(/^migrate/) } },
      message: expect.stringContaining('It was left running'),
    });
    expect(web.changes()).toEqual(['create migrate']);
    return web;
  }

  test('is the same Job that finishes after an interruption, in the same revision', async () => {
    const web = await installed();
    web.outcomes = { migrate: 'hold' };
    const upgrade = web.apply([MIGRATE]).catch((error) => error);
    await web.waitsFor('migrate');
    web.interrupt();
    expect((await upgrade).message).toBe('interrupted');

    const resumed = web.resume();
    await web.waitsFor('migrate');
    await web.finish('migrate');
    expect(await resumed).toMatchObject({ ok: true, revision: 2 });
    expect(web.changes()).toEqual(['create migrate']);
  });

  test('fails the attempt at its timeout, whatever its policy, and the next attempt waits for it', async () => {
    const web = await withRunningHook(job('migrate', hookOf('pre-upgrade', 'hook-failed')));
    const retried = web.resume();
    await web.waitsFor('migrate');
    expect(await web.statuses()).toEqual(['1 deployed', '2 pending-upgrade']);
    await web.finish('migrate');
    expect(await retried).toMatchObject({ ok: true, revision: 2 });
    expect([web.changes(), await web.statuses()]).toEqual([[], ['1 superseded', '2 deployed']]);
  });

  test('keeps its deadline across an interruption', async () => {
    const web = await installed();
    web.outcomes = { migrate: 'hold' };
    web.onSave = ({ journal }) => expect(journal.failure).toBeUndefined();
    await expect(web.apply([MIGRATE], IMPATIENT)).rejects.toThrow();
    web.onSave = () => {};
    expect(await web.resume({ timeout: 3_600_000 })).toMatchObject({ cause: { type: 'HookFailed' } });
  });

  test('has its whole timeout if an outage held up its creation', async () => {
    const web = await installed();
    web.outcomes = { migrate: 'hold' };
    web.intercept = (step, proceed) =>
      step.name === 'PATCH jobs/migrate' ? Promise.reject(new Error('down')) : proceed();
    await expect(web.apply([MIGRATE], IMPATIENT)).rejects.toThrow('down');
    web.intercept = (_, proceed) => proceed();
    const resumed = web.resume();
    await Promise.race([resumed, web.waitsFor('migrate')]);
    await web.finish('migrate');
    expect(await resumed).toMatchObject({ ok: true });
  });

  test('holds up new inputs, even those that no longer have it', async () => {
    const web = await withRunningHook(withGeneratedName(MIGRATE));
    const options = { ...IMPATIENT, stopHooks: 'those that cannot start' };
    expect(await web.apply([configMap('new')], options)).toMatchObject({ revision: 3, cause: { type: 'HookRunning' } });
    const retried = web.resume();
    await web.waitsFor('migrate');
    expect(web.changes()).toEqual([]);
    await web.finish('migrate');
    expect(await retried).toMatchObject({ ok: true, revision: 3 });
  });

  test('is stopped when that is asked for', async () => {
    const web = await withRunningHook();
    expect(await web.apply([configMap('new')], { stopHooks: 'all' })).toMatchObject({ ok: true });
    expect(web.changes()).toEqual(['stop migrate', 'create new']);
  });

  test('is stopped by new inputs as soon as it turns out that it cannot start', async () => {
    const web = await withRunningHook(pod('migrate', hookOf('pre-upgrade')));
    const fixed = web.apply([configMap('new')], { stopHooks: 'those that cannot start', timeout: 3_600_000 });
    await web.waitsFor('migrate');
    const state = { waiting: { reason: 'ImagePullBackOff' } };
    await web.patch('pods/migrate/status', { status: { containerStatuses: [{ name: 'main', state }] } });
    expect(await fixed).toMatchObject({ ok: true });
    expect(web.changes()).toEqual(['stop migrate', 'create new']);
  });
});

describe.concurrent('a hook that has ended', () => {
  test.each([
    ['only hook-succeeded', hookOf('pre-upgrade', 'hook-succeeded'), ['delete migrate']],
    ['the annotation keep', hookOf('pre-upgrade', 'hook-succeeded', 0, KEEP), []],
  ])('is replaced by a later revision, though it has %s', async (_, annotations, cleanUp) => {
    const web = await installed();
    web.outcomes = { migrate: 'fail' };
    expect(await web.apply([job('migrate', annotations)])).toMatchObject({ cause: { type: 'HookFailed' } });
    web.outcomes = {};
    expect(await web.apply([job('migrate', annotations).replace('none', 'fixed')])).toMatchObject({ ok: true });
    expect(web.changes()).toEqual(['create migrate', 'delete migrate', 'create migrate', ...cleanUp]);
  });

  test('is made again by a retry only if it failed, and leaves no Job behind though its name is generated', async () => {
    const web = await installed();
    web.outcomes = { verify: 'fail' };
    await web.apply([withGeneratedName(MIGRATE), withGeneratedName(job('verify', hookOf('pre-upgrade', '', 1)))]);
    expect(await web.resume()).toMatchObject({ ok: false, revision: 2, message: expect.stringContaining('verify') });
    web.outcomes = {};
    expect(await web.resume()).toMatchObject({ ok: true, revision: 2 });
    expect(web.changes().filter((change) => change.endsWith('migrate'))).toEqual(['create migrate']);
    expect(await web.names('jobs')).toEqual(['migrate', 'verify']);
  });

  test('is not applied again by a retry, since a Job may have written to it', async () => {
    const web = await installed();
    web.outcomes = { migrate: 'fail' };
    await web.apply([configMap('progress', hookOf('pre-upgrade', '', -1), '{done: "0"}'), MIGRATE]);
    await web.patch('configmaps/progress', { data: { done: '7' } });
    web.outcomes = {};
    expect(await web.resume()).toMatchObject({ ok: true });
    expect((await web.get('configmaps/progress')).data).toEqual({ done: '7' });
  });

  test('is updated in place if it is a claim or is marked keep', async () => {
    const hooksOf = (value) => [
      claim('data', hookOf('pre-install,pre-upgrade', 'before-hook-creation,hook-succeeded')),
      configMap('kept', hookOf('pre-install,pre-upgrade', '', 0, KEEP), `{value: ${value}}`),
    ];
    const web = await installed(hooksOf('a'));
    expect(await web.apply(hooksOf('b'))).toMatchObject({ ok: true });
    expect([web.changes(), (await web.get('configmaps/kept')).data]).toEqual([[], { value: 'b' }]);
  });

  test('reports its own failure, not a refusal to delete it', async () => {
    const web = await installed();
    [web.outcomes, web.forbidden] = [{ migrate: 'fail' }, /^DELETE jobs/];
    const result = await web.apply([job('migrate', hookOf('pre-upgrade', 'hook-failed'))]);
    expect(result).toMatchObject({ cause: { type: 'HookFailed' } });
  });
});

describe.concurrent('hooks', () => {
  test('run by weight and then by name, and those that succeeded are deleted in reverse', async () => {
    const web = await cluster.trace();
    const hook = (weight) => hookOf('post-install', 'hook-succeeded', weight);
    await web.apply([
      configMap('c', hook(0)),
      job('b', hook(0)),
      job('d', hook(-5)),
      configMap('a', hook(10)),
      configMap('app'),
    ]);
    expect(web.changes().join(', ')).toBe(
      'create app, create d, create b, create c, create a, delete a, delete c, delete b, delete d',
    );
  });

  test('fail the revision if one is refused, and a retry goes on with that one', async () => {
    const web = await installed();
    web.forbidden = /^PATCH jobs\/verify/;
    const result = await web.apply([MIGRATE, job('verify', hookOf('pre-upgrade', '', 1)), configMap('new')]);
    expect(result).toMatchObject({ revision: 2, cause: { type: 'PermissionMissing' } });
    expect(lastRollout(await web.history(), web.state)).toEqual(result);
    expect((await web.stored())[1].hooks.map((hook) => hook.last_run.phase)).toEqual(['Succeeded', 'Failed']);

    web.forbidden = undefined;
    expect(await web.resume()).toMatchObject({ ok: true, revision: 2 });
    expect(web.changes()).toEqual(['create migrate', 'create verify', 'create new']);
  });

  test('can be made of an object of the release, and become one again', async () => {
    const web = await installed([configMap('config')]);
    expect(await web.apply([configMap('config', hookOf('pre-upgrade'))])).toMatchObject({ ok: true, deleted: [] });
    const { uid } = (await web.get('configmaps/config')).metadata;
    expect(await web.apply([configMap('config')])).toMatchObject({ ok: true });
    expect((await web.get('configmaps/config')).metadata.uid).toBe(uid);
  });

  test('of a test run once for a revision, unless they are asked for again', async () => {
    const web = await installed([pod('smoke', hookOf('test'))]);
    web.outcomes = { smoke: 'fail' };
    const failed = await web.test({ again: false });
    expect(failed).toMatchObject({ ok: false, revision: 1, cause: { type: 'HookFailed' } });
    web.outcomes = {};
    expect(await web.test({ again: false })).toEqual(failed);
    expect(await web.test({ again: true })).toEqual({ ok: true });
    expect(web.changes()).toEqual(['create smoke', 'delete smoke', 'create smoke']);
    expect(await web.statuses()).toEqual(['1 deployed']);
  });
});

describe.concurrent('a Job with a TTL', () => {
  test('runs once, though its revision needs several attempts', async () => {
    const web = await cluster.trace();
    const result = await web.apply([withTtl(job('seed')), deployment('app')], IMPATIENT);
    expect(result).toMatchObject({ cause: { type: 'WorkloadFailed', object: { name: 'app' } } });
    expect(web.changes()).toEqual(['create app', 'create seed', 'expire seed']);
    expect(await web.resume({ wait: false })).toMatchObject({ ok: true, revision: 1 });
    expect(web.changes()).toEqual([]);
  });

  test('gets it after it has failed too, and a retry makes it again', async () => {
    const web = await cluster.trace();
    web.outcomes = { seed: 'fail', plain: 'fail' };
    expect(await web.apply([job('plain'), withTtl(job('seed'))])).toMatchObject({ cause: { type: 'WorkloadFailed' } });
    expect(web.changes().sort()).toEqual(['create plain', 'create seed', 'expire seed']);
    web.outcomes = {};
    expect(await web.resume()).toMatchObject({ ok: true, revision: 1 });
    expect(web.changes().sort()).toEqual(['create plain', 'create seed', 'delete plain', 'expire seed']);
  });
});

describe.concurrent('a first install that failed', () => {
  const PASSWORD = configMap('password', hookOf('pre-install'), '{value: "{{ randAlphaNum 12 }}"}');
  const BOTH = job('migrate', hookOf('pre-install,pre-upgrade', '', 1));
  const passwordOf = async (web) => (await web.get('configmaps/password')).data.value;

  test('stays an install, and keeps what its pre-install hooks made', async () => {
    const web = await cluster.trace();
    const chart = [
      PASSWORD,
      claim('data', hookOf('pre-install')),
      BOTH,
      job('welcome', hookOf('post-install')),
      deployment('app'),
    ];
    await web.apply(chart, IMPATIENT);
    const password = await passwordOf(web);
    web.changes();

    expect(await web.resume(IMPATIENT)).toMatchObject({ ok: false, revision: 1 });
    expect(web.changes()).toEqual([]);
    expect(await web.apply(chart, IMPATIENT)).toMatchObject({ ok: false, revision: 2 });
    expect(await web.apply(chart, { wait: false })).toMatchObject({ ok: true, revision: 3 });
    expect(web.changes()).toEqual([
      'delete migrate',
      'create migrate',
      'delete migrate',
      'create migrate',
      'create welcome',
    ]);
    expect(await passwordOf(web)).toBe(password);
  });

  test('runs all its pre-install hooks again if one of them failed', async () => {
    const web = await cluster.trace();
    web.outcomes = { migrate: 'fail' };
    await web.apply([PASSWORD, BOTH]);
    const password = await passwordOf(web);
    web.outcomes = {};
    expect(await web.apply([PASSWORD, BOTH])).toMatchObject({ ok: true });
    expect(await passwordOf(web)).not.toBe(password);
  });

  test('keeps what its pre-install hooks made if it was helm that ran them', async () => {
    const web = await cluster.trace();
    const chart = await chartOf([PASSWORD, configMap('app', '', '{"not a key": a}')]);
    await expect(web.installWithHelm(chart)).rejects.toThrow(/not a key/);
    const password = await passwordOf(web);
    expect(await web.apply([PASSWORD, configMap('app')])).toMatchObject({ ok: true, revision: 2 });
    expect(await passwordOf(web)).toBe(password);
  });

  test('is one after helm uninstall --keep-history too', async () => {
    const web = await installed([PASSWORD]);
    const password = await passwordOf(web);
    await web.apply([PASSWORD]);
    await web.runHelm('uninstall', 'web', '--keep-history');
    const chart = [PASSWORD, job('welcome', hookOf('post-install')), deployment('app')];
    expect(await web.apply(chart, IMPATIENT)).toMatchObject({ ok: false, revision: 3 });
    expect(await passwordOf(web)).not.toBe(password);
    expect(web.state.inventory.everDeployed).toBe(false);

    expect(await web.apply(chart, { wait: false })).toMatchObject({ ok: true, revision: 4 });
    expect(await web.names('jobs')).toEqual(['welcome']);
    expect(await web.statuses()).toEqual(['1 superseded', '2 superseded', '3 failed', '4 deployed']);
  });
});

describe.concurrent('the history', () => {
  test('has a revision that new inputs overtook as failed, with no failure to count', async () => {
    const web = await installed();
    const stuck = web.apply([deployment('app')]).catch((error) => error);
    await web.waitsFor('app');
    web.interrupt();
    await stuck;
    web.forbidden = /^POST secrets/;
    await web.apply([configMap('fix')]);
    expect(await web.statuses()).toEqual(['1 deployed', '2 failed']);
    expect(lastRollout(await web.history(), web.state)).toBeUndefined();

    web.forbidden = undefined;
    expect(await web.apply([configMap('fix')])).toMatchObject({ ok: true, revision: 3, deleted: [{ name: 'app' }] });
  });

  test('keeps its good revisions through retries and failed revisions', async () => {
    const web = await installed();
    const options = { maxHistory: 3 };
    await web.rollBack(1, options);
    web.outcomes = { migrate: 'fail' };
    await web.apply([MIGRATE], options);
    await web.resume(options);
    await web.apply([MIGRATE], options);
    await web.resume(options);
    expect(await web.statuses()).toEqual(['1 superseded', '2 deployed', '4 failed']);
  });

  test("gives a rollback its target's labels and hook outcomes, and the time of the current install", async () => {
    const web = await cluster.trace();
    await web.apply([job('welcome', hookOf('post-install'))], { labels: { team: 'a', digest: '1' } });
    await web.runHelm('uninstall', 'web', '--keep-history');
    await web.apply([], { labels: { team: 'b', other: 'b' } });
    expect(await web.rollBack(1, { labels: { digest: '3' } })).toMatchObject({ ok: true, revision: 3 });

    const { labels } = (await web.history())[2];
    expect([labels.team, labels.digest, labels.other, labels['belay.dev/engine']]).toEqual(['a', '3', undefined, '3']);
    const [first, second, third] = await web.stored();
    expect(third.hooks).toEqual(first.hooks);
    expect(third.info).toMatchObject({ description: 'Rollback to 1', first_deployed: second.info.first_deployed });
    expect(third.info.deleted).toBeUndefined();
  });

  test('is not resumed by the journal of an earlier install with the same number', async () => {
    const web = await cluster.trace();
    web.outcomes = { welcome: 'fail' };
    const chart = [job('welcome', hookOf('post-install'))];
    await web.apply(chart);
    const stale = web.state.journal;
    await web.uninstall();
    await web.apply(chart);
    const history = await web.history();
    expect([canResume(history, stale), canResume(history, web.state.journal)]).toEqual([false, true]);
  });
});
