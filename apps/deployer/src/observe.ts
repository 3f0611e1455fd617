import { Approvals, type Approval, type Release } from '@belay/api';
import { endsInCopy, readConfigMapRevisions, type History } from '@belay/helm';
import { liveReader } from '@belay/inputs';
import { ignoring, isForbidden, isTerminating, parseKey, type Log, type ReadFrom } from '@belay/k8s';
import {
  hasNoRelease,
  isHeldByFlux,
  isMadeByBelay,
  isOwner,
  ownsStorage,
  recordNameOf,
  withoutStaleOwnerLabels,
  type Claim,
} from '@belay/releases';
import { findFluxOrphan, fluxOwnerOf, liveLock, releaseContext, type Cluster, type HistoryRead } from '@belay/runtime';
import { readStoredChart, withComparison } from './comparison';
import type { Deployer } from './context';
import { awaitedSince, observeDependencies } from './dependencies';
import { isDriftCheckDue } from './drifts';
import type { Facts, Inaccessible, Observed } from './facts';
import { observeKept, withKept } from './kept';
import { isPermissionCheckDue, observePermissions } from './permissions';
import { syncOf } from './rules/sync';

export type Observation = { facts: Inaccessible; cluster?: undefined } | { facts: Observed; cluster: Cluster };

/** `observe` from the caches, and the health of the workload. */
export async function observeCached(deployer: Deployer, key: string, log: Log): Promise<Facts | undefined> {
  const observation = await observe(deployer, 'cached', key, log);
  return observation && deployer.health.addTo(observation.facts, observation.cluster, 'cached');
}

/** `observe`, and the facts that cost further requests, where those can change what happens next. */
export async function observeLive(deployer: Deployer, key: string, log: Log): Promise<Facts | undefined> {
  const observation = await observe(deployer, 'live', key, log);
  if (!observation?.cluster) return observation && deployer.health.addTo(observation.facts, undefined, 'live');
  const { cluster } = observation;
  const facts = await deployer.health.addTo(observation.facts, cluster, 'live');
  const { app, drifts, hooks } = deployer;
  const isDue = isPermissionCheckDue(deployer, facts);
  const permissions = await observePermissions(facts, cluster, isDue);
  // A denial is asked about again until the status has it.
  if (isDue && !permissions.missingPermission) deployer.permissionsCheckedAt.set(key, app.clock.monotonic());
  return {
    ...facts,
    ...permissions,
    helmActivity: await hooks.read(facts, cluster, log),
    drift: isDriftCheckDue(facts)
      ? await drifts.inspect(facts, releaseContext(deployer, cluster, facts.claim.storage, app.stopping))
      : facts.drift,
  };
}

/** Returns undefined if the Release is gone or terminating, which is the finalizer manager's business. */
export async function observe(
  deployer: Deployer,
  from: ReadFrom,
  key: string,
  log: Log,
): Promise<Observation | undefined> {
  const { app, caches, inputChanges, dependentWaits, objectDependencies } = deployer;
  const observation = await observeRelease(deployer, from, key, awaitedSince(caches, dependentWaits, key), log);
  if (!observation?.cluster || !observation.facts.release.spec.dependsOn) {
    objectDependencies.forget(key);
    return observation;
  }
  const { facts, cluster } = observation;
  const { inputs } = facts.desired;
  const mayDeploy = from === 'live' && inputs && !facts.release.spec.suspend && syncOf(facts) === 'behind';

  // A dependency's status can be older than a change that both share, so only its inputs tell whether it has one.
  const isBehind = async (dependency: string): Promise<boolean> => {
    if (!mayDeploy) return false;
    const seen = await observeRelease(deployer, 'live', dependency, inputChanges.since(key, inputs.digest), log);
    if (!seen?.cluster) return true;
    // Its source may be about to answer with a new chart. One that is down or slow holds no dependent up.
    const { awaited, problem } = seen.facts.desired;
    return syncOf(seen.facts) !== 'in sync' || (awaited !== undefined && !problem);
  };
  const dependencies = await observeDependencies(caches, from, facts.release, app.settings, isBehind);
  return { facts: { ...facts, dependencies: await objectDependencies.addTo(dependencies, facts, cluster) }, cluster };
}

