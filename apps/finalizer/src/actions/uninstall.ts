import { UNINSTALL_FINALIZER } from '@belay/api';
import { hasFinalizer } from '@belay/k8s';
import { clusterProbe } from '@belay/runtime';
import type { Context } from '../context';
import { deadlineOf, decideDeletion, type DeletionFacts } from '../deletion';
import { departureOf } from '../departure';
import { isLosingNamespace, type Observation } from '../observe';
import { attempt } from './attempt';

/** Starts one attempt in the background. `reobserve` reads everything again under the lock. */
export function uninstall(
  context: Context,
  { facts }: Observation,
  reobserve: () => Promise<Observation | undefined>,
): void {
  const { helm, operations, log, nudge } = context;
  if (!facts.record) return;
  // The wait for a helm slot can be long, so the attempt is held to the terms that it really starts on.
  let startedOn = facts;
  const isClusterLost = clusterProbe(context.caches, facts.departure.location);

  operations.start({
    record: facts.record,
    lock: { operation: 'uninstall' },
    log,
    gate: (signal, work) => helm.slot(signal, work),
    stopReason: async () => (await whatChanged(context, startedOn)) ?? isClusterLost(),
    work: async (held) => {
      const { facts: fresh, cluster } = (await reobserve()) ?? {};
      if (!fresh || !cluster) return undefined;
      startedOn = fresh;
      const plan = decideDeletion(fresh);
      return plan.action === 'uninstall' ? attempt({ context, facts: fresh, cluster, held, plan }) : undefined;
    },
    onEnd: nudge,
  });
}

/** What has happened since `facts` that makes a running attempt the wrong thing to go on with. */
async function whatChanged({ app, caches }: Context, facts: DeletionFacts): Promise<string | undefined> {
  let { departure } = facts;
  if (!departure.hasVanished) {
    const live = await caches.release('live', departure.owner);
    const isHeld = live?.metadata.uid === departure.owner.uid && hasFinalizer(live, UNINSTALL_FINALIZER);
    if (!isHeld) return 'its finalizer was removed';
    departure = departureOf(live, caches.claimOf(live));
  }
  if (departure.edition !== facts.departure.edition) return 'its Release was edited';
  // An attempt that starts after the deadline still gets its turn: it may be the first.
  const startedInTime = facts.now < deadlineOf(facts);
  if (startedInTime && app.clock.now() >= deadlineOf({ ...facts, departure })) return 'its time was up';
  if (!facts.isNamespaceGoing && (await isLosingNamespace(app, departure))) return 'its namespace is being deleted';
  return undefined;
}
