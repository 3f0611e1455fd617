import { storageKey } from '@belay/helm';
import { Secrets } from '@belay/k8s';
import { startRemediation, testChart, type Flux, type TestHelmRelease, type World } from '../../harness';
import { serveKind } from '../../k8s/widgets';
import { killUninstall, NO_DEPLOYED, withConfigMaps } from '../stuck';

const DELETE_HOOKS = ['pre-delete', 'post-delete'];

export interface CaseContext {
  world: World;
  flux: Flux;
  namespace: string;
}

/** A HelmRelease on its way to being stuck. helm-controller is killed and started again once all have got this far. */
export interface PreparedCase {
  release: TestHelmRelease;
  /** Runs while helm-controller is down. */
  whileDown?: () => void;
  /** Runs once helm-controller is back, and returns when Flux has reported the trouble. */
  getStuck?: () => Promise<unknown>;
  /** Takes away the cause that lies outside Helm's storage, such as a hook that fails. */
  removeCause?: () => void;
}

export interface StuckCause {
  name: string;
  /** Flux gets out of it alone, so there is no repair. With `down`, it is stuck only until helm-controller is back. */
  fluxRecovers?: 'down' | 'later';
  /** No revision that can be read has the delete hooks. */
  losesHooks?: true;
  begin(context: CaseContext): Promise<PreparedCase>;
}

async function create(
  { flux, namespace }: CaseContext,
  spec: object = {},
  hooks: string[] = [],
): Promise<TestHelmRelease> {
  const chart = await testChart({ hooks: [...DELETE_HOOKS, ...hooks] });
  return flux.create({ namespace, name: 'web' }, { chart, spec, template: true });
}

async function deployed(context: CaseContext, spec?: object): Promise<TestHelmRelease> {
  const release = await create(context, spec);
  await release.deployed(1);
  return release;
}

async function damage({ world }: CaseContext, release: TestHelmRelease, number: number): Promise<void> {
  const secret = await world.client.get(Secrets, storageKey({ release: release.storage, number }));
  if (!secret) throw new Error(`${release.name} has no revision ${number}`);
  await world.client.patch(Secrets, secret, (live) => ({ ...live, data: { release: btoa('damaged') } }));
  await release.edit(withConfigMaps('next'));
  await release.fails(number === 1 ? /no revision for release/ : /already exists/);
}

export const CAUSES: readonly StuckCause[] = [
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
    async begin(context) {
      const { world, namespace } = context;
      const failing = world.workloads.fail({ namespace, hook: ['post-install', 'pre-delete'] });
      const install = { disableWait: true, remediation: { retries: 3 } };
      const release = await create(context, { install }, ['post-install']);
      await release.until('past its install', ({ status }) => status.history !== undefined);
      await release.fails(/unable to determine state/);
      return { release, removeCause: () => failing.release() };
    },
  },
  {
    name: "A person's `helm uninstall` is killed",
    async begin(context) {
      const release = await deployed(context);
      const getStuck = async (): Promise<void> => {
        await killUninstall(context.world, release);
        await release.reconcile();
        await release.fails(NO_DEPLOYED);
      };
      return { release, getStuck };
    },
  },
  {
    name: 'The newest of two revisions cannot be decoded',
    async begin(context) {
      const release = await deployed(context);
      await release.edit(withConfigMaps('extra'));
      await release.deployed(2);
      return { release, getStuck: () => damage(context, release, 2) };
    },
  },
  {
    name: 'The only revision cannot be decoded',
    losesHooks: true,
    async begin(context) {
      const release = await deployed(context);
      return { release, getStuck: () => damage(context, release, 1) };
    },
  },
  {
    name: 'The manifest names an API version that is gone',
    async begin(context) {
      const group = `${context.namespace}.example.com`;
      const widget = (version: string): object => {
        const apiVersion = `${group}/${version}`;
        return { values: { objects: [{ apiVersion, kind: 'Widget', metadata: { name: 'w' } }] } };
      };
      await serveKind(context.world, group, 'Widget', ['v1', 'v2']);
      const release = await deployed(context, widget('v1'));
      const getStuck = async (): Promise<void> => {
        await serveKind(context.world, group, 'Widget', ['v2']);
        await release.edit(widget('v2'));
        await release.fails(/current release manifest/);
      };
      return { release, getStuck };
    },
  },
  {
    name: 'Flux is killed in a first install',
    fluxRecovers: 'down',
    async begin(context) {
      const hook = context.world.workloads.hold({ namespace: context.namespace, hook: 'post-install' });
      const release = await create(context, {}, ['post-install']);
      await hook.arrived;
      return { release, whileDown: () => hook.release() };
    },
  },
  {
    name: '`releaseName` changes while the pre-delete hook fails, which works later',
    fluxRecovers: 'later',
    async begin(context) {
      const release = await deployed(context);
      const failing = context.world.workloads.fail({ namespace: context.namespace, hook: 'pre-delete' });
      const getStuck = async (): Promise<void> => {
        await release.edit({ releaseName: 'renamed' });
        await release.fails(/uninstall failed/);
      };
      return { release, getStuck, removeCause: () => failing.release() };
    },
  },
];
