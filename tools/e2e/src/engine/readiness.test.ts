import { describe, expect, test } from 'vitest';
import { eventually } from '../harness';
import { AuditedCluster, type AuditedRelease, type TestChart } from './audited-cluster';
import type { DriverOptions } from './driver';
import { claim, configMap, object, podSpec, widget, widgets, withMetadata, workload } from './objects';

const cluster = AuditedCluster.use();
const TIMEOUT = 600_000;
const app = workload('Deployment', 'app');
const AVAILABLE = {
  status: {
    observedGeneration: 1,
    ...Object.fromEntries(
      ['replicas', 'updatedReplicas', 'readyReplicas', 'availableReplicas'].map((count) => [count, 1]),
    ),
    conditions: [
      { type: 'Available', status: 'True' },
      { type: 'Progressing', status: 'True', reason: 'NewReplicaSetAvailable' },
    ],
  },
};
const withCondition = (condition: object) => ({ status: { observedGeneration: 1, conditions: [condition] } });

/** Starts a deploy whose time stands still, and returns once it waits. */
async function startWaiting(web: AuditedRelease, chart: TestChart, options?: DriverOptions) {
  web.now = Date.now();
  const result = web.deploy(chart, { wait: true, timeout: TIMEOUT, ...options });
  const waits = eventually(() => web.driver.waits.length > 0);
  await Promise.race([
    waits,
    result.then((early) => Promise.reject(new Error(`it did not wait: ${JSON.stringify(early)}`))),
  ]);
  return { result };
}

/** Lets the next poll come, and returns what the wait then says. */
async function nextMessage(web: AuditedRelease): Promise<string> {
  const { length } = web.driver.waits;
  web.now! += 30_000;
  return eventually(() => web.driver.waits[length] ?? false);
}

describe.concurrent('what is waited for', () => {
  test('health.ignore lets a claim stay pending, which the wait would otherwise name at its timeout', async () => {
    const web = await cluster.newRelease();
    expect(await web.deploy([claim('backups')], { wait: true, timeout: 1 })).toMatchObject({
      cause: { type: 'WorkloadFailed', object: { kind: 'PersistentVolumeClaim', name: 'backups' } },
      message: `Timed out waiting for PersistentVolumeClaim ${web.namespace}/backups (it is not bound).`,
    });
    const ignoring = (name: string) => ({ timeout: 1, health: { ignore: [{ kind: 'PersistentVolumeClaim', name }] } });
    expect(await web.driver.resume(ignoring('other'))).toMatchObject({ ok: false });
    expect(await web.driver.resume(ignoring('back.*'))).toMatchObject({ ok: true, revision: 1 });
  });

  test.for([
    { phase: 'Up', outcome: { ok: true } },
    {
      phase: 'Broken',
      outcome: { ok: false, message: expect.stringContaining('spec.health.rules[0].failed is true') },
    },
  ])('health.rules hold a custom resource until its phase is $phase', async ({ phase, outcome }) => {
    const web = await cluster.newRelease();
    const database = widget(web.group, 'db');
    await web.deployed([widgets(web.group)], { wait: true });
    web.driver.waits.length = 0;
    const rule = {
      group: web.group,
      kind: 'Widget',
      current: "status.phase == 'Up'",
      failed: "status.phase == 'Broken'",
    };
    const { result } = await startWaiting(web, [widgets(web.group), database], { health: { rules: [rule] } });
    await web.patch(database, { status: { phase } });
    expect(await result).toMatchObject(outcome);
  });

  test('a paused Deployment, and a custom resource with a status in an odd shape, are not', async () => {
    const web = await cluster.newRelease();
    const chart = [workload('Deployment', 'app', { paused: true }), widgets(web.group), widget(web.group, 'w')];
    await web.deployed(chart);
    await web.patch(widget(web.group, 'w'), { status: { observedGeneration: 'abc', conditions: { Ready: false } } });
    expect(await web.deploy(chart, { wait: true, timeout: 1 })).toMatchObject({ ok: true });
  });

  test('a failed object ends the wait only once the others have settled', async () => {
    const web = await cluster.newRelease();
    const broken = workload('Deployment', 'broken');
    const { result } = await startWaiting(web, [app, broken]);
    await web.patch(
      broken,
      withCondition({ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }),
    );
    expect(await nextMessage(web)).toMatch(/broken \(it has passed its progress deadline\), Deployment \S+app /);

    await web.patch(app, AVAILABLE);
    expect(await result).toMatchObject({
      cause: { type: 'WorkloadFailed', object: { name: 'broken' } },
      message: `Deployment ${web.namespace}/broken (it has passed its progress deadline) failed.`,
    });
  });
});

