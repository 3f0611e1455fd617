import type { Release } from '@belay/api';
import { ObjectWatches, previewRevision, type Preview, type RenderWork } from '@belay/engine';
import { readPayload, type NextRevision } from '@belay/helm';
import type { Inputs } from '@belay/inputs';
import { systemClock, type Client } from '@belay/k8s';
import { isInSync, isOwner, isRedeployDue, listSome, newestNumber } from '@belay/releases';
import { crdPolicyOf, engineOptions, kubeconfigOf, renderOptions } from '@belay/runtime';
import type { CommandLines } from '../command-lines';
import { earlierSecrets, NO_SECRETS } from '../preview/earlier';
import { ALL_HIDDEN, masksOf, probe, type Probes } from '../preview/probe';
import type { Renderer } from '../preview/renderer';
import { variantsOf } from '../preview/variants';
import { counted } from '../terminal/text';
import { showable, showableFailure, type Hiding } from './changes';
import { holdsOf } from './holds';
import { observe, type Stored } from './observe';
import { missingPermissions } from './permissions';
import { emptyDiff, type ReleaseDiff } from './report';

export interface DiffContext {
  client: Client;
  /** Reads what Releases name. */
  source: Pick<Client, 'get'>;
  renderer: Renderer;
  run: CommandLines;
  showSecrets: boolean;
}

/** `live` is the Release of this name that the cluster has. Throws if no diff can be made. */
export async function diffRelease(
  context: DiffContext,
  release: Release,
  live: Release | undefined,
): Promise<ReleaseDiff> {
  const stored = await observe(context.client, context.source, release, context.renderer.settings);
  try {
    return await diffStored(context, release, live, stored);
  } finally {
    if (stored.claim.access.kubeConfig) stored.cluster.client.connection.close();
  }
}

async function diffStored(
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
  const base = { ...emptyDiff(release.metadata), chart: { name, version }, warnings: stored.warnings };
  const isSynced = isInSync(history, inputs.digest) && !isRedeployDue(release, history.at(-1));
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

  const planned = await plan(context, release, live, stored, inputs);
  const { hiding, next } = planned;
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
  const deployed = history.findLast(({ status }) => status === 'deployed');
  const payload = deployed && (await readPayload(cluster.storage, deployed));
  return {
    ...base,
    ...shown,
    outcome: refusals.length > 0 ? 'Refused' : 'Changes',
    ...(isSynced ? { operation: 'CRD update' } : { operation: next.mode, revision: next.revision }),
    chart: { ...base.chart, deployedVersion: payload?.state === 'read' ? payload.payload.chart.version : undefined },
    holds: holdsOf(facts, summary, context.run),
    warnings: [...base.warnings, ...doubts, ...planned.warnings, ...warnings],
    isPartial: summary.isPartial,
  };
}

/** The engine's preview, while the renders that tell what to hide run beside it. */
async function plan(
  { renderer, showSecrets }: DiffContext,
  release: Release,
  live: Release | undefined,
  { cluster, claim, record, history }: Stored,
  inputs: Inputs,
): Promise<{ preview: Preview; next: NextRevision; hiding: Hiding; warnings: string[] }> {
  const [helm, kubeconfig, { clear, ...options }] = await Promise.all([
    renderer.helm(),
    kubeconfigOf(cluster),
    renderer.open(inputs),
  ]);
  const target = renderer.targetOf(release, kubeconfig);
  const [found, variants] = await Promise.all([
    release.spec.crds === 'Skip' ? { ok: true as const, files: [] } : helm.crds(target, options),
    variantsOf(options),
  ]);
  if (!found.ok) throw new Error(found.message);

  let next: NextRevision = { mode: 'install', revision: 1 };
  let probing: Promise<Probes> = Promise.resolve({ hasFailed: false });
  const render: RenderWork['render'] = (revision) => {
    next = revision;
    const request = { ...options, ...revision, ...renderOptions(release) };
    const real = helm.render(target, request);
    const rendered = real.then((result) => (result.ok ? result.release : undefined));
    probing = probe(variants, (variant) => helm.render(target, { ...request, ...variant }), rendered, showSecrets);
    // Both are awaited only later, and must not count as unhandled until then.
    for (const promise of [rendered, probing]) promise.catch(() => undefined);
    return real;
  };
  const { client, storage } = cluster;
  const engine = { client, storage, release: claim.storage, clear, clock: systemClock, signal: renderer.signal };
  const work = {
    ...engineOptions(release, newestNumber(history)),
    files: found.files,
    policy: crdPolicyOf(release),
    render,
  };
  const known = [claim.storage, release.spec, live?.spec];
  const [preview, earlier] = await Promise.all([
    previewRevision({ ...engine, watches: new ObjectWatches() }, work, record?.spec.inventory),
    showSecrets ? NO_SECRETS : earlierSecrets({ storage, history, values: options.values, variants, known }),
  ]);
  const probes = await probing;
  const { rendered, addsApis, summary } = preview;
  const maskOf = rendered ? masksOf(rendered, probes, { showSecrets, release: claim.storage }) : () => undefined;
  const mayDiffer = addsApis && !summary.isPartial && variants.texts.some((text) => text.includes('.APIVersions.Has'));
  const warnings = [
    ...(rendered && probes.hasFailed ? [ALL_HIDDEN] : []),
    ...(mayDiffer ? ['The chart asks which APIs exist, so it may render more once its new CRDs do.'] : []),
  ];
  return { preview, next, hiding: { maskOf, earlier, showSecrets }, warnings };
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
  { claim, record }: Stored,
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

  const refusals = all.filter(({ cause }) => cause.type !== 'PermissionMissing');
  const denied = [...preview.objects.values()].filter(({ isDenied }) => isDenied).length;
  if (denied > 0)
    warnings.push(
      `You may not write ${counted(denied, 'object')}, so no dry run has checked their changes, and the server may refuse or default them.`,
    );
  // Only the record, or the Release itself, tells the identity for sure: the rest depends on the deployer's settings.
  const recorded = isOwner(record, claim) && !release.spec.serviceAccountName ? record?.spec.access?.user : undefined;
  const isSure = recorded !== undefined || release.spec.serviceAccountName !== undefined;
  const user = recorded ?? claim.access.user ?? '';
  const missing = await missingPermissions(client, user, release, preview);
  if (missing === 'unknown') warnings.push(`You may not ask what ${user} may do, so its permissions are not checked.`);
  else if (missing && isSure) refusals.push(missing);
  else if (missing)
    warnings.push(`Unless BELAY_TRUSTED_NAMESPACES has the deployer use another identity: ${missing.message}`);
  if (claim.tenancyError && !isOwner(record, claim)) warnings.push(claim.tenancyError);
  return { refusals, warnings };
}
