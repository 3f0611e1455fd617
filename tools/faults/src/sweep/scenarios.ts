import { MODE_ANNOTATION } from '@belay/flux';
import { storageKey } from '@belay/helm';
import { Namespaces, Secrets, withMetadata } from '@belay/k8s';
import type { Foreign } from '../foreign';
import {
  markUninstalling,
  testChart,
  TestRelease,
  withConfigMaps,
  type Flux,
  type PackagedChart,
  type World,
} from '../harness';
import { withData } from '../objects';
import type { ScenarioName } from './fault';

/** What one run of a scenario has to work with. */
export interface Site {
  world: World;
  flux: Flux;
  /** Its own, where the `default` ServiceAccount is admin. */
  namespace: string;
  foreign: Foreign;
}

/** Sets the scene with no fault, and returns the act that faults are aimed at the consequences of. */
export type Scenario = (site: Site) => Promise<() => Promise<unknown>>;

async function specOf({ world }: Site, version: string, extra: string, hook?: string): Promise<object> {
  return { chart: await world.publish(await chartWith(hook, version)), ...withConfigMaps(extra) };
}

/** Named after its hook, since all runs share one repository. */
function chartWith(hook: string | undefined, version = '1.0.0'): Promise<PackagedChart> {
  return testChart({ name: hook ?? 'app', version, hooks: hook ? [hook] : [] });
}

function create({ world, namespace }: Site, name: string, spec: object, metadata = {}): Promise<TestRelease> {
  return TestRelease.create(world, { namespace, name, ...metadata }, { releaseName: 'web', ...spec });
}

async function deployed(site: Site, spec: object, metadata = {}): Promise<TestRelease> {
  const release = await create(site, 'web', spec, metadata);
  await release.deployed();
  return release;
}

const install: Scenario = async (site) => {
  const spec = await specOf(site, '1.0.0', 'first', 'post-install');
  return () => create(site, 'web', spec, site.foreign);
};

/** To a new version, with a ConfigMap and a claim more, one of each less, and a claim that stays. */
const upgrade: Scenario = async (site) => {
  const first = { ...(await specOf(site, '1.0.0', 'first', 'pre-upgrade')), ...withData('first', 'both') };
  const release = await deployed(site, first, site.foreign);
  const spec = { ...(await specOf(site, '2.0.0', 'second', 'pre-upgrade')), ...withData('second', 'both') };
  return () => release.edit(spec);
};

/** To an heir with other values. */
const handOver: Scenario = async (site) => {
  const owner = await deployed(site, await specOf(site, '1.0.0', 'first'));
  const successor = await create(site, 'heir', await specOf(site, '1.0.0', 'second'), site.foreign);
  await successor.reaches('OwnershipConflict');
  return () => owner.delete();
};

/** Of a Release whose chart and values can no longer be had. */
const deletion: Scenario = async (site) => {
  const release = await deployed(site, await specOf(site, '1.0.0', 'first', 'pre-delete'));
  await release.edit({ chart: { version: '9.9.9' }, valuesFrom: [{ kind: 'Secret', name: 'missing' }] });
  await release.reaches('InvalidValues');
  return () => release.delete();
};

/** Of a person's upgrade that is killed in its last hook, when it has changed the objects. */
const repair: Scenario = async (site) => {
  const { world, namespace } = site;
  await deployed(site, await specOf(site, '1.0.0', 'first', 'post-upgrade'), site.foreign);
  const chart = world.chartFile(await chartWith('post-upgrade'));
  return async () => {
    const hold = world.workloads.hold({ namespace, hook: 'post-upgrade' });
    const args = ['upgrade', 'web', chart, '-n', namespace, '--values=-', '--disable-openapi-validation'];
    const run = world.run('helm4', args, { input: JSON.stringify(withConfigMaps('stray').values) });
    await Promise.race([hold.arrived, run]);
    run.kill('SIGKILL');
    await run.catch(() => undefined);
    hold.release();
  };
};

/** Of a revision that a broken-off uninstall has left, which is amended. */
const fluxAmend: Scenario = async ({ world, flux, namespace, foreign }) => {
  const release = await flux.create({ namespace, name: 'web', ...foreign }, { spec: withConfigMaps('first') });
  await release.deployed(1);
  return () => markUninstalling(world, release);
};

/** Of a revision that cannot be decoded, which is deleted under a suspension, with what only it had made. */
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
  'hand-over': handOver,
  delete: deletion,
  repair,
  'flux-amend': fluxAmend,
  'flux-delete': fluxDelete,
};
