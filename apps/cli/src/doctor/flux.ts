import { conditionOf, hasFailedToUninstall, hasMoved, HelmReleases, planRepair } from '@belay/flux';
import type { HelmRelease } from '@belay/flux';
import type { Problem, Revision } from '@belay/helm';
import { isTerminating, type Client } from '@belay/k8s';
import { diagnoseForFlux } from '@belay/releases';
import { setTimeout as sleep } from 'node:timers/promises';
import { ifReadable } from '../cluster';
import type { StuckRelease } from './storage';

const READS = 10;
const READ_EVERY = 200;

/** What doctor may do to a release that a HelmRelease drives. */
export type FluxPlan =
  | { type: 'leave'; reason: string }
  | { type: 'repair'; problems: readonly Problem[] }
  /** Deleting these, in this order, makes Flux install again, with the install hooks. */
  | { type: 'install again'; revisions: readonly Revision[] };

/** Follows the plunger's rule, except that doctor also repairs damage that blocks nothing yet. */
export function planUnderFlux({ decodedHistory, problems }: StuckRelease, helmRelease: HelmRelease): FluxPlan {
  const plan = planRepair(helmRelease, diagnoseForFlux(decodedHistory));
  const { suspend = false } = helmRelease.spec;
  // A suspended Flux finishes nothing, but it takes up the uninstall of a renamed release once it is resumed.
  if (plan.type === 'leave to Flux' && (!suspend || hasMoved(helmRelease)))
    return { type: 'leave', reason: plan.reason };
  if (plan.type === 'amend' && hasFailedToUninstall(helmRelease)) return { type: 'repair', problems: plan.problems };
  if (isTerminating(helmRelease) && !suspend) return { type: 'leave', reason: 'Flux is uninstalling it' };

  const isInstall = plan.type === 'delete' && problems.every(({ type }) => type !== 'undecodable');
  return isInstall
    ? { type: 'install again', revisions: [...plan.below, plan.revision] }
    : { type: 'repair', problems };
}

/** Waits briefly for `Ready` to be known. It is `Unknown` both while Flux retries an error and while it uninstalls. */
export async function withKnownReadiness(
  client: Client,
  { history }: StuckRelease,
  listed: HelmRelease,
): Promise<HelmRelease> {
  let helmRelease = listed;
  // Without a history of its own Flux uninstalls nothing, so there is no doubt to wait out.
  const mayBeUninstalling = history.at(-1)?.status === 'uninstalling' && listed.status.history?.length;
  if (!mayBeUninstalling || listed.spec.suspend) return listed;
  for (let reads = 0; reads < READS && conditionOf(helmRelease, 'Ready')?.status === 'Unknown'; reads++) {
    await sleep(READ_EVERY);
    helmRelease = (await ifReadable(client.get(HelmReleases, listed.metadata))) ?? helmRelease;
  }
  return helmRelease;
}
