import { Approvals, type Release } from '@belay/api';
import type { App } from '@belay/controller';
import { HealthWatches } from '@belay/engine';
import { InputResolver } from '@belay/inputs';
import { formatKey, isTerminating, parseKey, Workers } from '@belay/k8s';
import { readyCondition, recordNameOf } from '@belay/releases';
import { Caches, Operations } from '@belay/runtime';
import type { Deployer } from './context';
import { allDependenciesOf, dependentsOf, FirstSeen, isAwaitingDependencies } from './dependencies';
import { Drifts } from './drifts';
import { HealthObserver } from './health/observe';
import { openHelm } from './helm';
import { HelmSlots } from './helm-slots';
import { InputWatches } from './input-watches';
import { ObjectDependencies } from './object-dependencies';
import { checkCache, reconcile } from './reconcile';
import { RunningHooks } from './running-hooks';
import { tasks } from './tasks';

/** docs/reference/limits.md lists these for users. */
const WORKER_LIMITS = { heapMiB: 256, timeout: 60_000 };

export async function startDeployer(app: App): Promise<void> {
  const helmSlots = new HelmSlots(app.settings);
  const workers = new Workers({
    // This path is the same from the bundle of all apps.
    url: new URL('../deployer/worker.mjs', import.meta.url),
    tasks,
    clock: app.clock,
    ...WORKER_LIMITS,
  });
  const helm = await openHelm(app, helmSlots);
  const caches = new Caches(app);
  const inputWatches = new InputWatches(app, caches.releases);
  const queue = app.queue({
    name: 'releases',
    keys: () => caches.releaseKeys(),
    logFields: (key) => caches.logFieldsOfRelease(key),
    // A dead cluster or a dead chart source holds only its own workers.
    lane: (key) => {
      const release = caches.releases.cached(parseKey(key));
      return release ? `${caches.laneOfRelease(key)} ${inputWatches.repositoryOf(release) ?? ''}` : '';
    },
    checkCache: (key, { log }) => checkCache(deployer, key, log),
    reconcile: (key, { log }) => reconcile(deployer, key, log),
  });
  const healthWatches = new HealthWatches({
    clock: app.clock,
    signal: app.stopping,
    outageAfter: app.settings.recheck,
  });
  const deployer: Deployer = {
    app,
    caches,
    approvals: app.watch(Approvals, { optional: true }),
    queue,
    helm,
    helmSlots,
    workers,
    operations: new Operations(app, caches.records),
    inputs: new InputResolver(app, (namespace) => workers.for(namespace, app.stopping), {
      onProgress(key) {
        queue.addLive(key);
        // A dependent may be waiting to learn whether this Release has a new chart.
        for (const { metadata } of dependentsOf(caches, key)) queue.addLive(formatKey(metadata));
      },
    }),
    inputWatches,
    inputChanges: new FirstSeen(app.clock),
    dependentWaits: new FirstSeen(app.clock),
    objectDependencies: new ObjectDependencies({ app, caches }, healthWatches, queue.add),
    health: new HealthObserver({ app, caches }, healthWatches, queue.add),
    drifts: new Drifts(app.clock),
    hooks: new RunningHooks(app.stopping),
    renders: new Set(),
    waits: new Map(),
    debouncedUntil: new Map(),
    permissionsCheckedAt: new Map(),
  };

  caches.onReleaseChange(queue.add);
  inputWatches.onChange(queue.add);
  deployer.approvals.onChange(({ object }) => queue.add(formatKey(object.metadata)));
  caches.releases.onChange(({ type, object }) => {
    if (type === 'deleted' || isTerminating(object)) forget(deployer, object);
    for (const { metadata } of dependentsOf(caches, formatKey(object.metadata))) queue.add(formatKey(metadata));
    if (isAwaitingDependencies(object)) allDependenciesOf(caches, object).forEach((key) => queue.add(key));
  });
  caches.onLockExpired(({ spec }) => queue.addLive(formatKey(spec.owner)));

  app.events.subscribe(['release.deployed'], ({ object }) => {
    for (const dependent of caches.cachedDependentsOf(formatKey(object))) {
      if (readyCondition(dependent)?.status !== 'True') queue.addLive(formatKey(dependent.metadata));
    }
  });
  app.events.subscribe(['ownership.granted', 'ownership.released', 'release.repaired', 'release.orphaned'], (event) => {
    for (const key of caches.keysFor(event)) queue.addLive(key);
  });
}

/** Stops the operation of a Release that is being deleted, and drops what is remembered of it. */
function forget(deployer: Deployer, release: Release): void {
  const { caches, operations, inputs, inputChanges, dependentWaits, drifts, hooks, debouncedUntil } = deployer;
  const key = formatKey(release.metadata);
  operations.review(recordNameOf(caches.claimOf(release)));
  for (const memory of [inputs, inputChanges, dependentWaits, drifts, hooks]) memory.forget(key);
  for (const watches of [deployer.health, deployer.objectDependencies]) watches.forget(key);
  debouncedUntil.delete(key);
  deployer.permissionsCheckedAt.delete(key);
}
