import { conditionOf, hasFailedToUninstall, hasMoved, HelmReleases, planRepair } from '@belay/flux';
import type { HelmRelease } from '@belay/flux';
import type { Problem, Revision } from '@belay/helm';
import { isTerminating, type Client } from '@belay/k8s';
import { diagnoseForFlux } from '@belay/releases';
import { setTimeout as sleep } from 'node:timers/promises';
import { ifReadable } from '../cluster';
import type { Patient } from './storage';

const READS = 10;
const READ_EVERY = 200;

/** What doctor may do to a release that a HelmRelease drives. */
export type FluxPlan =
  | { type: 'leave'; reason: string }
  | { type: 'repair'; problems: readonly Problem[] }
  /** Deleting these, in this order, makes Flux install again, with the install hooks. */
  | { type: 'install again'; revisions: readonly Revision[] };

/** The plunger's rule, but that doctor is asked to repair also what is in nobody's way yet. */
export function planUnderFlux({ examination, problems }: Patient, helmRelease: HelmRelease): FluxPlan {
  const plan = planRepair(helmRelease, diagnoseForFlux(examination));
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

/** Each time that Flux retries an error, its `Ready` is briefly `Unknown`, just as while it really uninstalls. */
export async function withAnswer(client: Client, { history }: Patient, listed: HelmRelease): Promise<HelmRelease> {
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
