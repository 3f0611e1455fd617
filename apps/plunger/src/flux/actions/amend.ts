import { withRepairProgress, requestReconcile } from '@belay/flux';
import { repair, type Problem } from '@belay/helm';
import { ApiError, isTerminating, messageOf, type Key } from '@belay/k8s';
import type { Context } from '../context';
import { mark } from './marks';
import { noteOn, type Scene } from './scene';

/** The server's ways of saying that this write will never do, as for an immutable Secret. */
const REFUSALS = [400, 413, 422];

export async function amend(context: Context, scene: Scene, problems: readonly Problem[]): Promise<void> {
  const { app, repairs, memory, log } = context;
  const { facts, claim, cluster, id } = scene;
  const backups: Key[] = [];
  try {
    await repair(cluster.client, problems, {
      backups: repairs.vault(cluster.id),
      onRepaired: (repaired) => {
        const event = repairs.account(claim.owner, id, repaired);
        const isSuspect = repaired.problems.some(({ type }) => type === 'deployed twice');
        const { name, namespace } = claim.owner;
        const advice = ` To apply the newer one again, run: flux reconcile helmrelease ${name} -n ${namespace} --force`;
        app.events.publish({ ...event, message: event.message + (isSuspect ? advice : '') }, log);
        backups.push(repaired.backup);
      },
    });
    memory.succeeded();
    // This only cuts Flux's back-off short: it retries the uninstall of a terminating HelmRelease by itself.
    if (isTerminating(facts.release))
      await mark(context, facts.release, (live) => requestReconcile(live, app.clock.now()));
  } catch (error) {
    const unfinished = problems.find(({ type }) => type === 'unfinished');
    // A refusal of some other revision's amendment says nothing of this one's.
    const isNext = new Set(problems.map(({ revision }) => revision.uid)).size === backups.length + 1;
    if (!unfinished || !isNext || !(error instanceof ApiError && REFUSALS.includes(error.status))) throw error;
    log.warn({ error: messageOf(error) }, 'the revision cannot be amended');
    await mark(context, facts.release, (live) =>
      withRepairProgress(live, noteOn(scene, 'refused', unfinished.revision)),
    );
  }
  await repairs.prune(backups);
}
