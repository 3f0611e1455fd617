import { crdName, Releases, type Intent, type Ownership } from '@belay/api';
import { deploy as engineDeploy, renderWithCrds, type EngineResult } from '@belay/engine';
import { chartLabels, optionalValuesLabels } from '@belay/inputs';
import { CustomResourceDefinitions, metadataOnly } from '@belay/k8s';
import { describeRelease, hasNoRelease, storageLabels, type SpecChange } from '@belay/releases';
import type { OperationResult } from '@belay/runtime';
import type { Deployer, Locked } from '../context';
import type { Deploy } from '../decide';
import type { Observed } from '../facts';
import { engineOptions } from '../rules/options';
import { retryOf } from '../rules/remediation';
import { openChart } from './open-chart';
import { concludeRollout, withChange } from './outcome';
import { crdState } from './update-crds';

/** Renders a new revision with helm, and has the engine deploy it. */
export async function deploy(locked: Locked, action: Deploy): Promise<OperationResult> {
  const attempt = { operation: action.type, digest: action.inputs.digest };
  const begun = await begin(locked, action);
  if (!begun.ok) return concludeRollout(locked, attempt, begun);
  const outcome = await concludeRollout(locked, { ...attempt, wroteCrds: begun.wroteCrds }, await begun.result);
  return withChange(outcome, () => ({ crds: crdState(locked, begun) }));
}

/** It returns while the rollout runs, so that the chart and the rendered revision are not held during its waits. */
async function begin(
  locked: Locked,
  { type, revision, inputs }: Deploy,
): Promise<EngineResult<{ result: ReturnType<typeof engineDeploy>; wroteCrds: boolean; differing: string[] }>> {
  const { deployer, facts, engine, log } = locked;
  const { release, claim, desired } = facts;
  const options = engineOptions(release, revision - 1);

  log.info({ revision, chartVersion: inputs.chart.version }, `starting the ${type}`);
  const chart = await openChart(locked, inputs);
  const rendered = chart.ok ? await renderWithCrds(engine, { ...options, ...chart }) : chart;
  if (!rendered.ok) return rendered;

  const stored = rendered.release;
  const labels = {
    ...storageLabels({ digest: inputs.digest, owner: claim.ownerHash, replica: deployer.app.replicas.self, revision }),
    ...chartLabels(inputs.chart.digest),
    ...optionalValuesLabels(desired.optionalSources ?? []),
  };
  if (stored.version !== revision) throw new Error(`the history of ${describeRelease(claim.storage)} has just changed`);
  const request = { ...options, labels, crdNames: rendered.crds.names, retry: retryOf(release) };
  const { writes, differing } = rendered.crds;
  return { ok: true, result: engineDeploy(engine, stored, request), wroteCrds: writes.length > 0, differing };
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
