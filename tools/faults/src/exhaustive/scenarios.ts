import { readFileSync } from 'node:fs';
import { MODE_ANNOTATION } from '@belay/flux';
import { storageKey } from '@belay/helm';
import { Namespaces, Secrets, withMetadata } from '@belay/k8s';
import { createNamespace } from '@belay/sandbox';
import { withData } from '../objects';
import { kubeConfigIn, markUninstalling, testChart, TestRelease, withConfigMaps, type PackagedChart } from '../harness';
import type { ScenarioName } from './fault';
import { notification } from './notification-scenario';
import type { Scenario, ScenarioContext } from './scenario';
import { setChange, setDeletion } from './set-scenarios';

async function specOf({ world }: ScenarioContext, version: string, extra: string, ...hooks: string[]): Promise<object> {
  return { chart: await world.publish(await chartWith(hooks, version)), ...withConfigMaps(extra) };
}

/** The chart is named after its hooks, since all runs share one repository. */
function chartWith(hooks: string[], version = '1.0.0'): Promise<PackagedChart> {
  return testChart({ name: ['app', ...hooks].join('-'), version, hooks });
}

function create(context: ScenarioContext, name: string, spec: object, metadata = {}): Promise<TestRelease> {
  const { world, namespace, everySpec } = context;
  return TestRelease.create(world, { namespace, name, ...metadata }, { releaseName: 'web', ...everySpec, ...spec });
}

async function deployed(context: ScenarioContext, spec: object, metadata = {}): Promise<TestRelease> {
  const release = await create(context, 'web', spec, metadata);
  await release.deployed();
  return release;
}

const TESTED = { test: { enable: true } };

const install: Scenario = async (context) => {
  const spec = { ...(await specOf(context, '1.0.0', 'first', 'post-install', 'test')), ...TESTED };
  return () => create(context, 'web', spec, context.foreign);
};

/** Upgrades to a new version that adds a ConfigMap and a claim, drops one of each, and keeps another claim. */
const upgrade: Scenario = async (context) => {
  const first = { ...(await specOf(context, '1.0.0', 'first', 'pre-upgrade')), ...withData('first', 'both') };
  const release = await deployed(context, first, context.foreign);
  const spec = { ...(await specOf(context, '2.0.0', 'second', 'pre-upgrade')), ...withData('second', 'both') };
  return () => release.edit(spec);
};

/** Installs with a hook that succeeds and a later one that fails once, so that the failed revision is carried on. */
const retry: Scenario = async (context) => {
  const { world, namespace, foreign } = context;
  const spec = await specOf(context, '1.0.0', 'first', 'pre-install', 'post-install');
  let first: string | undefined;
  world.workloads.fail({
    namespace,
    hook: 'post-install',
    where: ({ object: { metadata } }) => (first ??= metadata.uid) === metadata.uid,
  });
  return () => create(context, 'web', spec, foreign);
};

/** Upgrades to a version that fails its test, and so is rolled back. */
const rollback: Scenario = async (context) => {
  const { world, namespace, foreign } = context;
  const first = await specOf(context, '1.0.0', 'first', 'pre-rollback', 'test');
  const release = await deployed(context, { ...first, remediation: { rollback: true, retries: 0 } }, foreign);
  const spec = { ...(await specOf(context, '2.0.0', 'second', 'pre-rollback', 'test')), ...TESTED };
  world.workloads.fail({ namespace, hook: 'test' });
  return () => release.edit(spec);
};

/** Goes back from a deployed version to the one before it, with `belay rollback`. */
const requestedRollback: Scenario = async (context) => {
  const release = await deployed(context, await specOf(context, '1.0.0', 'first', 'pre-rollback'), context.foreign);
  await release.edit(await specOf(context, '2.0.0', 'second', 'pre-rollback'));
  await release.deployed(2);
  return () => belay(context, 'rollback');
};

/** Lets an upgrade that `approval: Manual` holds go ahead, with `belay approve`. */
const approvedUpgrade: Scenario = async (context) => {
  const first = { ...(await specOf(context, '1.0.0', 'first', 'pre-upgrade')), approval: 'Manual' };
  const release = await deployed(context, first, context.foreign);
  await release.edit(await specOf(context, '2.0.0', 'second', 'pre-upgrade'));
  await release.reaches('AwaitingApproval');
  return () => belay(context, 'approve');
};

