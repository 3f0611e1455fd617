import type { CauseType } from '@belay/api';
import type { CrdFile, HelmResult, NextRevision, StoredRelease } from '@belay/helm';
import type { EngineOptions, EngineResult, LockedRelease, ReleaseContext } from './context';
import { applyCrds, planCrds, typesServedBy, type CrdPlan } from './crds';
import { nextRevision } from './deploy';
import { failureOf } from './failure';
import { kindOf } from './objects/api';
import { planRevision } from './plan';
import type { CrdPolicy } from './rules/crds';
import { historyOf, packRevision } from './store';

export interface RenderWork extends EngineOptions {
  /** The files in the chart's `crds/`, or none if they are skipped. */
  files: readonly CrdFile[];
  policy: CrdPolicy;
  render: (next: NextRevision) => Promise<HelmResult<{ release: StoredRelease }>>;
}

/** A render that lacked the APIs of new CRDs can fail in these ways for that reason alone. */
const MAY_NEED_CRDS: readonly CauseType[] = ['RenderFailed', 'MissingApi', 'ObjectRefused'];

/**
 * Brings the CRDs up to date, and returns the next revision as it renders with them. No CRD is written for a revision
 * that is sure to be refused.
 */
export async function renderWithCrds(
  locked: LockedRelease,
  work: RenderWork,
): Promise<EngineResult<{ release: StoredRelease; crds: CrdPlan }>> {
  const render = async (): ReturnType<RenderWork['render']> => work.render(await nextRevision(locked));
  const crds = await planCrds(locked, work.files, work.policy, locked.state.inventory, async () => {
    const rendered = await render();
    return rendered.ok ? rendered.release : undefined;
  });
  if (!crds.ok) return crds;
  const first = await render();
  if (crds.writes.length === 0) return first.ok ? { ...first, crds } : first;

  const addsApis = await addsAnyApi(locked, crds);
  const failure = first.ok ? await failureOf(() => check(locked, first.release, crds, work)) : first;
  if (failure && !(addsApis && MAY_NEED_CRDS.includes(failure.cause.type))) return { ...failure, ok: false };
  const applied = await applyCrds(locked, crds, work.timeout);
  if (!applied.ok) return applied;
  const rendered = addsApis ? await render() : first;
  return rendered.ok ? { ...rendered, crds } : rendered;
}

async function check(
  locked: LockedRelease,
  stored: StoredRelease,
  crds: CrdPlan,
  options: EngineOptions,
): Promise<void> {
  await packRevision(stored);
  await planRevision(locked, stored, {
    ...options,
    operation: stored.info.status === 'pending-install' ? 'install' : 'upgrade',
    history: await historyOf(locked),
    inventory: locked.state.inventory,
    crdNames: crds.names,
    pendingCrds: crds.writes,
  });
}

async function addsAnyApi(context: ReleaseContext, { writes }: CrdPlan): Promise<boolean> {
  for (const type of writes.flatMap(typesServedBy)) if (!(await kindOf(context, type))) return true;
  return false;
}
