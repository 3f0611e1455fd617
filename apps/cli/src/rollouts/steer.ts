// `belay suspend`, `resume` and `approve` for a ReleaseSet or a CatalogEntry.
import type { RolloutStatus } from '@belay/api';
import { Cache, systemClock } from '@belay/k8s';
import { describeOwner, listSome } from '@belay/releases';
import { approvalNameOf } from '@belay/rollout';
import { mayWatch, userLog, type Session } from '../cluster';
import { byName } from '../read/releases';
import type { Outcome } from '../steering/outcomes';
import { STORED_FOR_LATER, writeApproval, type RequestOptions } from '../steering/request';
import { note, say, warn, withProgress } from '../terminal/output';
import { counted } from '../terminal/text';
import { roughly } from '../terminal/time';
import { getOwner, readRollout } from './read';
import { findWriter, isReportedOn, summarizeMembers, summarizeOwner } from './summary';
import { isSet, kindOf, nounOf, wordsFor, type Owner, type Target } from './target';

function nameOf(owner: Owner): string {
  return describeOwner(summarizeOwner(owner));
}

export async function setSuspended(
  session: Session,
  target: Target,
  isToSuspend: boolean,
  options: RequestOptions,
): Promise<void> {
  const owner = await withProgress('Reading the cluster', () => getOwner(session, target));
  let wasSuspended = false;
  const written = await session.client.patch(target.kind, owner, (live) => {
    wasSuspended = live.spec.suspend === true;
    // Removed, not set to false, so that a tool that applies the object owns no field that it did not write.
    return { ...live, spec: { ...live.spec, suspend: isToSuspend || undefined } } as Owner;
  });
  if (written.outcome === 'gone') throw new Error(`${nameOf(owner)} was deleted meanwhile. Nothing was changed.`);
  const effect = isSet(owner)
    ? 'It creates, changes and deletes no Release. Each goes on with the spec that it has.'
    : "No further instance gets a change of it. Tenants' own edits go on.";
  const outcomes = isToSuspend
    ? [`is suspended. ${effect}`, 'was already suspended.']
    : ['was not suspended.', 'is resumed.'];
  say(`${nameOf(owner)} ${outcomes[Number(wasSuspended)]}`);
  const { outage } = await findWriter(session, owner, options.belayNamespace);
  if (outage) warn(`${outage} ${STORED_FOR_LATER}`);
}

export async function approveStage(
  session: Session,
  target: Target,
  options: RequestOptions & { plan?: string },
): Promise<void> {
  const { run } = session;
  const owner = await withProgress('Reading the cluster', () => getOwner(session, target));
  const { metadata, status } = owner;
  const { plan, stage, reason } = summarizeOwner(owner);
  if (!isReportedOn(owner)) {
    throw new Error(
      `Belay has not reported on the latest change of ${nameOf(owner)} yet, so there is no current plan. Nothing was approved. Try again in a moment.`,
    );
  }
  if (plan === undefined || !status.rollout) {
    const why = run.belay('why', ...wordsFor(owner));
    throw new Error(`${nameOf(owner)} has no stage that waits for approval: its status is ${reason}. See: ${why}`);
  }
  if (options.wait && !(await mayWatch(session, target.kind, metadata.namespace)))
    throw new Error(`You may not watch ${nameOf(owner)}. Leave out --wait and --timeout.`);

  const members = summarizeMembers(await readRollout(session, owner)).filter((each) => each.stage === stage);
  const size = counted(status.rollout.stages.find(({ name }) => name === stage)?.members ?? 0, nounOf(owner));
  const listed = listSome(
    members.map(({ member }) => member),
    10,
  );
  const names = members.length > 0 ? `: ${listed}` : '';
  say({ text: `Plan ${plan} of ${nameOf(owner)}`, tone: 'strong' }, ` starts stage ${stage}, with ${size}${names}.`);
  say({ text: `For every object and field, run: ${run.belay('diff', ...wordsFor(owner))}`, tone: 'faint' });
  if (options.plan !== undefined && options.plan !== plan) {
    throw new Error(
      `The plan that waits is ${plan}, not ${options.plan}: the change or the stage is another than was seen. Nothing was approved.`,
    );
  }

  const belay = await findWriter(session, owner, options.belayNamespace);
  const key = {
    namespace: metadata.namespace ?? belay.namespace,
    name: approvalNameOf(target.kind.kind, metadata.name),
  };
  await writeApproval(session, key, { kind: target.kind, metadata }, plan);
  say(`Plan ${plan} is approved.`);
  if (belay.outage) warn(`${belay.outage} ${STORED_FOR_LATER}`);
  if (!options.wait) return;

  const { isSuccess, message } = (await untilStageEnds(session, owner, status.rollout, options.timeout)) ?? {
    isSuccess: false,
    message: `There is no outcome after ${roughly(options.timeout)}. The approval stands. To see what it waits for, run: ${run.belay('why', ...wordsFor(owner))}`,
  };
  if (!isSuccess) throw new Error(`${nameOf(owner)}: ${message}`);
  say({ text: `${nameOf(owner)}: `, tone: 'good' }, message);
}

/** An approval has worked once the rollout has finished, or waits for the next. Returns nothing while it goes on. */
function afterStageApproval(approved: RolloutStatus, live: Owner | undefined): Outcome | undefined {
  if (!live) return { isSuccess: false, message: 'It was deleted meanwhile.' };
  const { rollout } = live.status;
  if (!rollout || !isReportedOn(live) || rollout.plan === approved.plan) return undefined;
  if (rollout.id !== approved.id) return { isSuccess: false, message: 'Another change has started the rollout again.' };
  const { state, message } = summarizeOwner(live);
  if (rollout.phase === 'Finished' || rollout.phase === 'AwaitingApproval') return { isSuccess: true, message };
  return state === 'stalled' || state === 'paused' ? { isSuccess: false, message } : undefined;
}

/** Prints the progress. Returns undefined if the time is up. */
async function untilStageEnds(
  { client }: Session,
  owner: Owner,
  approved: RolloutStatus,
  timeout: number,
): Promise<Outcome | undefined> {
  const { namespace, name, uid } = owner.metadata;
  const cache = new Cache(client, kindOf(owner), { log: userLog, optional: true, namespace, ...byName(name) });
  const stop = new AbortController();
  let outcome: Outcome | undefined;
  let shown = summarizeOwner(owner).message;
  const see = (): void => {
    const found = cache.cached(owner.metadata);
    const live = found?.metadata.uid === uid ? found : undefined;
    outcome ??= afterStageApproval(approved, live);
    if (outcome || !live) return stop.abort();
    const { message } = summarizeOwner(live);
    if (message !== shown) note({ text: (shown = message), tone: 'faint' });
  };
  cache.onChange(see);
  void cache.synced.then(see);
  const cancel = systemClock.timer(timeout, () => stop.abort());
  await cache.run(stop.signal).finally(cancel);
  return outcome;
}
