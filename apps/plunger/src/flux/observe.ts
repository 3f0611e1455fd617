import { LOCAL_CLUSTER, Releases, type ReleaseId } from '@belay/api';
import { ApiCheck, believed, diagnose, type History } from '@belay/helm';
import { formatKey, isTerminating } from '@belay/k8s';
import { isHeldByFlux, liveLock, recordName, stampedOwner, type Cluster, type FluxClaim } from '@belay/releases';
import type { Context } from './context';
import { readiness, type Facts, type Marks } from './facts';

export interface Observation {
  facts: Facts;
  /** If it was admitted. */
  claim?: FluxClaim;
  /** If its storage was read. */
  cluster?: Cluster;
}

/**
 * Reads Helm's storage, after the HelmRelease: what Flux's status says it has done, storage then shows too.
 * Undefined if storage changed while it was being read.
 */
export async function observe(context: Context, marks: Marks): Promise<Observation | undefined> {
  const { app, fleet, flux, memory } = context;
  const { release } = marks;
  const { plungerStrategy: strategy, stuckAfter } = app.settings;
  const given = { ...marks, strategy, stuckAfter, isBelays: false, isShared: false };

  const admission = await flux.admit(release);
  if (!admission.ok) return { facts: { ...given, storage: { ok: false, message: admission.failure.message } } };
  const { claim } = admission;
  const visit = await fleet.visit('live', claim);
  if (!visit.ok) return { facts: { ...given, storage: { ok: false, message: visit.failure.message } }, claim };

  const { cluster, history } = visit;
  const isBelays = await isHeldByBelay(context, claim, { cluster: cluster.id, ...claim.storage }, history);
  const storage = { ok: true, history, problems: [] } as const;
  if (isTerminating(release)) {
    return { facts: { ...given, storage, isBelays, isShared: await isShared(context, claim) }, claim, cluster };
  }
  const apis = readiness(release) === 'False' ? new ApiCheck(cluster.storage) : undefined;
  const examination = await memory.examiner.examine(cluster.storage, history, { apis });
  if (!examination) return undefined;
  const examined = { ...storage, history: believed(examination), problems: diagnose(examination) };
  return { facts: { ...given, storage: examined, isBelays }, claim, cluster };
}

async function isHeldByBelay(
  { app, fleet }: Context,
  claim: FluxClaim,
  release: ReleaseId,
  history: History,
): Promise<boolean> {
  let hasYielded = false;
  for (const scope of new Set([undefined, claim.scope])) {
    const record = await fleet.record('live', recordName({ release, scope }));
    const isOwned = record?.spec.owner.kind === Releases.kind && record.spec.phase !== 'Orphaned';
    if (isOwned || (await liveLock(app, record))) return true;
    hasYielded ||= isHeldByFlux(record);
  }
  // Helm copies our labels to Flux's revisions, so the stamp of a Release that has yielded stays.
  if (hasYielded) return false;
  // The record may be lost, or be in the scope of another tenant.
  const stamp = stampedOwner(history);
  return fleet.cachedClaimsOn(claim.storage).some((other) => other.stamp === stamp);
}

/** Remote clusters are told apart only by their kubeconfigs here. At worst, a release in use is recorded as an orphan. */
async function isShared({ flux }: Context, claim: FluxClaim): Promise<boolean> {
  const site = ({ storage, access }: FluxClaim): string =>
    `${formatKey(storage)} ${access.kubeConfig ? formatKey(access.kubeConfig) : LOCAL_CLUSTER}`;
  for (const other of flux.cachedOn(claim.storage)) {
    if (other.metadata.uid === claim.owner.uid || isTerminating(other)) continue;
    const admission = await flux.admit(other);
    if (admission.ok && site(admission.claim) === site(claim)) return true;
  }
  return false;
}