async function belay({ world, namespace }: ScenarioContext, verb: string): Promise<void> {
  const { exitCode, stderr } = await world.belay(verb, 'web', '-n', namespace);
  if (exitCode !== 0) throw new Error(`belay ${verb} failed: ${String(stderr)}`);
}

/** Hands a release with the ConfigMap `first` over to a successor whose values ask for this one. */
function handOverTo(extra: string): Scenario {
  return async (context) => {
    const owner = await deployed(context, await specOf(context, '1.0.0', 'first'));
    const successor = await create(context, 'successor', await specOf(context, '1.0.0', extra), context.foreign);
    await successor.reaches('OwnershipConflict');
    return () => owner.delete();
  };
}

/** Deletes a Release whose chart and values are unavailable. */
const deletion: Scenario = async (context) => {
  const release = await deployed(context, await specOf(context, '1.0.0', 'first', 'pre-delete'));
  await release.edit({ chart: { version: '9.9.9' }, valuesFrom: [{ kind: 'Secret', name: 'missing' }] });
  await release.reaches('InvalidValues');
  return () => release.delete();
};

/** Kills a person's upgrade in its last hook, after it has changed the objects. */
const repair: Scenario = async (context) => {
  const { world, namespace } = context;
  await deployed(context, await specOf(context, '1.0.0', 'first', 'post-upgrade'), context.foreign);
  const chart = world.chartFile(await chartWith(['post-upgrade']));
  return async () => {
    const hold = world.workloads.hold({ namespace, hook: 'post-upgrade' });
    const args = ['upgrade', 'web', chart, '-n', namespace, '--values=-', '--disable-openapi-validation'];
    const run = world.run('helm4', args, { input: JSON.stringify(withConfigMaps('extra').values) });
    await Promise.race([hold.arrived, run]);
    run.kill('SIGKILL');
    await run.catch(() => undefined);
    hold.release();
  };
};

/** Plays a scenario with its Helm release in the remote cluster, in a namespace of the same name. */
function remotely(scenario: Scenario): Scenario {
  return async (context) => {
    const { world, observer, remote, namespace } = context;
    if (!remote) throw new Error('The remote cluster has not been started.');
    observer.remoteRuns.add(namespace);
    await createNamespace(remote.cluster.client, namespace);
    const kubeConfig = await kubeConfigIn(world, namespace, 'edge', readFileSync(remote.proxy.kubeconfig, 'utf8'));
    return scenario({ ...context, everySpec: { kubeConfig } });
  };
}

/** Leaves Flux's revision `uninstalling`, which the plunger repairs by amending it. */
const fluxAmend: Scenario = async ({ world, flux, namespace, foreign }) => {
  const release = await flux.create({ namespace, name: 'web', ...foreign }, { spec: withConfigMaps('first') });
  await release.deployed(1);
  return () => markUninstalling(world, release);
};

/** Corrupts Flux's revision. The plunger suspends the HelmRelease, and deletes the revision and its own objects. */
const fluxDelete: Scenario = async ({ world, flux, namespace, foreign }) => {
  const { client } = world;
  const setMode = async (mode: string): Promise<unknown> => {
    const live = await client.get(Namespaces, { name: namespace });
    const annotations = { [MODE_ANNOTATION]: mode };
    return live && client.patch(Namespaces, live, (each) => withMetadata(each, { annotations }));
  };
  await setMode('off');
  const release = await flux.create({ namespace, name: 'web', ...foreign });
  await release.deployed(1);
  await release.edit(withConfigMaps('first'));
  await release.deployed(2);
  const secret = await client.get(Secrets, storageKey({ release: release.storage, number: 2 }));
  if (secret) await client.patch(Secrets, secret, (live) => ({ ...live, data: { release: btoa('damaged') } }));
  await release.edit(withConfigMaps('second'));
  await release.fails(/already exists/);
  return () => setMode('enforce');
};

export const SCENARIOS: Record<ScenarioName, Scenario> = {
  install,
  upgrade,
  retry,
  rollback,
  'requested-rollback': requestedRollback,
  'approved-upgrade': approvedUpgrade,
  'hand-over': handOverTo('second'),
  rename: handOverTo('first'),
  delete: deletion,
  repair,
  'remote-upgrade': remotely(upgrade),
  'remote-delete': remotely(deletion),
  'flux-amend': fluxAmend,
  'flux-delete': fluxDelete,
  'set-change': setChange,
  'set-delete': setDeletion,
  notification,
};
