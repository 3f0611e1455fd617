import { readFileSync } from 'node:fs';
import { canResume, deploy, lastRollout } from '@belay/engine';
import { ApiError, Unreachable } from '@belay/k8s';
import pLimit from 'p-limit';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { configMap, job } from '../helm/fixture';
import { chartOf, claim, hookOf, pod, startTracedCluster, withGeneratedName, withoutSuffixes, withTtl } from './traced';

const OPTIONS = { timeout: 600_000, wait: true, maxHistory: 2 };
const HOOKS = [
  claim('data', hookOf('pre-install', 'hook-succeeded', -2)),
  configMap('config', hookOf('pre-install,pre-upgrade,pre-delete', 'hook-succeeded', -1)),
  job('migrate', hookOf('pre-install,pre-upgrade,pre-rollback')),
  job('verify', hookOf('pre-upgrade,pre-delete', 'hook-succeeded,hook-failed', 1)),
  withGeneratedName(withTtl(job('notify', hookOf('post-install,post-upgrade,post-rollback,post-delete')))),
  pod('smoke', hookOf('test', 'hook-succeeded')),
];
const SETTINGS = configMap('settings', '', '{at: "{{ .Release.Revision }}"}');
const FIRST = [...HOOKS, SETTINGS, configMap('old'), withTtl(job('seed'))];
const SECOND = [...HOOKS, SETTINGS, configMap('new')];

let cluster, rendered, clean;
beforeAll(async () => {
  cluster = await startTracedCluster();
  const kubeconfig = readFileSync(cluster.plane.kubeconfig, 'utf8');
  const target = { release: { namespace: 'default', name: 'web' }, kubeconfig, signal: new AbortController().signal };
  const render = async (documents, mode, revision) => {
    const inputs = { chart: await chartOf(documents), values: [], mode, revision };
    return (await cluster.helm.helm4.render(target, inputs)).release;
  };
  rendered = [await render(FIRST, 'install', 1), await render(SECOND, 'upgrade', 2)];
  clean = await liveThrough(() => (step, proceed) => proceed());
});
afterAll(() => cluster.stop());

/** What a controller does about a revision that it wants, whether or not it was interrupted before. */
async function rollOut(web, revision, start) {
  const history = await web.history();
  if ((history.at(-1)?.number ?? 0) < revision) return start();
  return lastRollout(history, web.state) ?? web.resume(OPTIONS);
}

function deployRendered(web, revision) {
  const release = { ...rendered[revision - 1], namespace: web.key.namespace };
  return rollOut(web, revision, () => deploy(web.locked(), release, OPTIONS));
}

const OPERATIONS = {
  install: (web) => deployRendered(web, 1),
  'failing upgrade': (web) => {
    web.outcomes = { verify: 'fail' };
    return deployRendered(web, 2);
  },
  retry: async (web) => {
    web.outcomes = {};
    const history = await web.history();
    return canResume(history, web.state.journal) ? web.resume(OPTIONS) : lastRollout(history, web.state);
  },
  test: (web) => web.test({ ...OPTIONS, again: false }),
  rollback: (web) => rollOut(web, 3, () => web.rollBack(1, OPTIONS)),
  // It names only the objects that it deletes in one call.
  uninstall: async (web) => ({ ...(await web.uninstall(OPTIONS)), deleted: undefined, gone: undefined }),
};

const CRASH = new Error('crashed');
const LOST = new Error('the lock was lost');
const TROUBLE = [
  new ApiError(429, 'TooManyRequests', 'too many requests'),
  new ApiError(500, 'InternalError', 'etcdserver: mvcc: database space exceeded'),
  new ApiError(401, 'Unauthorized', 'the credentials have expired'),
  new Unreachable('the connection broke'),
];

