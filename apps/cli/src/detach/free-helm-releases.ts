import { setTimeout as sleep } from 'node:timers/promises';
import {
  detachPlunger,
  HelmReleases,
  inventoryOf,
  isObserved,
  liftSuspension,
  locationOf,
  REPAIR_FINALIZER,
  suspensionOf,
  type HelmRelease,
} from '@belay/flux';
import { formatKey, hasFinalizer, isTerminating, type Client } from '@belay/k8s';
import { BELAY } from '../invocation';
import { counted } from '../terminal/text';
import { changeEach, type DetachStep } from './step';

const UNINSTALL_TIMEOUT = 60_000;
const POLL = 250;

/** Lifts the plunger's own suspensions, and removes its markers and its finalizer. An operator's suspension stays. */
export const freeHelmReleases: DetachStep = {
  doing: "Lifting Belay's suspensions of HelmReleases",
  async run({ client }) {
    const releases = (await client.listIfServed(HelmReleases)) ?? [];
    const left: string[] = [];
    const freed = await changeEach(releases, (release) => free(client, release, left));
    return freed > 0
      ? [`Removed Belay's suspension, markers and finalizer from ${counted(freed, 'HelmRelease')}.`, ...left.sort()]
      : [];
  },
};

/**
 * Adds a sentence to `left` if the HelmRelease goes with no uninstall, which only the plunger could have brought about.
 */
async function free(client: Client, first: HelmRelease, left: string[]): Promise<boolean> {
  const deadline = performance.now() + UNINSTALL_TIMEOUT;
  for (let release = first; ;) {
    let seen = release;
    const written = await client.patch(HelmReleases, release, (live) => {
      seen = live;
      if (!awaitsFlux(live)) return detachPlunger(live, Date.now());
      return suspensionOf(live) === 'ours' ? liftSuspension(live, Date.now()) : undefined;
    });
    if (!awaitsFlux(seen) && isLeftInstalled(seen)) left.push(describeLeft(seen));
    if (written.outcome === 'gone') return true;
    if (!awaitsFlux(written.object)) return written.outcome === 'written';
    if (performance.now() > deadline) {
      throw new Error(
        `it is being deleted, and Flux has yet to uninstall it; to leave its workload running, remove its finalizer ${REPAIR_FINALIZER}`,
      );
    }
    await sleep(POLL);
    const fresh = await client.get(HelmReleases, first.metadata);
    if (fresh?.metadata.uid !== first.metadata.uid) return true;
    release = fresh;
  }
}

/**
 * Flux may drop its finalizer from a HelmRelease deleted under our suspension, so ours must stay until Flux uninstalls.
 */
function awaitsFlux(release: HelmRelease): boolean {
  if (!isTerminating(release) || !hasFinalizer(release, REPAIR_FINALIZER)) return false;
  const suspension = suspensionOf(release);
  return suspension === 'ours' || (suspension === 'none' && !isObserved(release));
}

/** Flux drops its inventory when it has uninstalled. */
function isLeftInstalled(release: HelmRelease): boolean {
  return isTerminating(release) && hasFinalizer(release, REPAIR_FINALIZER) && inventoryOf(release).length > 0;
}

function describeLeft(release: HelmRelease): string {
  const { name, storageNamespace } = locationOf(release);
  return (
    `HelmRelease ${formatKey(release.metadata)} was deleted, and Flux has not uninstalled it. ` +
    `To see what is left, run: ${BELAY} doctor ${name} -n ${storageNamespace}`
  );
}
