import type { Permission } from '@belay/api';
import { isTerminating, parseKey, type Log } from '@belay/k8s';
import {
  findFluxOrphan,
  holdsStorage,
  isHeldByFlux,
  isMadeByBelay,
  isOwner,
  liveLock,
  missingPermission,
  readyCondition,
  recordNameOf,
  withoutStaleOwnerLabels,
  fluxOwnerOf,
  type Claim,
  type Cluster,
  type ReadFrom,
} from '@belay/releases';
import type { Deployer } from './context';
import { askedSince, observeDependencies } from './dependencies';
import { readStoredChart, withComparison } from './existing';
import type { Barred, Observed } from './facts';
import { findWanted } from './inputs/wanted';
import { observeKept, withKept } from './kept/observe';
import { syncOf } from './remediation';

export type Observation = { facts: Barred; cluster?: undefined } | { facts: Observed; cluster: Cluster };

/** Undefined if the Release is gone or terminating: that is the finalizer manager's business. */
export async function observe(
  deployer: Deployer,
  source: ReadFrom,
  key: string,
  log: Log,
): Promise<Observation | undefined> {
  const { caches, changes, waits } = deployer;
  const observation = await observeAlone(deployer, source, key, askedSince(caches, waits, key), log);
  if (!observation?.cluster || !observation.facts.release.spec.dependsOn) return observation;

  const { facts, cluster } = observation;
  const { inputs } = facts.wanted;
  const mayDeploy = source === 'live' && inputs && !facts.release.spec.suspend && syncOf(facts) === 'behind';
  // A dependency's status can be older than a change that both share, so only its inputs tell whether it has one.
  const isBehind = async (dependency: string): Promise<boolean> => {
    if (!mayDeploy) return false;
    const seen = await observeAlone(deployer, 'live', dependency, changes.since(key, inputs.digest), log);
    return !seen?.cluster || syncOf(seen.facts) !== 'in sync';
  };
  const dependencies = await observeDependencies(caches, source, facts.release, deployer.app.settings, isBehind);
  return { facts: { ...facts, dependencies }, cluster };
}

/** All but the dependencies. A listing of the chart's source from before `notBefore` is fetched again. */
async function observeAlone(
  deployer: Deployer,
  source: ReadFrom,
  key: string,
  notBefore: number,
  log: Log,
): Promise<Observation | undefined> {
  const { app, caches } = deployer;
  const release = await caches.release(source, parseKey(key));
  if (!release || isTerminating(release)) return undefined;

  const unplaced = caches.claimOf(release);
  // The record first: read later, it could show a lock freed and the history the run still pending.
  const known = await caches.record(source, recordNameOf(unplaced));
  const visit =
    unplaced.refusal === undefined
      ? await caches.visit(source, unplaced)
      : ({ ok: false, failure: { reason: 'AccessDenied', message: unplaced.refusal } } as const);
  if (!visit.ok)
    return { facts: { release, claim: unplaced, record: known, barrier: visit.failure, now: app.clock.now() } };

  const { cluster } = visit;
  const claim = { ...unplaced, cluster: cluster.id };
  const record = unplaced.cluster === undefined ? await caches.record(source, recordNameOf(claim)) : known;
  const history = withoutStaleOwnerLabels(visit.history, record);
  // Before it upgrades over a revision that is not Belay's, it is worth a live list to learn whether Flux made that.
  const newest = history.at(-1);
  const mayBeFlux = isOwner(record, claim) && newest !== undefined && !isMadeByBelay(newest) && !release.spec.suspend;
  const others = caches.cachedClaimsOn(claim.storage).filter(({ owner }) => owner.uid !== claim.owner.uid);
  const holds = holdsStorage(claim.ownerHash, history, record);
  const kept = holds ? await observeKept(cluster, claim.storage, withKept(release, record?.spec.inventory)) : [];
  const storage = holds || isOwner(record, claim) ? cluster.storage : undefined;
  const facts: Observed = {
    release,
    claim,
    record,
    history,
    lock: await liveLock(app, record),
    claims: [claim, ...others],
    fluxOwner:
      record && isHeldByFlux(record)
        ? record.spec.owner
        : await fluxOwnerOf(caches, mayBeFlux ? source : 'cached', claim),
    fluxOrphan: holds ? undefined : await findFluxOrphan(caches, source, claim),
    ineligible: new Set(others.filter((other) => isDenied(deployer, other)).map(({ owner }) => owner.uid)),
    wanted: await findWanted(deployer, { source, release, record, history, storage, notBefore, log }),
    drift: deployer.drifts.known(release, history),
    kept: kept.length > 0 ? kept : undefined,
    stuckAfter: app.settings.stuckAfter,
    now: app.clock.now(),
  };
  return { facts: withComparison(facts, await readStoredChart(facts, cluster, source)), cluster };
}

/** Asks the API server about rights, where the answer can change what happens next. */
export async function withRights(facts: Observed, cluster: Cluster): Promise<Observed> {
  const { release, claim, record, lock } = facts;
  if (!isOwner(record, claim)) {
    const reason = claim.observed ? readyCondition(release)?.reason : undefined;
    // These are only ever reported after the check has passed, and waiting in line should cost no request.
    if (reason === 'OwnershipConflict' || reason === 'NotAdopted') return facts;
  } else if (lock || release.spec.suspend || syncOf(facts) === 'in sync') {
    return facts;
  }
  const denied = isOwner(record, claim) ? record?.spec.attempts?.denied : undefined;
  return {
    ...facts,
    missingPermission: (await missingPermission(cluster, claim, record)) ?? (await missingRightToCopy(facts, cluster)),
    permissionGranted: denied && (await cluster.client.can(denied)),
  };
}

async function missingRightToCopy(
  { claim, fluxOrphan }: Observed,
  { client }: Cluster,
): Promise<Permission | undefined> {
  if (!fluxOrphan || !claim.adopt) return undefined;
  for (const verb of ['list', 'get']) {
    const right = { verb, group: '', resource: 'secrets', namespace: fluxOrphan.spec.release.namespace };
    if (!(await client.can(right))) return right;
  }
  return undefined;
}

function isDenied({ caches }: Deployer, { owner }: Claim): boolean {
  const release = caches.releases.cached(owner);
  return release !== undefined && readyCondition(release)?.reason === 'AccessDenied';
}