function progressOf({ journal, inventory }) {
  const hooks = journal?.hooks.map(({ event, index, phase }) => `${event} ${index} ${phase}`).sort();
  const flags = [
    journal?.failure && 'failed',
    inventory?.pending && 'pending',
    journal?.hooks.some((each) => each.deadline) && 'timed',
  ];
  return [journal?.operation, journal?.step, hooks, ...flags].filter(Boolean).join(' ');
}

/**
 * Takes a new release through every operation, and calls each again after an interruption. `faultOf` gives the
 * operation's interceptor. That sees one write at a time, and each step has an `id` that is the same in every run.
 */
async function liveThrough(faultOf) {
  const web = await cluster.trace();
  const [ends, writes] = [{}, {}];
  for (const [operation, run] of Object.entries(OPERATIONS)) {
    const fault = faultOf(operation, web);
    const oneWrite = pLimit(1);
    writes[operation] = [];
    let result;
    while (!result) {
      const { signal } = web.locked();
      const seen = new Map();
      web.hasLock = true;
      web.intercept = (step, proceed) => {
        const what = `${progressOf(web.state)}: ${step.name} ${step.state ? progressOf(step.state) : ''}`;
        seen.set(what, (seen.get(what) ?? 0) + 1);
        const marked = { ...step, id: `${what} #${seen.get(what)}`, hadLock: web.hasLock };
        if (!step.isWrite) return fault(marked, proceed);
        writes[operation].push(marked.id);
        return oneWrite(() => (signal.throwIfAborted(), fault(marked, proceed)));
      };
      result = await run(web).catch((error) => {
        const isInjected =
          [CRASH, ...TROUBLE].includes(error) || error === signal.reason || error.message === LOST.message;
        if (!isInjected) throw error;
      });
    }
    ends[operation] = await endOf(web, result);
  }
  return { ends, writes };
}

async function endOf(web, result) {
  const revisions = (await web.stored()).map(({ version, info, hooks }) => ({
    summary: `${version} ${info.status}: ${info.description}`,
    hooks: hooks.map((hook) => hook.last_run?.phase),
  }));
  const end = {
    result,
    changes: web.changes().sort(),
    revisions,
    labels: (await web.history()).map(({ labels }) => Object.keys(labels).sort()),
    configMaps: (await web.get('configmaps')).items.map(({ metadata, data }) => [metadata.name, data]),
    objects: web.state.inventory.objects.map(({ name }) => name).sort(),
    progress: progressOf(web.state),
  };
  return JSON.parse(withoutSuffixes(JSON.stringify(end)).replaceAll(web.key.namespace, 'shop'));
}

test('with no fault, each hook runs once and only the failed one runs again', () => {
  const changes = Object.entries(clean.ends).map(([operation, end]) => [operation, end.changes.join(', ')]);
  expect(Object.fromEntries(changes)).toEqual({
    install:
      'create config, create data, create migrate, create notify, create old, create seed, create settings, delete config, expire notify, expire seed',
    'failing upgrade': 'create config, create migrate, create verify, delete config, delete migrate, delete verify',
    retry:
      'create config, create new, create notify, create verify, delete config, delete old, delete verify, expire notify',
    test: 'create smoke, delete smoke',
    rollback:
      'create migrate, create notify, create old, create seed, delete migrate, delete new, expire notify, expire seed',
    uninstall:
      'create config, create notify, create verify, delete config, delete old, delete settings, delete verify, expire notify',
  });
  expect(clean.ends).toMatchObject({
    install: { result: { ok: true, revision: 1 } },
    'failing upgrade': { result: { ok: false, revision: 2, message: expect.stringContaining('AsTold') } },
    retry: { result: { ok: true, revision: 2, deleted: [{ name: 'old' }] } },
    test: { result: { ok: true } },
    rollback: { revisions: [{ summary: '2 superseded: Upgrade complete' }, { summary: '3 deployed: Rollback to 1' }] },
    uninstall: { result: { ok: true, hooksLeft: [{ name: 'data' }, { name: 'migrate' }] }, revisions: [] },
  });
});

