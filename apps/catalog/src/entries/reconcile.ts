import { isDeepStrictEqual } from 'node:util';
import { CatalogEntries, entryRevisionsOf, type CatalogEntry } from '@belay/api';
import { done, requeueAfter, type Result } from '@belay/controller';
import { isRefusal, type CustomResourceDefinition, type Log } from '@belay/k8s';
import { conditionsFor, sentence } from '@belay/releases';
import { membersOfEntry, storeStatus } from '@belay/rollout';
import { conflictWith, crdNameOf } from '../crd';
import { updateMember } from './actions/update-member';
import { writeCrd } from './actions/write-crd';
import { decide, type EntryStatusUpdate, type Facts } from './decide';
import { approvedPlanOf, cachedMembers, liveMembers, observe, observeCached, type EntryContext } from './observe';
import { countsOf, planRollout, type EntryRollout, type Members, type EntryRolloutFacts } from './rollout';

const SOON = 250;

type Served = Pick<EntryRolloutFacts, 'entry' | 'chart'>;

/** Each change of an instance or its Release enqueues the entry, and most change nothing of it. */
export function checkCache(context: EntryContext, name: string): Result | undefined {
  const facts = observeCached(context, name);
  const decision = facts && decide(facts);
  const members = facts && cachedMembers(context, facts.entry);
  if (decision?.action !== 'roll out' || !facts || !members) return undefined;
  const rollout = plan(context, { entry: facts.entry, chart: decision.chartSchema.chart }, members);
  const isSettled = rollout.update.length === 0 && isDeepStrictEqual(rollout.status, facts.entry.status);
  return isSettled ? untilDue(context, name, rollout) : undefined;
}

/** Nothing here ever deletes. */
export async function reconcile(context: EntryContext, name: string, log: Log): Promise<Result> {
  const facts = await observe(context, name);
  if (!facts) return done;
  const { entry, crd } = facts;
  const decision = decide(facts);
  if (decision.action === 'report') return report(context, facts, decision.status);
  if (decision.action === 'roll out' && crd)
    return rollOut(context, { entry, chart: decision.chartSchema.chart }, crd, log);

  try {
    await writeCrd(context.app.client, facts, decision.chartSchema);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const message = `Cannot write CRD ${crdNameOf(entry)}: ${sentence(error.message)}`;
    return report(context, facts, { state: 'retrying', reason: 'KindRefused', message });
  }
  log.info({ crd: crdNameOf(entry) }, 'wrote the CRD');
  return requeueAfter(SOON);
}

function plan(context: EntryContext, served: Served, members: Members): EntryRollout {
  return planRollout({
    ...served,
    ...members,
    approvedPlan: approvedPlanOf(context, served.entry),
    refusalOf: (member, revision) => context.refusals.of(member, revision),
    now: context.app.clock.now(),
  });
}

async function rollOut(
  context: EntryContext,
  served: Served,
  crd: CustomResourceDefinition,
  log: Log,
): Promise<Result> {
  const { app, refusals } = context;
  const cached = cachedMembers(context, served.entry);
  let rollout = cached && plan(context, served, cached);
  if (!rollout || rollout.needsLiveRead) rollout = plan(context, served, await liveMembers(app, served.entry, crd));
  if (!(await storeStatus(app, CatalogEntries, served.entry, rollout, log))) return requeueAfter(SOON);

  const { status, today } = rollout;
  const entry: CatalogEntry = { ...served.entry, status };
  let isRefused = false;
  for (const { member, stamp } of rollout.update) {
    const refusal = await updateMember(app.client, { entry, crd, revision: today, member, stamp });
    if (refusal === undefined) continue;
    refusals.add(member, today.id, refusal);
    log.warn({ instance: member.name, error: refusal }, "cannot update an instance's Release");
    isRefused = true;
  }
  return isRefused ? requeueAfter(0) : untilDue(context, entry.metadata.name, rollout);
}

function untilDue({ app, schemas }: EntryContext, name: string, { soakEndsAt = Infinity }: EntryRollout): Result {
  return requeueAfter(Math.min(schemas.untilDue(name), Math.max(soakEndsAt - app.clock.now(), 0)));
}

/** The rollout stays where it is, and each instance keeps its revision. */
async function report(context: EntryContext, { entry, crd, now }: Facts, update: EntryStatusUpdate): Promise<Result> {
  const { app, schemas } = context;
  const members = crd && !conflictWith(entry, crd) ? cachedMembers(context, entry) : undefined;
  const observedGeneration = entry.metadata.generation ?? 0;
  await app.client.patchStatus(CatalogEntries, entry, (live) => {
    if (live.metadata.generation !== observedGeneration) return undefined;
    const counts =
      members && countsOf(membersOfEntry(live, entryRevisionsOf(live)[0], members.instances, members.releases));
    const conditions = conditionsFor(live, update, now);
    return { ...live, status: { ...live.status, ...counts, observedGeneration, conditions } };
  });
  if (update.state === 'working') return requeueAfter(SOON);
  return requeueAfter(update.isPermanent ? schemas.untilDue(entry.metadata.name) : app.settings.recheck);
}
