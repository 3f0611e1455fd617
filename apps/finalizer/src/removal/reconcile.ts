import { UNINSTALL_FINALIZER } from '@belay/api';
import { done, type Result } from '@belay/controller';
import { hasFinalizer, type Log } from '@belay/k8s';
import pLimit from 'p-limit';
import { isBelayNamespaceTerminating, type Finalizer } from '../context';
import { clearIntent, removeUninstallFinalizer } from '../writes';

const PARALLEL_WRITES = 32;

/**
 * Five seconds after Belay's namespace is deleted, Kubernetes takes away this Pod and its token, and then waits for the
 * finalizers of the Releases there. So this removes them all at once, and waits for no lock, other replica or remote
 * cluster. It is a single reconcile, because one that has begun may finish after SIGTERM.
 */
export async function reconcileRemoval(finalizer: Finalizer, log: Log): Promise<Result> {
  const { app, caches } = finalizer;
  const { namespace } = app.settings;
  if (!(await isBelayNamespaceTerminating(finalizer, 'cached'))) return done;
  const records = caches.records.all().filter(({ spec }) => spec.intent && spec.owner.namespace === namespace);
  const releases = caches.releases
    .all()
    .filter((release) => release.metadata.namespace === namespace && hasFinalizer(release, UNINSTALL_FINALIZER));
  if (records.length + releases.length === 0 || !(await isBelayNamespaceTerminating(finalizer, 'live'))) return done;

  const limit = pLimit(PARALLEL_WRITES);
  // The intents go first. If Belay were installed again and found one whose owner is gone, it would uninstall.
  await limit.map(records, (record) => clearIntent(app, record));
  await limit.map(releases, (release) => removeUninstallFinalizer(app, release));
  log.warn({ releases: releases.length }, "Belay's namespace is being deleted; removed the finalizers of its Releases");
  return done;
}
