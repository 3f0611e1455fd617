import { STAMP, type Ownership, type Release, type Right } from '@belay/api';
import { isExactVersion } from '@belay/charts';
import type { History } from '@belay/helm';
import { isTerminating, parseKey, type Log } from '@belay/k8s';
import {
  findStranded,
  holdsStorage,
  isHeldByFlux,
  isInSync,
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
import { observeDependencies } from './dependencies';
import { readStoredChart, withComparison } from './existing';
import type { Barred, Observed, Wanted } from './facts';
import type { Resolution } from './inputs/charts';
import { inputDigest } from './inputs/digest';
import { syncOf } from './remediation';

export type Observation = { facts: Barred; cluster?: undefined } | { facts: Observed; cluster: Cluster };

/** Undefined if the Release is gone or terminating: that is the finalizer manager's business. */
export async function observe(
  deployer: Deployer,
  source: Source,
  key: string,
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
  const facts: Observed = {
    release,
    claim,
    record,
    history,
    lock: await liveLock(app, record),
    claims: [claim, ...others],
    yieldsTo:
      record && isHeldByFlux(record) ? record.spec.owner : await yieldsTo(fleet, mayBeFlux ? source : 'cached', claim),
    stranded: holdsStorage(claim.stamp, history, record) ? undefined : await findStranded(fleet, source, claim),
    ineligible: new Set(others.filter((other) => isDenied(deployer, other)).map(({ owner }) => owner.uid)),
    wanted: await findWanted(deployer, source, release, record, history, log),
    dependencies: release.spec.dependsOn && (await observeDependencies(fleet, source, release, app.settings)),
    drift: deployer.drifts.known(release, history),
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

function isStillReady(release: Release): boolean {
  return (
    release.status.observedGeneration === release.metadata.generation && readyCondition(release)?.status === 'True'
  );
}

async function findWanted(
  deployer: Deployer,
  source: Source,
  release: Release,
  record: Ownership | undefined,
  history: History,
  log: Log,
): Promise<Wanted> {
  const { charts } = deployer;
  const origin = await deployer.origins.of(source, release);
  const composed = await deployer.values.resolve(source, release, origin.overrides);
  if (!composed.ok) {
    const { listed, nextAt } = await charts.resolve(source, release, origin, log);
    const problem = { reason: 'InvalidValues', message: composed.message, permanent: true } as const;
    return { problem, chartName: listed?.chart.name, nextAt };
  }
  const { values, secrets } = composed;
  const wantedFrom = ({ source, listed, error, nextAt }: Resolution): Wanted => {
    const pinned = record?.spec.chart?.source === source ? record.spec.chart : undefined;
    const problem = error && ({ reason: 'ChartUnavailable', ...error } as const);
    // While the source is down, what another replica deployed may be newer than what this one remembers.
    const chart = error && pinned && pinned.digest !== listed?.chart.digest ? undefined : listed?.chart;
    const chartDigest = (chart ?? pinned)?.digest;
    const digest = chartDigest && inputDigest(chartDigest, values, release.spec.postRenderers);
    return {
      inputs: chart && digest ? { chart, source, values, digest } : undefined,
      digest,
      secrets,
      problem,
      nextAt,
    };
  };

  const wanted = wantedFrom(await charts.resolve(source, release, origin, log));
  const newest = history.at(-1);
  // Its entry's overrides are not to be had, so the digest cannot be made again. Nothing is deployed without an entry.
  if (origin.error && isStillReady(release)) return { ...wanted, digest: newest?.labels[STAMP.digest] };
  if (source === 'cached' || !newest || !wanted.inputs || isInSync(history, wanted.inputs.digest)) return wanted;

  // Another replica may have made the newest revision from a newer listing. Acting on ours would undo its work.
  const pinned = record?.spec.chart;
  const isContradicted = pinned?.source === wanted.inputs.source && pinned.digest !== wanted.inputs.chart.digest;
  const version = origin.chart?.version;
  if (version === undefined || (isExactVersion(version) && !isContradicted)) return wanted;
  return wantedFrom(await charts.resolve(source, release, origin, log, Date.parse(newest.createdAt) + 1000));
}