/** Reads all but the dependencies. A listing of the chart's source from before `notBefore` is fetched again. */
async function observeRelease(
  deployer: Deployer,
  from: ReadFrom,
  key: string,
  notBefore: number,
  log: Log,
): Promise<Observation | undefined> {
  const { app, caches, operations } = deployer;
  const { settings } = app;
  const release = await caches.release(from, parseKey(key));
  if (!release || isTerminating(release)) return undefined;

  const declared = caches.claimOf(release);
  // The record is read before the history. Otherwise it could show a freed lock beside a revision that is still pending.
  const known = await caches.record(from, recordNameOf(declared));
  const stored =
    declared.tenancyError === undefined ? await caches.history(from, declared) : targetForbidden(declared.tenancyError);
  if (!stored.ok) {
    return {
      facts: { release, claim: declared, record: known, accessError: stored.failure, settings, now: app.clock.now() },
    };
  }

  const { cluster } = stored;
  const claim = { ...declared, cluster: cluster.id };
  const record = declared.cluster === undefined ? await caches.record(from, recordNameOf(claim)) : known;
  const history = withoutStaleOwnerLabels(stored.history, record);
  const holds = ownsStorage(claim.ownerHash, history, record);
  const others = caches.cachedClaimsOn(claim.storage).filter(({ owner }) => owner.uid !== claim.owner.uid);

  // Before Belay upgrades over a revision that it did not make, only a live list can rule out that Flux made it.
  const newest = history.at(-1);
  const mayBeFlux = isOwner(record, claim) && newest !== undefined && !isMadeByBelay(newest) && !release.spec.suspend;
  const kept = holds ? await observeKept(cluster, claim.storage, withKept(release, record?.spec.inventory)) : [];
  const facts: Observed = {
    release,
    claim,
    record,
    history,
    lock: await liveLock(app, record),
    claims: [claim, ...others],
    ineligible: new Set(others.filter((other) => caches.isDenied(other)).map(({ owner }) => owner.uid)),
    fluxOwner:
      record && isHeldByFlux(record)
        ? record.spec.owner
        : await fluxOwnerOf(caches, mayBeFlux ? from : 'cached', claim),
    fluxOrphan: holds ? undefined : await findFluxOrphan(caches, from, claim),
    inConfigMaps:
      from === 'live' && isOwner(record, claim) && (hasNoRelease(history) || (!holds && endsInCopy(history)))
        ? await observeConfigMaps(cluster, claim, history)
        : undefined,
    desired: await deployer.inputs.resolve({
      reader:
        from === 'live'
          ? liveReader(app.client, (user, access) => app.client.allows(user, access))
          : deployer.inputWatches,
      release,
      record,
      history,
      storage: holds || isOwner(record, claim) ? cluster.storage : undefined,
      notBefore,
      mayDeploy: from === 'live',
      log,
    }),
    approvedPlan: record?.spec.plan && (await approvalOf(deployer, from, release))?.spec.plan,
    drift: deployer.drifts.known(release, history),
    kept: kept.length > 0 ? kept : undefined,
    helmActivity: deployer.hooks.known(key, history),
    hasOperation: record && operations.isRunningFor(record.metadata.name, claim.owner.uid),
    wait: deployer.waits.get(key),
    lastError: operations.lastError(record?.metadata.name),
    hasBacklog: deployer.helmSlots.waiting > deployer.helmSlots.size,
    settings,
    now: app.clock.now(),
  };
  return { facts: withComparison(facts, await readStoredChart(facts, cluster, from)), cluster };
}

/** In a remote cluster the Release's identity asks, and one that may not list ConfigMaps must still be able to install. */
async function observeConfigMaps(cluster: Cluster, claim: Claim, history: History): Promise<History | undefined> {
  const revisions = (await readConfigMapRevisions(cluster.storage, claim.storage).catch(ignoring(isForbidden))) ?? [];
  return (hasNoRelease(history) && !hasNoRelease(revisions)) || endsInCopy(history, revisions) ? revisions : undefined;
}

async function approvalOf(
  { app, approvals }: Deployer,
  from: ReadFrom,
  { metadata }: Release,
): Promise<Approval | undefined> {
  return from === 'live' ? app.client.get(Approvals, metadata) : approvals.cached(metadata);
}

function targetForbidden(message: string): HistoryRead {
  return { ok: false, failure: { reason: 'AccessDenied', cause: { type: 'TargetForbidden' }, message } };
}
