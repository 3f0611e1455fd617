import { storageKey } from '@belay/helm';
import { Secrets } from '@belay/k8s';
import { eventually, startRemediation, testChart, type Flux, type TestHelmRelease, type World } from '../../harness';
import { killUninstall, NO_DEPLOYED, withConfigMaps } from '../scenes';

export const DELETE_HOOKS = ['pre-delete', 'post-delete'];

export interface Setting {
  world: World;
  flux: Flux;
  namespace: string;
}

/** A HelmRelease on its way to being stuck. helm-controller is killed and started again once all have got this far. */
export interface Begun {
  release: TestHelmRelease;
  /** While helm-controller is down. */
  whileDown?: () => void;
  /** Once it is back. Returns when Flux has reported the trouble. */
  getStuck?: () => Promise<unknown>;
  /** Takes away the cause that lies outside Helm's storage, such as a hook that fails. */
  relent?: () => void;
}

export interface Way {
  name: string;
  /** Flux gets out of it alone, so there is no repair. With `down`, it is stuck only until helm-controller is back. */
  fluxRecovers?: 'down' | 'later';
  /** No revision that can be read has the delete hooks. */
  losesHooks?: true;
  begin(setting: Setting): Promise<Begun>;
}

async function create({ flux, namespace }: Setting, spec: object = {}, hooks: string[] = []): Promise<TestHelmRelease> {
  const chart = await testChart({ hooks: [...DELETE_HOOKS, ...hooks] });
  return flux.create({ namespace, name: 'web' }, { chart, spec, template: true });
}

async function deployed(setting: Setting, spec?: object): Promise<TestHelmRelease> {
  const release = await create(setting, spec);
  await release.deployed(1);
  return release;
}

async function damage({ world }: Setting, release: TestHelmRelease, number: number): Promise<void> {
  const secret = await world.client.get(Secrets, storageKey({ release: release.storage, number }));
  if (!secret) throw new Error(`${release.name} has no revision ${number}`);
  await world.client.patch(Secrets, secret, (live) => ({ ...live, data: { release: btoa('damaged') } }));
  await release.edit(withConfigMaps('next'));
  await release.fails(number === 1 ? /no revision for release/ : /already exists/);
}

async function serveWidgets({ world, namespace }: Setting, v1: boolean): Promise<void> {
  const group = `${namespace}.example.com`;
  const schema = { openAPIV3Schema: { type: 'object' } };
  const versions = [
    { name: 'v1', served: v1, storage: false, schema },
    { name: 'v2', served: true, storage: true, schema },
  ];
  await world.apply({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `widgets.${group}` },
    spec: { group, scope: 'Namespaced', names: { kind: 'Widget', plural: 'widgets' }, versions },
  });
  await eventually(async () => Boolean(await world.client.discover(`${group}/v1`, 'Widget', { live: true })) === v1);
}

export const WAYS: readonly Way[] = [
  {
    name: 'Flux is killed in the uninstall that remediates a first install',
    async begin({ world, flux, namespace }) {
      const options = { hooks: DELETE_HOOKS, template: true };
      const { release, abandon } = await startRemediation(world, flux, { namespace, name: 'web' }, options);
      return { release, whileDown: abandon, getStuck: () => release.fails(NO_DEPLOYED) };
    },
  },
  {
    name: 'The pre-delete hook of that uninstall fails, and works later',
    async begin(setting) {
      const { world, namespace } = setting;
      const failing = world.workloads.fail({ namespace, hook: ['post-install', 'pre-delete'] });
      const install = { disableWait: true, remediation: { retries: 3 } };
      const release = await create(setting, { install }, ['post-install']);
      await release.until('past its install', ({ status }) => status.history !== undefined);
      await release.fails(/unable to determine state/);
      return { release, relent: () => failing.release() };
    },
  },
  {
    name: "A person's `helm uninstall` is killed",
    async begin(setting) {
      const release = await deployed(setting);
      const getStuck = async (): Promise<void> => {
        await killUninstall(setting.world, release);
        await release.reconcile();
        await release.fails(NO_DEPLOYED);
      };
      return { release, getStuck };
    },
  },
  {
    name: 'The newest of two revisions cannot be decoded',
    async begin(setting) {
      const release = await deployed(setting);
      await release.edit(withConfigMaps('extra'));
      await release.deployed(2);
      return { release, getStuck: () => damage(setting, release, 2) };
    },
  },
  {
    name: 'The only revision cannot be decoded',
    losesHooks: true,
    async begin(setting) {
      const release = await deployed(setting);
      return { release, getStuck: () => damage(setting, release, 1) };
    },
  },
  {
    name: 'The manifest names an API version that is gone',
    async begin(setting) {
      const widget = (version: string): object => {
        const apiVersion = `${setting.namespace}.example.com/${version}`;
        return { values: { objects: [{ apiVersion, kind: 'Widget', metadata: { name: 'w' } }] } };
      };
      await serveWidgets(setting, true);
      const release = await deployed(setting, widget('v1'));
      const getStuck = async (): Promise<void> => {
        await serveWidgets(setting, false);
        await release.edit(widget('v2'));
        await release.fails(/current release manifest/);
      };
      return { release, getStuck };
    },
  },
  {
    name: 'Flux is killed in a first install',
    fluxRecovers: 'down',
    async begin(setting) {
      const hook = setting.world.workloads.hold({ namespace: setting.namespace, hook: 'post-install' });
      const release = await create(setting, {}, ['post-install']);
      await hook.arrived;
      return { release, whileDown: () => hook.release() };
    },
  },
  {
    name: '`releaseName` changes while the pre-delete hook fails, which works later',
    fluxRecovers: 'later',
    async begin(setting) {
      const release = await deployed(setting);
      const failing = setting.world.workloads.fail({ namespace: setting.namespace, hook: 'pre-delete' });
      const getStuck = async (): Promise<void> => {
        await release.edit({ releaseName: 'renamed' });
        await release.fails(/uninstall failed/);
      };
      return { release, getStuck, relent: () => failing.release() };
    },
  },
];
