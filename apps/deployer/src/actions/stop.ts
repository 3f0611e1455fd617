// When a running action must stop, and what it does if its Release was deleted.
import { abandon } from '@belay/engine';
import { formatKey, isTerminating, type Log, type ReadFrom } from '@belay/k8s';
import { recordNameOf, type Claim, type Location } from '@belay/releases';
import type { Caches, Operation } from '@belay/runtime';
import type { Deployer, Locked, Planned } from '../context';
import { mustMakeWay } from '../decide';
import type { Observed } from '../facts';
import { observe } from '../observe';

const PROBES_BEFORE_GIVING_UP = 2;

/** Stopping changes no revision: unless newer inputs replace it, the next reconcile resumes it. */
export function stopReasonFor(deployer: Deployer, planned: Planned, log: Log): Operation['stopReason'] {
  const key = formatKey(planned.claim.owner);
  const probe = clusterProbe(deployer.caches, planned.claim);
  const isInTheWay = async (from: ReadFrom): Promise<boolean> => {
    const { facts, cluster } = (await observe(deployer, from, key, log)) ?? {};
    return cluster !== undefined && planned.release !== undefined && mustMakeWay(facts as Observed, planned.release);
  };
  const makeWay = async (): Promise<string | undefined> =>
    (await isInTheWay('cached')) && (await isInTheWay('live')) ? 'its Release has changed' : undefined;
  return async () => {
    if (await isDeleted(deployer, planned.claim)) return 'its Release is being deleted';
    // The fix of a template that loops must not wait for the render's timeout.
    if (deployer.renders.has(key)) return (await probe()) ?? makeWay();
    if (!deployer.waits.has(key)) return probe();
    // A lost record is rebuilt with no journal, and without one the revision could be neither resumed nor replaced.
    const record = await deployer.caches.record('cached', recordNameOf(planned.claim));
    if (record && !record.spec.journal) await planned.restoreState?.();
    return makeWay();
  };
}

/** Gives a reason to stop once a remote cluster no longer answers. Helm would wait for it, and hold a slot meanwhile. */
function clusterProbe(caches: Caches, location: Location): () => Promise<string | undefined> {
  let misses = 0;
  return async () => {
    if (!location.access.kubeConfig) return undefined;
    const problem = await caches.probe(location);
    misses = problem?.cause.type === 'ClusterUnreachable' ? misses + 1 : 0;
    return misses >= PROBES_BEFORE_GIVING_UP ? 'its cluster stopped answering' : undefined;
  };
}

/** The release may be orphaned next, and a pending revision would then block everybody's helm for good. */
export async function abandonIfDeleted({ deployer, facts, held, engine }: Locked): Promise<void> {
  const { stopping } = deployer.app;
  if (stopping.aborted || !(await isDeleted(deployer, facts.claim))) return;
  await abandon({ ...engine, signal: stopping, assertLocked: held.assertHeld }, 'Stopped, as its Release was deleted');
}

async function isDeleted({ caches }: Deployer, { owner }: Claim): Promise<boolean> {
  const live = await caches.release('live', owner);
  return live?.metadata.uid !== owner.uid || isTerminating(live);
}
