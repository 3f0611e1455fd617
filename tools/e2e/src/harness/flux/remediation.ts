import type { Key } from '@belay/k8s';
import { testChart } from '../charts';
import type { World } from '../world';
import type { Flux, HelmReleaseOptions } from './flux';
import type { TestHelmRelease } from './helm-release';

export interface RemediationOptions extends Omit<HelmReleaseOptions, 'chart' | 'cluster'> {
  /** Hooks of the chart besides `post-install`. */
  hooks?: string[];
}

export interface Remediation {
  release: TestHelmRelease;
  proceed: () => void;
  /** For when helm-controller has been killed: the deletions that it had asked for never happen. */
  abandon: () => void;
}

type Metadata = Required<Key> & Record<string, unknown>;

/**
 * Makes a HelmRelease whose first install fails in its post-install hook, which works from then on. Returns once Flux's
 * uninstall remediation is about to delete the workload, where it waits until `proceed` or `abandon` is called.
 */
export async function startRemediation(
  { workloads }: World,
  flux: Flux,
  metadata: Metadata,
  { hooks = [], spec, ...options }: RemediationOptions = {},
): Promise<Remediation> {
  const chart = await testChart({ hooks: ['post-install', ...hooks] });
  const install = { disableWait: true, remediation: { retries: 3 } };
  const release = await flux.create(metadata, { ...options, chart, spec: { install, ...spec, suspend: true } });
  const { namespace, name } = release.target;
  const hook = workloads.hold({ namespace, name: `${name}-post-install` });
  // Helm deletes the objects of one kind in parallel.
  const match = { verb: 'delete', resource: 'configmaps', namespace, name: new RegExp(`^${name}(-|$)`) } as const;
  const hold = flux.proxy.hold(match, { times: Infinity });
  await release.resume();
  await hook.arrived;
  hook.fail();
  await hold.arrived;
  const abandon = (): void => {
    flux.proxy.drop({ where: (request) => hold.caught.includes(request) }, { times: Infinity });
    hold.release();
  };
  return { release, proceed: () => hold.release(), abandon };
}

/**
 * Calls `startRemediation`, then kills and restarts helm-controller, which interrupts its work on every other
 * HelmRelease too. Returns once Flux says `has no deployed releases`: revision 1 is `uninstalling`, the workload
 * exists, and `status.history` is empty.
 */
export async function interruptRemediation(
  world: World,
  flux: Flux,
  metadata: Metadata,
  options?: RemediationOptions,
): Promise<TestHelmRelease> {
  const { release, abandon } = await startRemediation(world, flux, metadata, options);
  await flux.stop();
  abandon();
  await flux.start();
  await release.fails(/has no deployed releases/);
  return release;
}
