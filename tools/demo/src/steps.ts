import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UNINSTALL_FINALIZER } from '@belay/api';
import { PersistentVolumeClaims } from '@belay/k8s';
import { catalog } from './catalog';
import { CHART, NAMESPACE, type Demo, type DemoStep } from './demo';
import { fleet } from './fleet';
import { check, say } from './narrator';
import {
  assertReason,
  deployment,
  findRelease,
  manifest,
  migration,
  newestRevision,
  record,
  resumedBy,
  revisions,
} from './shop';
import { incident, review } from './steering';

const install: DemoStep = {
  title: 'Install',
  async run(demo) {
    say('The chart that "helm create" makes goes into a ConfigMap, and a Release asks for it.');
    await demo.quietly('helm create web');
    await demo.quietly('helm package web');
    await demo.quietly(`kubectl create configmap web-chart --from-file=chart.tgz=${CHART}`);
    await demo.run('kubectl apply -f -', manifest('web', 1));

    await check('Helm has deployed revision 1, and the Deployment is there', async () => {
      await assertReason(demo, 'web', 'Deployed');
      assert.deepEqual(await revisions(demo), ['deployed']);
      assert.equal((await deployment(demo))?.replicas, 1);
    });
    await check('now that something is stored, the Release has its finalizer', async () => {
      assert.deepEqual((await findRelease(demo, 'web'))?.metadata.finalizers, [UNINSTALL_FINALIZER]);
    });
    await demo.run('kubectl get releases');
  },
};

const upgrade: DemoStep = {
  title: 'One change, one upgrade',
  async run(demo) {
    say('We ask for 2 replicas, hold the rollout back, and edit labels while it waits.');
    const rollout = demo.workloads.hold({ kind: 'Deployment' });
    await demo.run('kubectl apply -f -', manifest('web', 2));
    await check('the status shows revision 2 while the rollout still waits', async () => {
      assert.equal((await findRelease(demo, 'web'))?.status.revision, 2);
      assert.deepEqual(await revisions(demo), ['deployed', 'pending-upgrade']);
    });
    await demo.run('kubectl label release web team=checkout');
    rollout.release();
    await check('that made exactly one revision', async () => {
      await assertReason(demo, 'web', 'Deployed');
      assert.deepEqual(await revisions(demo), ['superseded', 'deployed']);
    });

    say('Someone rolls back by hand. Belay notices, and puts it right once.');
    await demo.run('helm rollback web 1');
    await check('revision 4 has the 2 replicas back', async () => {
      assert.deepEqual(await revisions(demo), ['superseded', 'superseded', 'superseded', 'deployed']);
      assert.equal((await deployment(demo))?.replicas, 2);
    });
  },
};

const MIGRATION = `apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: { helm.sh/hook: pre-upgrade }
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{ name: migrate, image: migrate }]
`;

const JOB_COLUMNS = 'NAME:.metadata.name,UID:.metadata.uid,SUCCEEDED:.status.succeeded';

const crash: DemoStep = {
  title: 'A crash during a migration',
  async run(demo) {
    const earlier = (await revisions(demo)).map(() => 'superseded');
    const revision = earlier.length + 1;
    say('The chart gets a database migration, as a pre-upgrade hook. We keep its Job running.');
    const running = demo.workloads.hold({ kind: 'Job' });
    writeFileSync(join(demo.home, 'web/templates/migrate.yaml'), MIGRATION);
    await storeChart(demo);
    await check('the migration is running', async () => assert.equal((await migration(demo))?.hasSucceeded, false));
    const uid = (await migration(demo))?.uid;
    const stored = await newestRevision(demo);
    const killed = (await record(demo))?.spec.lock?.replica;
    await demo.run(`kubectl get job migrate --output=custom-columns=${JOB_COLUMNS}`);

    say('We kill the deployer with SIGKILL.');
    await demo.sandbox.app('deployer').crash();
    await check(`revision ${revision} is left pending-upgrade, where plain Helm would be stuck`, async () => {
      assert.deepEqual(await newestRevision(demo), { uid: stored.uid, number: revision, status: 'pending-upgrade' });
    });

    say("Once the dead replica's Lease has expired, a new one carries on from the journal.");
    await check('the new replica has taken over, and the Job still runs', async () => {
      const holder = (await record(demo))?.spec.lock?.replica;
      assert(killed && holder && holder !== killed);
      assert.equal((await newestRevision(demo)).status, 'pending-upgrade');
      assert.equal(await resumedBy(demo), holder);
      assert.deepEqual(await migration(demo), { uid, hasSucceeded: false });
    });
    running.release();
    await check('the same Job has finished: it was neither deleted nor started again', async () => {
      await assertReason(demo, 'web', 'Deployed');
      assert.deepEqual(await migration(demo), { uid, hasSucceeded: true });
    });
    await demo.run(`kubectl get job migrate --output=custom-columns=${JOB_COLUMNS}`);
    await check(`the same revision ${revision} is deployed, and none has failed or been added`, async () => {
      assert.deepEqual(await newestRevision(demo), { uid: stored.uid, number: revision, status: 'deployed' });
      assert.deepEqual(await revisions(demo), [...earlier, 'deployed']);
    });
    await demo.run('helm history web --max=2');
  },
};

