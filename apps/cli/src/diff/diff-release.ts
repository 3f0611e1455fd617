import type { Release } from '@belay/api';
import type { Preview } from '@belay/engine';
import {
  isInSync,
  isOwner,
  isRedeployDue,
  listSome,
  sourceForbidden,
  sourceOf,
  sourcePermission,
  sourceReaderOf,
} from '@belay/releases';
import { ifReadable } from '../cluster';
import type { CommandLines } from '../command-lines';
import type { Renderer } from '../preview/renderer';
import type { UserAccess } from '../read/stored';
import { counted } from '../terminal/text';
import { showable, showableFailure } from './changes';
import { holdsOf } from './holds';
import { withStored, type Stored } from './observe';
import { missingPermissions } from './permissions';
import { planRelease } from './plan';
import { emptyDiff, type ReleaseDiff } from './report';

export interface DiffContext extends UserAccess {
  renderer: Renderer;
  run: CommandLines;
  showSecrets: boolean;
}

/** `live` is the Release of this name that the cluster has. Throws if no diff can be made. */
export function diffRelease(context: DiffContext, release: Release, live: Release | undefined): Promise<ReleaseDiff> {
  return withStored(context, release, (stored) => diffStored(context, release, live, stored));
}

export async function diffStored(
  context: DiffContext,
  release: Release,
  live: Release | undefined,
  stored: Stored,
): Promise<ReleaseDiff> {
  const { renderer } = context;
  const { cluster, record, history, isOwn } = stored;
  const asDeployer = await renderer.resolve(release, { record, history, storage: isOwn ? cluster.storage : undefined });
  const heldInputs = asDeployer.problem?.isHold ? asDeployer.problem.message : undefined;
  // Inputs that are held back are what the user wants to see before accepting them.
  const desired = heldInputs ? await renderer.resolve(release, { record, history, storage: undefined }) : asDeployer;
  const { inputs } = desired;
  if (!inputs) throw new Error(desired.problem?.message ?? 'Its chart is unavailable.');

  const { name, version } = inputs.chart;
  const first = [...stored.warnings, ...(await sourceWarnings(context, release))];
  const base = { ...emptyDiff(release.metadata), chart: { name, version }, warnings: first };
  const newest = history.at(-1);
  const hasFailedTests =
    release.spec.test.enable &&
    record?.spec.tests?.some(({ revision, passed }) => revision === newest?.number && !passed);
  const isSynced = isInSync(history, inputs.digest) && !isRedeployDue(release, newest) && !hasFailedTests;
  const crdPolicy = record?.spec.crds?.policy ?? live?.spec.crds;
  const hasOtherCrds = crdPolicy !== undefined && crdPolicy !== release.spec.crds && release.spec.crds !== 'Skip';
  const facts = {
    ...stored,
    release,
    desired,
    heldInputs,
    isLive: release.metadata.generation === live?.metadata.generation,
  };
  if (isSynced && !hasOtherCrds) {
    const holds = holdsOf(facts, { changes: [], hooks: [], isPartial: false }, context.run);
    return { ...base, holds: holds.filter(({ type }) => type === 'NotOwner') };
  }

  const planned = await planRelease(context, { ...stored, release, live }, inputs);
  const { hiding, next, isResumed } = planned;
  const preview = isSynced ? onlyCrds(planned.preview) : planned.preview;
  const { failure, summary } = preview;
  if (failure && (!preview.rendered || failure.cause.type === 'PermissionMissing'))
    throw new Error(showableFailure(failure, hiding).message);
  const { refusals, warnings } = await review(context, release, stored, preview);
  const shown = showable(preview, refusals, hiding);
  if (isSynced && shown.changes.length + refusals.length === 0) return base;

  const doubts = preview.doubts.map(
    (each) => `The plan is partial until the chart's new CRDs exist. For now: ${showableFailure(each, hiding).message}`,
  );
  return {
    ...base,
    ...shown,
    outcome: refusals.length > 0 ? 'Refused' : 'Changes',
    ...(isSynced ? { operation: 'CRD update' } : { operation: next.mode, revision: next.revision }),
    ...(isResumed && { isResumed }),
    chart: { ...base.chart, deployedVersion: planned.deployedVersion },
    holds: holdsOf({ ...facts, isResumed }, summary, context.run),
    warnings: [...base.warnings, ...doubts, ...planned.warnings, ...warnings],
    isPartial: summary.isPartial,
  };
}

/** The user has read the Flux source, but the Release's identity may not be allowed to. */
async function sourceWarnings({ client, tenancy }: DiffContext, release: Release): Promise<string[]> {
  const source = sourceOf(release);
  const user = source && sourceReaderOf(release, source, tenancy);
  if (!source || !user || (await ifReadable(client.allows(user, sourcePermission(source)))) !== false) return [];
  const { namespace } = release.metadata;
  return [`Unless ${namespace} is in BELAY_TRUSTED_NAMESPACES: ${sourceForbidden(user, source).message}`];
}

/** A change of `spec.crds` alone makes no revision. */
function onlyCrds(preview: Preview): Preview {
  const { crdChanges, summary, refusals } = preview;
  return {
    ...preview,
    summary: { ...summary, changes: crdChanges, hooks: [], isPartial: false },
    hooks: [],
    refusals: refusals.filter(({ cause }) => cause.type === 'CrdConflict'),
    doubts: [],
    failure: undefined,
  };
}

/** Tells what the deployer would be refused from what only the user is. */
async function review(
  { client }: DiffContext,
  release: Release,
  { claim, record, cluster }: Stored,
  preview: Preview,
): Promise<Pick<Preview, 'refusals'> & { warnings: string[] }> {
  const all = [...preview.refusals, ...(preview.failure ? [preview.failure] : [])];
  const warnings: string[] = [];
  if (preview.differingCrds.length > 0)
    warnings.push(
      `These CRDs differ from the chart's, and are left as they are by spec.crds or since you may not patch them: ${listSome(preview.differingCrds)}.`,
    );
  // A remote cluster is used as the deployer's own identity.
  if (claim.access.kubeConfig) return { refusals: all, warnings };

  // So is one in which the user impersonates that. A denied dry run is no refusal if a hook could still cure it.
  const isImpersonated = cluster.access.user !== undefined;
  if (isImpersonated && all.length > 0) return { refusals: all, warnings };

  const refusals = all.filter(({ cause }) => cause.type !== 'PermissionMissing');
  const denied = [...preview.objects.values()].filter(({ isDenied }) => isDenied).length;
  if (isImpersonated && denied === 0) return { refusals, warnings };
  if (denied > 0 && !isImpersonated)
    warnings.push(
      `You may not write ${counted(denied, 'object')}, so no dry run has checked their changes, and the server may refuse or default them.`,
    );
  // Only the record, or the Release itself, tells the identity for sure: the rest depends on the deployer's settings.
  const recorded = isOwner(record, claim) && !release.spec.serviceAccountName ? record?.spec.access?.user : undefined;
  const isSure = isImpersonated || recorded !== undefined || release.spec.serviceAccountName !== undefined;
  const user = recorded ?? claim.access.user ?? '';
  const missing = await missingPermissions(client, user, release, preview);
  if (missing === 'unknown') warnings.push(`You may not ask what ${user} may do, so its permissions are not checked.`);
  else if (missing && isSure) refusals.push(missing);
  else if (missing)
    warnings.push(`Unless BELAY_TRUSTED_NAMESPACES has the deployer use another identity: ${missing.message}`);
  if (claim.tenancyError && !isOwner(record, claim)) warnings.push(claim.tenancyError);
  return { refusals, warnings };
}
