import type { App } from '@belay/controller';
import { formatKey, parseKey } from '@belay/k8s';
import { Fleet, laneOf, openHelm, Operations, readyCondition, recordNameOf, startLoop } from '@belay/releases';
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
  const fleet = new Fleet(app);
  const origins = new Origins(app, fleet.releases);
  const references = new References(app, fleet.releases, origins);
  const charts = new Charts(app, references);
  const values = new ReleaseValues(app.client, references);
  const changes = new Changes(app.clock);
  const waits = new Changes(app.clock);
  const drifts = new Drifts(app.clock);
  const operations = new Operations(app, fleet.records);

  const loop = startLoop(app, {
    name: 'releases',
    keys: () => fleet.releaseKeys(),
    logFields: (key) => fleet.logFieldsOfRelease(key),
    // A dead cluster or a dead chart source holds only its own workers.
    lane: (key) => {
      const release = fleet.releases.cached(parseKey(key));
      return release ? `${laneOf(fleet.claimOf(release).access)} ${origins.cachedRepository(release) ?? ''}` : '';
    },
    glance: (key, pass) => passes.glance(key, pass),
    look: (key, pass) => passes.look(key, pass),
  });
  const deployer: Deployer = { app, fleet, helm, origins, charts, values, changes, waits, drifts, operations, loop };
  const passes = new Passes(deployer);

  fleet.onReleaseChange(loop.wake);
  origins.onChange(loop.wake);
  references.onChange(loop.wake);
  fleet.releases.onChange(({ type, object }) => {
    if (type !== 'deleted' && !object.metadata.deletionTimestamp) return;
    operations.review(recordNameOf(fleet.claimOf(object)));
    drifts.forget(formatKey(object.metadata));
    charts.forget(formatKey(object.metadata));
    values.forget(formatKey(object.metadata));
    changes.forget(formatKey(object.metadata));
    waits.forget(formatKey(object.metadata));
  });
  fleet.releases.onChange(({ object }) => {
    for (const { metadata } of dependentsOf(fleet, formatKey(object.metadata))) loop.wake(formatKey(metadata));
    if (isAwaitingDependencies(object)) allDependenciesOf(fleet, object).forEach((key) => loop.wake(key));
  });
  app.events.subscribe(['release.deployed'], ({ object }) => {
    const waiting = fleet
      .cachedDependentsOf(formatKey(object))
      .filter((each) => readyCondition(each)?.status !== 'True');
    for (const { metadata } of waiting) loop.nudge(formatKey(metadata));
  });
  fleet.onLockExpired(({ spec }) => loop.nudge(formatKey(spec.owner)));
  app.events.subscribe(['ownership.granted', 'ownership.released', 'release.repaired', 'release.orphaned'], (event) => {
    for (const key of fleet.keysFor(event)) loop.nudge(key);
  });
}