const DATA = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace: NAMESPACE, name: 'data' };

const TEMPLATE = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: data }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
`;

const keep: DemoStep = {
  title: 'An upgrade that loses no data',
  async run(demo) {
    const template = join(demo.home, 'web/templates/claim.yaml');
    const findClaim = async (): Promise<{ uid: string; deletionTimestamp?: string } | undefined> =>
      (await demo.sandbox.client.get(PersistentVolumeClaims, DATA))?.metadata;

    say('The chart gets a volume claim.');
    writeFileSync(template, TEMPLATE);
    await storeChart(demo);
    await check('the claim is deployed', async () => {
      assert(await findClaim());
      await assertReason(demo, 'web', 'Deployed');
    });
    const uid = (await findClaim())?.uid;

    say('The next chart drops it. Plain Helm would delete the claim, and the data with it.');
    rmSync(template);
    await storeChart(demo);
    await check('the upgrade is done, the claim is kept, and the status lists it', async () => {
      await assertReason(demo, 'web', 'Deployed');
      assert.deepEqual((await findRelease(demo, 'web'))?.status.kept, [DATA]);
      const claim = await findClaim();
      assert.deepEqual([claim?.uid, claim?.deletionTimestamp], [uid, undefined]);
    });
    await demo.run('belay why web');
  },
};

async function storeChart(demo: Demo): Promise<void> {
  await demo.quietly('helm package web');
  const create = `kubectl create configmap web-chart --from-file=chart.tgz=${CHART} --dry-run=client --output=json`;
  await demo.quietly('kubectl replace -f -', JSON.parse(await demo.quietly(create)) as object);
}

const rename: DemoStep = {
  title: 'A rename, with no uninstall',
  async run(demo) {
    const before = { deployment: await deployment(demo), revisions: await revisions(demo) };
    say('A second Release, "storefront", names the same Helm release. The two do not fight.');
    await demo.run('kubectl apply -f -', manifest('storefront', before.deployment?.replicas ?? 1));
    await check('it waits in the queue', () => assertReason(demo, 'storefront', 'OwnershipConflict'));
    await demo.run('belay why storefront');

    await demo.run('kubectl delete release web');
    await check('storefront has taken over', async () => {
      assert.equal(await findRelease(demo, 'web'), undefined);
      assert.equal((await record(demo))?.spec.owner.name, 'storefront');
      await assertReason(demo, 'storefront', 'Deployed');
    });
    await check('the Deployment is the same object, and there is no new revision', async () => {
      assert.deepEqual({ deployment: await deployment(demo), revisions: await revisions(demo) }, before);
    });
  },
};

const replace: DemoStep = {
  title: 'A full replace that drops nothing',
  async run(demo) {
    await demo.run('kubectl label release storefront team=payments');
    say('A tool rebuilds the Release from scratch, knowing nothing of that label or of the finalizer.');
    const replicas = ((await deployment(demo))?.replicas ?? 0) + 1;
    const output = await demo.run('kubectl replace -f -', manifest('storefront', replicas));
    await check('the guard kept both, and told the writer', async () => {
      const metadata = (await findRelease(demo, 'storefront'))?.metadata;
      assert.deepEqual([metadata?.labels, metadata?.finalizers], [{ team: 'payments' }, [UNINSTALL_FINALIZER]]);
      assert(output.includes(`finalizer ${UNINSTALL_FINALIZER}, label team`));
    });
    await check('the change itself took effect', async () => {
      assert.equal((await deployment(demo))?.replicas, replicas);
    });
  },
};

const uninstall: DemoStep = {
  title: 'Uninstall',
  async run(demo) {
    say('The chart is deleted first. A deletion needs neither chart nor values.');
    await demo.run('kubectl delete configmap web-chart');
    await demo.run('kubectl delete release storefront');
    await check("the workload, Helm's storage and the Ownership record are all gone", async () => {
      assert.equal(await deployment(demo), undefined);
      assert.deepEqual(await revisions(demo), []);
      assert.equal(await record(demo), undefined);
    });
    await check('the claim that was kept is still there', async () => {
      assert(await demo.sandbox.client.get(PersistentVolumeClaims, { namespace: NAMESPACE, name: 'data' }));
    });
  },
};

export const STEPS: DemoStep[] = [
  install,
  upgrade,
  crash,
  keep,
  review,
  incident,
  rename,
  replace,
  uninstall,
  catalog,
  fleet,
];