test(
  'a crash before and after any one write changes nothing about how an operation ends',
  { timeout: 900_000 },
  async () => {
    const longest = Math.max(...Object.values(clean.writes).map((writes) => writes.length));
    await pLimit(4).map(Array(longest).keys(), async (index) => {
      const unfired = [];
      const { ends } = await liveThrough((operation, web) => {
        const write = clean.writes[operation][index];
        if (write) unfired.push(`before ${write}`, `after ${write}`);
        const crash = (moment) => {
          if (!unfired.includes(moment)) return;
          unfired.splice(unfired.indexOf(moment), 1);
          web.interrupt();
          throw CRASH;
        };
        return async ({ id }, proceed) => {
          crash(`before ${id}`);
          const answer = await proceed();
          crash(`after ${id}`);
          return answer;
        };
      });
      for (const [operation, end] of Object.entries(ends))
        expect(end, `${operation}, at ${clean.writes[operation][index]}`).toEqual(clean.ends[operation]);
      expect(unfired).toEqual([]);
    });
  },
);

test(
  'trouble at every request in turn fails no revision, test, rollback or uninstall',
  { timeout: 600_000 },
  async () => {
    const failed = new Set();
    const { ends } = await liveThrough(() => async ({ id }, proceed) => {
      if (failed.has(id)) return proceed();
      throw TROUBLE[failed.add(id).size % TROUBLE.length];
    });
    expect(ends).toEqual(clean.ends);
    expect(
      Object.values(clean.writes)
        .flat()
        .filter((id) => !failed.has(id)),
    ).toEqual([]);
  },
);

test('a lock that is lost after any write stops the next one', { timeout: 600_000 }, async () => {
  const [lostAfter, unfenced] = [new Set(), []];
  const { ends } = await liveThrough((operation, web) => async ({ id, isWrite, hadLock }, proceed) => {
    if (isWrite && !hadLock) unfenced.push(id);
    const answer = await proceed();
    if (isWrite && !lostAfter.has(id)) web.hasLock = !lostAfter.add(id);
    return answer;
  });
  expect(unfenced).toEqual([]);
  expect(ends).toEqual(clean.ends);
  expect(
    Object.values(clean.writes)
      .flat()
      .filter((id) => !lostAfter.has(id)),
  ).toEqual([]);
});

