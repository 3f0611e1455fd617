import { Releases, UNINSTALL_FINALIZER } from '@belay/api';
import { done, type App, type ReconcileContext, type Result } from '@belay/controller';
import { hasFinalizer, isTerminating, metadataOnly, Namespaces, removeFinalizer } from '@belay/k8s';
import type { Caches } from '@belay/runtime';
import pLimit from 'p-limit';
import { clearIntent } from './actions/finalizer';
import { isNamespaceGoing } from './leftovers';

const KEY = 'evacuation';
const PARALLEL_WRITES = 32;

/** Belay's own namespace, as the cache has it. */
export interface Home {
  isGoing: () => boolean;
  onGoing: (listener: () => void) => void;
}

export function watchHome(app: App): Home {
  const cache = app.watch(metadataOnly(Namespaces), { fieldSelector: `metadata.name=${app.settings.namespace}` });
  const isGoing = (): boolean => cache.all().some(isTerminating);
  return { isGoing, onGoing: (listener) => void cache.onChange(() => isGoing() && listener()) };
}

/**
 * Five seconds after Belay's namespace is deleted, Kubernetes takes away this Pod and its token, and then waits for the
 * finalizers of the Releases there. So every replica lets go of them all at once, and waits for nothing that could be
 * slow: no lock, no other replica, no remote cluster. One pass does it all, since a pass that has begun outlives SIGTERM.
 */
export function evacuateHome(app: App, caches: Caches, home: Home): void {
  const { namespace } = app.settings;

  async function reconcile(_key: string, { log }: ReconcileContext): Promise<Result> {
    if (!home.isGoing()) return done;
    const records = caches.records.all().filter(({ spec }) => spec.intent && spec.owner.namespace === namespace);
    const releases = caches.releases
      .all()
      .filter((release) => release.metadata.namespace === namespace && hasFinalizer(release, UNINSTALL_FINALIZER));
    if (records.length + releases.length === 0 || !(await isNamespaceGoing(app, namespace))) return done;

    const limit = pLimit(PARALLEL_WRITES);
    // Intents first: a Belay that is installed again would find one valid, and its owner vanished.
    await limit.map(records, (record) => clearIntent({ app }, record));
    await limit.map(releases, (release) =>
      app.client.patch(Releases, release, (live) => removeFinalizer(live, UNINSTALL_FINALIZER)),
    );
    log.warn({ releases: releases.length }, "Belay's namespace is being deleted; let go of the Releases in it");
    return done;
  }

  const queue = app.queue({ name: KEY, keys: () => [KEY], reconcile, sharded: false });
  const wake = (): void => void (home.isGoing() && queue.add(KEY));
  home.onGoing(wake);
  caches.releases.onChange(wake);
  caches.records.onChange(wake);
}
