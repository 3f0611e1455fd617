import type { CauseType, Inventory } from '@belay/api';
import {
  memoryFor,
  parseRelease,
  unpackRelease,
  type CrdFile,
  type HelmResult,
  type History,
  type NextRevision,
  type StoredRelease,
} from '@belay/helm';
import type { EngineOptions, EngineResult, LockedRelease, ReleaseContext } from './context';
import { applyCrds, planCrds, typesServedBy, type CrdPlan } from './crds';
import { nextRevision } from './deploy';
import { failureOf, orFailure, type EngineFailure } from './failure';
import { kindOf } from './objects/api';
import { packRevision, refuseUndecodable, withPacked, type PackedRevision } from './pack';
import { planRevision, type PlanRequest } from './plan';
import type { CrdPolicy } from './rules/crds';
import { historyOf } from './store';
import { assertApproved, summarize, type Approvable, type PlanSummary } from './summary';

export interface RenderWork extends EngineOptions, Approvable {
  /** The files in the chart's `crds/`, or none if they are skipped. */
  files: readonly CrdFile[];
  policy: CrdPolicy;
  /** As it was read under the lock. `deploy` reads it again, and refuses what was rendered as another revision. */
  history?: History;
  render: (next: NextRevision) => Promise<HelmResult<{ release: StoredRelease }>>;
}

/** A render that lacked the APIs of new CRDs can fail in these ways for that reason alone. */
const MAY_NEED_CRDS: readonly CauseType[] = ['RenderFailed', 'MissingApi', 'ObjectRefused'];

/**
 * Brings the CRDs up to date, and returns the next revision as it renders with them. No CRD is written for a revision
 * that is sure to be refused, or that lacks its approval.
 */
export async function renderWithCrds(
  locked: LockedRelease,
  work: RenderWork,
): Promise<EngineResult<{ release: StoredRelease; crds: CrdPlan }>> {
  const render = async (): ReturnType<RenderWork['render']> => work.render(await nextRevision(locked, work.history));
  const crds = await planCrds(locked, work.files, work.policy, locked.state.inventory, async () => {
    const rendered = await render();
    return rendered.ok ? rendered.release : undefined;
  });
  if (!crds.ok) return crds;
  if (crds.writes.length === 0) return withPlan(await render(), crds);

  // The CRDs can take a minute to be served, and the revision waits for that packed.
  const first = await render().then((rendered) =>
    rendered.ok ? orFailure(() => packRevision(rendered.release)) : rendered,
  );
  const addsApis = await addsAnyApi(locked, crds);
  let plan = summarize(undefined, crds.writes);
  const failure = first.ok ? await failureOf(async () => (plan = await check(locked, first, crds, work))) : first;
  if (failure && !(addsApis && mayNeedCrds(failure))) return { ...failure, ok: false };
  const unapproved = await failureOf(() => assertApproved(work, plan));
  if (unapproved) return { ...unapproved, ok: false };
  const applied = await applyCrds(locked, crds, work.timeout);
  if (!applied.ok) return applied;
  if (addsApis || !first.ok) return withPlan(await render(), crds);
  const where = { namespace: locked.release.namespace, signal: locked.signal };
  return orFailure(async () => ({
    release: await unpackRelease(first.data, where, parseRelease).catch(refuseUndecodable),
    crds,
  }));
}

function withPlan(
  rendered: HelmResult<{ release: StoredRelease }>,
  crds: CrdPlan,
): Awaited<ReturnType<typeof renderWithCrds>> {
  return rendered.ok ? { ...rendered, crds } : rendered;
}

async function check(
  locked: LockedRelease,
  packed: PackedRevision,
  crds: CrdPlan,
  options: RenderWork,
): Promise<PlanSummary> {
  const request = await planRequestFor(locked, packed.status, crds, options, locked.state.inventory);
  // The plan also has the CRDs in hand.
  const bytes = packed.bytes + memoryFor(options.files.map(({ content }) => content));
  return withPacked(locked, { ...packed, bytes }, async (texts) =>
    summarize(await planRevision(locked, { ...texts, version: packed.version }, request), crds.writes),
  );
}

/** For the plan of a revision whose CRDs have not been written yet. */
export async function planRequestFor(
  context: ReleaseContext,
  status: string,
  crds: CrdPlan,
  options: EngineOptions,
  inventory: Inventory | undefined,
): Promise<PlanRequest> {
  const operation = status === 'pending-install' ? 'install' : 'upgrade';
  const history = await historyOf(context);
  return { ...options, operation, history, inventory, crdNames: crds.names, pendingCrds: crds.writes };
}

export function mayNeedCrds({ cause }: EngineFailure): boolean {
  return MAY_NEED_CRDS.includes(cause.type);
}

export async function addsAnyApi(context: ReleaseContext, { writes }: CrdPlan): Promise<boolean> {
  for (const type of writes.flatMap(typesServedBy)) if (!(await kindOf(context, type))) return true;
  return false;
}
