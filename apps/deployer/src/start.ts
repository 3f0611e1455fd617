import type { App } from '@belay/controller';
import { formatKey, parseKey } from '@belay/k8s';
import { Caches, laneOf, openHelm, Operations, readyCondition, recordNameOf, startLoop } from '@belay/releases';
import type { Deployer } from './context';
import { allDependenciesOf, Changes, dependentsOf, isAwaitingDependencies } from './dependencies';
import { Drifts } from './drift/drifts';
import { Charts } from './inputs/charts';
import { Origins } from './inputs/origins';
import { References } from './inputs/references';
import { ReleaseValues } from './inputs/values';
import { Passes } from './passes';

export async function startDeployer(app: App): Promise<void> {
  const helm = await openHelm(app, ['install', 'upgrade', 'rollback', 'test', 'template']);
  const caches = new Caches(app);
  const origins = new Origins(app, caches.releases);
  const references = new References(app, caches.releases, origins);
  const charts = new Charts(app, references);
  const values = new ReleaseValues(app.client, references);
  const changes = new Changes(app.clock);
  const waits = new Changes(app.clock);
  const drifts = new Drifts(app.clock);
  const operations = new Operations(app, caches.records);

  const loop = startLoop(app, {
    name: 'releases',
    keys: () => caches.releaseKeys(),
    logFields: (key) => caches.logFieldsOfRelease(key),
    // A dead cluster or a dead chart source holds only its own workers.
    lane: (key) => {
      const release = caches.releases.cached(parseKey(key));
      return release ? `${laneOf(caches.claimOf(release).access)} ${origins.cachedRepository(release) ?? ''}` : '';
    },
    glance: (key, pass) => passes.glance(key, pass),
    look: (key, pass) => passes.look(key, pass),
  });
  const deployer: Deployer = { app, caches, helm, origins, charts, values, changes, waits, drifts, operations, loop };
  const passes = new Passes(deployer);

  caches.onReleaseChange(loop.wake);
  origins.onChange(loop.wake);
  references.onChange(loop.wake);
  caches.releases.onChange(({ type, object }) => {
    if (type !== 'deleted' && !object.metadata.deletionTimestamp) return;
    operations.review(recordNameOf(caches.claimOf(object)));
    drifts.forget(formatKey(object.metadata));
    charts.forget(formatKey(object.metadata));
    values.forget(formatKey(object.metadata));
    changes.forget(formatKey(object.metadata));
    waits.forget(formatKey(object.metadata));
  });
  caches.releases.onChange(({ object }) => {
    for (const { metadata } of dependentsOf(caches, formatKey(object.metadata))) loop.wake(formatKey(metadata));
    if (isAwaitingDependencies(object)) allDependenciesOf(caches, object).forEach((key) => loop.wake(key));
  });
  app.events.subscribe(['release.deployed'], ({ object }) => {
    const waiting = caches
      .cachedDependentsOf(formatKey(object))
      .filter((each) => readyCondition(each)?.status !== 'True');
    for (const { metadata } of waiting) loop.nudge(formatKey(metadata));
  });
  caches.onLockExpired(({ spec }) => loop.nudge(formatKey(spec.owner)));
  app.events.subscribe(['ownership.granted', 'ownership.released', 'release.repaired', 'release.orphaned'], (event) => {
    for (const key of caches.keysFor(event)) loop.nudge(key);
  });
}
