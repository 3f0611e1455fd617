import type { Right } from '@belay/api';
import { isTerminating, parseKey, type Log } from '@belay/k8s';
import {
  findStranded,
  holdsStorage,
  isHeldByFlux,
  isOurs,
  isOwner,
  liveLock,
  missingRight,
  readyCondition,
  recordNameOf,
  withoutVoidStamps,
  yieldsTo,
  type Claim,
  type Cluster,
  type Source,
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
  source: Source,
  key: string,
  log: Log,
): Promise<Observation | undefined> {
  const { fleet, changes, waits } = deployer;
  const observation = await observeAlone(deployer, source, key, askedSince(fleet, waits, key), log);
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
  const dependencies = await observeDependencies(fleet, source, facts.release, deployer.app.settings, isBehind);
  return { facts: { ...facts, dependencies }, cluster };
}

/** All but the dependencies. A listing of the chart's source from before `notBefore` is fetched again. */
async function observeAlone(
  deployer: Deployer,
  source: Source,
  key: string,
  notBefore: number,
  log: Log,
): Promise<Observation | undefined> {
  const { app, fleet } = deployer;
  const release = await fleet.release(source, parseKey(key));
  if (!release || isTerminating(release)) return undefined;

  const unplaced = fleet.claimOf(release);
  // The record first: read later, it could show a lock freed and the history the run still pending.
  const known = await fleet.record(source, recordNameOf(unplaced));
  const visit =
    unplaced.refusal === undefined
      ? await fleet.visit(source, unplaced)
      : ({ ok: false, failure: { reason: 'AccessDenied', message: unplaced.refusal } } as const);
  if (!visit.ok)
    return { facts: { release, claim: unplaced, record: known, barrier: visit.failure, now: app.clock.now() } };

  const { cluster } = visit;
  const claim = { ...unplaced, cluster: cluster.id };
  const record = unplaced.cluster === undefined ? await fleet.record(source, recordNameOf(claim)) : known;
  const history = withoutVoidStamps(visit.history, record);
  // Before it upgrades over a revision that is not Belay's, it is worth a live list to learn whether Flux made that.
  const newest = history.at(-1);
  const mayBeFlux = isOwner(record, claim) && newest !== undefined && !isOurs(newest) && !release.spec.suspend;
  const others = fleet.cachedClaimsOn(claim.storage).filter(({ owner }) => owner.uid !== claim.owner.uid);
  const holds = holdsStorage(claim.stamp, history, record);
  const kept = holds ? await observeKept(cluster, claim.storage, withKept(release, record?.spec.inventory)) : [];
  const storage = holds || isOwner(record, claim) ? cluster.storage : undefined;
  const facts: Observed = {
    release,
    claim,
    record,
    history,
    lock: await liveLock(app, record),
    claims: [claim, ...others],
    yieldsTo:
      record && isHeldByFlux(record) ? record.spec.owner : await yieldsTo(fleet, mayBeFlux ? source : 'cached', claim),
    stranded: holds ? undefined : await findStranded(fleet, source, claim),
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
    missingRight: (await missingRight(cluster, claim, record)) ?? (await missingRightToCopy(facts, cluster)),
    rightGranted: denied && (await cluster.client.can(denied)),
  };
}

async function missingRightToCopy({ claim, stranded }: Observed, { client }: Cluster): Promise<Right | undefined> {
  if (!stranded || !claim.adopt) return undefined;
  for (const verb of ['list', 'get']) {
    const right = { verb, group: '', resource: 'secrets', namespace: stranded.spec.release.namespace };
    if (!(await client.can(right))) return right;
  }
  return undefined;
}

function isDenied({ fleet }: Deployer, { owner }: Claim): boolean {
  const release = fleet.releases.cached(owner);
  return release !== undefined && readyCondition(release)?.reason === 'AccessDenied';
}