describe.concurrent('a rollout', () => {
  const MIGRATE = job('migrate', hookOf('pre-upgrade'));

  /** Crashes once, before the first step with this name. */
  function crashBefore(web, name) {
    web.intercept = (step, proceed) => {
      if (step.name !== name || !step.isWrite) return proceed();
      web.intercept = (_, next) => next();
      return Promise.reject(CRASH);
    };
  }

  test.each([
    ['helm rollback', (web) => web.runHelm('rollback', 'web', '1'), /newest revision is now 3, which is deployed/],
    [
      'helm uninstall that has just begun',
      (web) => web.patch('secrets/sh.helm.release.v1.web.v2', { metadata: { labels: { status: 'uninstalling' } } }),
      /newest revision is now 2, which is uninstalling/,
    ],
  ])("writes nothing more after a person's %s", async (_, stepIn, message) => {
    const web = await cluster.trace();
    await web.apply([configMap('old')]);
    web.outcomes = { migrate: 'hold' };
    const upgrade = web.apply([MIGRATE, configMap('new')]).catch((error) => error);
    await web.waitsFor('migrate');
    await stepIn(web);
    const statuses = await web.statuses();
    await web.finish('migrate');

    expect((await upgrade).message).toMatch(message);
    expect([await web.statuses(), await web.names('configmaps')]).toEqual([statuses, ['old']]);
    expect(canResume(await web.history(), web.state.journal)).toBe(false);
  });

  test("prunes no further kind after a person's helm rollback", async () => {
    const web = await cluster.trace();
    await web.apply([configMap('old'), 'apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: old}\n']);
    web.intercept = async ({ name }, proceed) => {
      const answer = await proceed();
      if (name === 'DELETE configmaps/old') await web.runHelm('rollback', 'web', '1');
      return answer;
    };
    await expect(web.apply([])).rejects.toThrow('newest revision is now 3, which is deployed');
    expect(await web.names('serviceaccounts')).toContain('old');
  });

  test('names the permission that it lacks on its own Secret, and ends once that is granted', async () => {
    const web = await cluster.trace();
    await web.apply([]);
    web.forbidden = /^PATCH secrets/;
    expect(await web.apply([MIGRATE])).toMatchObject({
      ok: false,
      isUnfinished: true,
      cause: { type: 'PermissionMissing', permission: { verb: 'patch', resource: 'secrets' } },
    });
    web.forbidden = undefined;
    expect(await web.resume()).toMatchObject({ ok: true, revision: 2 });
    expect(web.changes()).toEqual(['create migrate']);
  });

  test('leaves the revision before it resumable if its own cannot be stored', async () => {
    const web = await cluster.trace();
    await web.apply([]);
    web.outcomes = { migrate: 'fail' };
    await web.apply([MIGRATE]);
    const before = web.state;
    web.forbidden = /^POST secrets/;
    const refused = await web.apply([configMap('new')]);
    expect([refused.cause.type, refused.revision, web.state]).toEqual(['PermissionMissing', undefined, before]);
    expect(canResume(await web.history(), web.state.journal)).toBe(true);
  });

  test('is finished by new inputs if it lacks only its last write', async () => {
    const web = await cluster.trace();
    await web.apply([]);
    crashBefore(web, 'PATCH secrets/v2');
    await expect(web.apply([configMap('new')])).rejects.toBe(CRASH);
    expect(await web.statuses()).toEqual(['1 superseded', '2 pending-upgrade']);

    web.outcomes = { migrate: 'fail' };
    await web.apply([MIGRATE]);
    expect(await web.statuses()).toEqual(['1 superseded', '2 deployed', '3 failed']);
  });

  test('that waits for nothing is carried on after a crash between its pruning and its journal', async () => {
    const web = await cluster.trace();
    await web.apply([configMap('old')]);
    web.onSave = ({ journal }) => {
      if (journal?.step !== 'pre hooks') throw CRASH;
    };
    await expect(web.apply([configMap('new')], { wait: false })).rejects.toBe(CRASH);
    const steps = [];
    web.onSave = ({ journal }) => steps.push(journal?.step);
    expect(await web.resume({ wait: false })).toMatchObject({ ok: true, revision: 2, deleted: [{ name: 'old' }] });
    expect([steps, await web.statuses()]).toEqual([['done'], ['1 superseded', '2 deployed']]);
    expect(web.state.inventory).toEqual({
      everDeployed: true,
      revision: 2,
      storedAt: expect.any(String),
      objects: [expect.objectContaining({ name: 'new' })],
    });
  });

  test('is not tested while it is pending, since that would replace its journal', async () => {
    const web = await cluster.trace();
    crashBefore(web, 'PATCH configmaps/new');
    await expect(web.apply([configMap('new')])).rejects.toBe(CRASH);
    await expect(web.test()).rejects.toThrow(/no revision that can be tested/);
    expect(await web.resume()).toMatchObject({ ok: true, revision: 1 });
  });

  test('supersedes a revision that cannot be decoded', async () => {
    const web = await cluster.trace();
    await web.apply([configMap('old')]);
    await web.patch('secrets/sh.helm.release.v1.web.v1', { data: { release: btoa('damaged') } });
    expect(await web.apply([configMap('new')])).toMatchObject({ ok: true, deleted: [{ name: 'old' }] });
    expect(await web.statuses()).toEqual(['1 superseded', '2 deployed']);
  });
});
