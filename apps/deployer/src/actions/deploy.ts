import { randomBytes } from 'node:crypto';
import { crdName, REDEPLOY_LABEL, Releases, type Intent, type Ownership } from '@belay/api';
import { deploy as engineDeploy, renderWithCrds, type EngineResult, type PlanSummary } from '@belay/engine';
import { chartLabels, optionalValuesLabels, type Inputs } from '@belay/inputs';
import { CustomResourceDefinitions, metadataOnly } from '@belay/k8s';
import { attemptsOf, describeRelease, hasNoRelease, redeployOf, storageLabels, type SpecChange } from '@belay/releases';
import { crdsOf, engineOptions, needsApproval, planFor, retryOf, type OperationResult } from '@belay/runtime';
import type { Deployer, Locked } from '../context';
import type { Deploy } from '../decide';
import type { Observed } from '../facts';
import { attemptKey } from '../rules/remediation';
import { openChart } from './open-chart';
import { concludeRollout, withChange } from './outcome';
import { crdState } from './update-crds';

/** Renders a new revision with helm, and has the engine deploy it. */
export async function deploy(locked: Locked, action: Deploy): Promise<OperationResult> {
  const attempt = { operation: action.type, digest: action.inputs.digest };
  let unapproved: PlanSummary | undefined;
  const begun = await begin(locked, action, (plan) => {
    if (needsApproval(locked.facts, plan)) unapproved = plan;
    return !unapproved;
  });
  const result = begun.ok ? await begun.result : begun;
  if (unapproved) return holdBack(locked.facts, action.inputs, unapproved);
  if (!begun.ok) return concludeRollout(locked, attempt, begun);
  const outcome = await concludeRollout(locked, { ...attempt, wroteCrds: begun.wroteCrds }, result);
  return withChange(outcome, () => ({ crds: crdState(locked, begun) }));
}

/** It returns while the rollout runs, so that the chart and the rendered revision are not held during its waits. */
async function begin(
  locked: Locked,
  { type, revision, inputs }: Deploy,
  approves: (plan: PlanSummary) => boolean,
): Promise<EngineResult<{ result: ReturnType<typeof engineDeploy>; wroteCrds: boolean; differing: string[] }>> {
  const { deployer, facts, engine, log } = locked;
  const { release, claim, desired } = facts;
  const options = {
    ...engineOptions(release, revision - 1, type),
    ...(release.spec.approval !== 'Automatic' && { approves }),
  };

  log.info({ revision, chartVersion: inputs.chart.version }, `starting the ${type}`);
  const crds = crdsOf(release, type);
  const chart = await openChart(locked, inputs, crds);
  if (!chart.ok) return chart;
  const rendered = await renderWithCrds(engine, { ...options, ...chart, history: facts.history });
  if (!rendered.ok) return rendered;

  const stored = rendered.release;
  const redeploy = redeployOf(release);
  const labels = {
    ...(redeploy && { [REDEPLOY_LABEL]: redeploy }),
    ...storageLabels({ digest: inputs.digest, owner: claim.ownerHash, replica: deployer.app.replicas.self, revision }),
    ...chart.labels,
    ...chartLabels(inputs.chart.digest),
    ...optionalValuesLabels(desired.optionalSources ?? []),
  };
  if (stored.version !== revision) throw new Error(`the history of ${describeRelease(claim.storage)} has just changed`);
  const request = { ...options, labels, crdNames: rendered.crds.names, retry: retryOf(release) };
  const { writes } = rendered.crds;
  // CRDs that are named as differing are checked again under `spec.crds`, which would undo `install.crds`.
  const differing = crds === release.spec.crds ? rendered.crds.differing : [];
  return { ok: true, result: engineDeploy(engine, stored, request), wroteCrds: writes.length > 0, differing };
}

/** Puts the plan on record. The next reconcile shows it in the status, and tells of it. */
function holdBack(facts: Observed, { chart }: Inputs, summary: PlanSummary): OperationResult {
  const plan = planFor(facts, summary, chart.version, randomBytes(6).toString('hex'));
  const key = attemptKey(facts.release, facts.desired.digest ?? '');
  // These inputs may have been refused before, and no longer are.
  return { record: ({ attempts }) => ({ plan, ...(attemptsOf(attempts, key) && { attempts: undefined }) }) };
}

/** What is written to the record together with the lock of a deploy. */
export function beforeDeploy(revision: number, intent: Intent | undefined): SpecChange {
  return ({ attempts, tests }) => ({
    ...(intent && { intent }),
    // A rollback that never began must not take this revision for its own.
    ...(attempts?.rollback?.phase === 'Running' && { attempts: { ...attempts, rollback: undefined } }),
    // After an uninstall Helm counts from 1 again, so the results of the old revisions must go.
    tests: tests?.filter((result) => result.revision < revision),
  });
}

/** The first revision is stored before the Release can get its finalizer. Until then, the intent stands in for that. */
export async function intentFor(
  { app, caches }: Deployer,
  { claim, history }: Observed,
  record: Ownership,
): Promise<Intent | undefined> {
  if (claim.hasFinalizer || !hasNoRelease(history)) return undefined;
  const crd = await app.client.get(metadataOnly(CustomResourceDefinitions), { name: crdName(Releases) });
  // Only a Release that is still there proves that this is its CRD, and not one made anew since it was read.
  const live = await caches.release('live', claim.owner);
  if (!crd || live?.metadata.uid !== claim.owner.uid) return undefined;
  return { recordUid: record.metadata.uid, crdUid: crd.metadata.uid, ...claim.deletion };
}