describe.concurrent('the wait says why', () => {
  const QUOTA = 'pods "app-1" is forbidden: exceeded quota: small, requested: pods=1, used: pods=2, limited: pods=2';
  const WEBHOOK =
    'Internal error occurred: failed calling webhook "sidecar.example.com": failed to call webhook: Post "https://injector.mesh.svc:443/?timeout=10s": context deadline exceeded';

  async function messageAfter(web: AuditedRelease, chart: TestChart, change: () => Promise<unknown>): Promise<string> {
    const { result } = await startWaiting(web, chart);
    await change();
    const message = await nextMessage(web);
    web.driver.interrupt();
    await expect(result).rejects.toThrow('interrupted');
    return message;
  }

  test("a Pod cannot pull its image, and quotes none of the kubelet's words", async () => {
    const web = await cluster.newRelease();
    const message = await messageAfter(web, [app], async () => {
      for (const [name, reason] of Object.entries({ 'app-1': 'ContainerCreating', 'app-2': 'ImagePullBackOff' })) {
        const pod = withMetadata(object('v1', 'Pod', name, { spec: podSpec() }), { labels: { app: 'app' } });
        const state = { waiting: { reason, message: 'Back-off pulling image "user:hunter2@registry"' } };
        await web.applyOwned(pod, app);
        await web.patch(pod, { status: { containerStatuses: [{ name: 'main', image: 'none', state }] } });
      }
    });
    expect(message).toBe(
      `Waiting for Deployment ${web.namespace}/app (0 of 1 Pods are created; Pod app-2: ImagePullBackOff).`,
    );
  });

  test.for([
    { what: 'a quota', refusal: QUOTA, expected: 'exceeded quota: small, requested: pods=1' },
    {
      what: 'a webhook that does not answer',
      refusal: WEBHOOK,
      expected: 'failed calling webhook "sidecar.example.com"',
    },
  ])('$what refuses the Pods of a Deployment, even if Pods may not be listed', async ({ refusal, expected }) => {
    const web = await cluster.newRelease({
      inNamespace: [{ apiGroups: ['', 'apps'], resources: ['secrets', 'deployments'], verbs: ['*'] }],
    });
    const condition = { type: 'ReplicaFailure', status: 'True', reason: 'FailedCreate', message: refusal };
    expect(await messageAfter(web, [app], () => web.patch(app, withCondition(condition)))).toContain(expected);
  });

  test('a quota refuses the Pods of a StatefulSet, as only its events tell', async () => {
    const web = await cluster.newRelease();
    const database = workload('StatefulSet', 'db');
    const message = await messageAfter(web, [database], async () => {
      const involvedObject = {
        kind: 'StatefulSet',
        namespace: web.namespace,
        name: 'db',
        uid: await web.uidOf(database),
      };
      await web.apply(object('v1', 'Event', 'db.1', { involvedObject, reason: 'FailedCreate', message: QUOTA }));
    });
    expect(message).toContain('exceeded quota: small');
  });
});

describe.concurrent('watching', () => {
  test('many waits share one watch, which lasts as long as the last of them', async () => {
    const first = await cluster.newRelease();
    const releases = [first, first.sibling('second'), first.sibling('third')];
    const workloadOf = ({ key }: AuditedRelease) => workload('Deployment', key.name);
    const watch = { verb: 'watch', resource: 'deployments', namespace: first.namespace } as const;
    const waits = await Promise.all(
      releases.map((web) => startWaiting(web, [workloadOf(web), configMap(web.key.name)])),
    );
    await eventually(() => cluster.proxy.count(watch) > 0);

    for (const [index, web] of releases.entries()) {
      await web.patch(workloadOf(web), AVAILABLE);
      expect(await waits[index]?.result).toMatchObject({ ok: true });
    }
    expect(cluster.proxy.count({ verb: 'watch', namespace: first.namespace })).toBe(1);
    await eventually(() => cluster.proxy.openWatches(watch) === 0);
  });

  test('an identity that may not watch finds out by polling', async () => {
    const verbs = ['get', 'create', 'patch'];
    const web = await cluster.newRelease({ inNamespace: [{ apiGroups: ['', 'apps'], resources: ['*'], verbs }] });
    const { result } = await startWaiting(web, [app]);
    await eventually(
      () => cluster.proxy.count({ verb: 'list', resource: 'deployments', namespace: web.namespace, status: 403 }) > 0,
    );
    await web.patch(app, AVAILABLE);
    web.now! += 30_000;
    expect(await result).toMatchObject({ ok: true });
  });

  test('an outage at the deadline is no timeout: what got ready meanwhile is deployed', async () => {
    const web = await cluster.newRelease();
    const { result } = await startWaiting(web, [app]);
    const deployments = { resource: 'deployments', namespace: web.namespace };
    const outage = cluster.proxy.fail(deployments, { status: 503, times: Infinity });
    web.now! += 2 * TIMEOUT;
    await expect(result).rejects.toMatchObject({ status: 503 });
    await expect(web.driver.resume()).rejects.toMatchObject({ status: 503 });
    expect(await web.statuses()).toEqual(['pending-install']);

    await web.patch(app, AVAILABLE);
    outage.release();
    expect(await web.driver.resume()).toMatchObject({ ok: true, revision: 1 });
  });
});
