import { Releases, type Plan, type Release } from '@belay/api';
import type { Session } from '../cluster';
import { notEmpty, type BelayCommand } from '../command';
import { getRelease } from '../read/releases';
import { approveStage } from '../rollouts/steer';
import { parseTarget } from '../rollouts/target';
import { hasAnswered, summarizeRelease } from '../status/summary';
import { afterApproval } from '../steering/outcomes';
import { describeChanges } from '../steering/plan';
import {
  assertMayWait,
  assertNotDeleted,
  commandOn,
  nameOf,
  warnOfOutage,
  writeApproval,
  type RequestOptions,
} from '../steering/request';
import { awaitOutcomes } from '../steering/wait';
import { print, say, withProgress } from '../terminal/output';
import { screenOf } from '../terminal/screen';
import { Table } from '../terminal/table';

type Options = RequestOptions & { plan?: string };

export function addApprove(program: BelayCommand): void {
  program
    .command('approve')
    .description('show the upgrade or the stage that waits for approval, and let it go ahead')
    .targetArgument('<name>', 'the Release')
    .option('--plan <id>', 'approve only if this is still the plan that waits', notEmpty)
    .namespaceFlag()
    .waitFlags()
    .belayNamespaceFlag()
    .examples({
      'Whatever waits now': 'belay approve web -n shop',
      'Only the plan that was reviewed': 'belay approve web -n shop --plan 3f9c1a7be204 --wait',
      'The next stage of a rollout': 'belay approve releaseset/web -n shop',
    })
    .clusterAction(approve);
}

async function approve(session: Session, name: string, options: Options): Promise<void> {
  const target = parseTarget(name);
  if (target) return approveStage(session, target, options);
  const release = await withProgress('Reading the cluster', () => getRelease(session, name));
  const plan = awaitedPlan(session, release);
  await assertMayWait(session, options);
  show(session, release, plan);
  if (options.plan !== undefined && options.plan !== plan.id) {
    throw new Error(
      `The plan that waits is ${plan.id}, not ${options.plan}: the inputs may have changed since that one was seen. Nothing was approved.`,
    );
  }

  await writeApproval(session, release.metadata, { kind: Releases, metadata: release.metadata }, plan.id);
  say(`Plan ${plan.id} is approved.`);
  await warnOfOutage(session, options, [release]);
  if (options.wait) await awaitOutcomes(session, [{ release, judge: afterApproval(release, plan) }], options.timeout);
}

function awaitedPlan(session: Session, release: Release): Plan {
  assertNotDeleted(release);
  if (!hasAnswered(release)) {
    throw new Error(
      `Belay has not reported on the latest change of ${nameOf(release)} yet, so there is no current plan. Nothing was approved. Try again in a moment.`,
    );
  }
  if (release.status.plan) return release.status.plan;
  const { reason, state } = summarizeRelease(release);
  const more = state === 'ready' ? '' : ` See: ${commandOn(session, 'why', release)}`;
  throw new Error(`${nameOf(release)} has no upgrade that waits for approval: its status is ${reason}.${more}`);
}

function show(session: Session, release: Release, plan: Plan): void {
  const from = release.status.chartVersion;
  const version = from && from !== plan.chartVersion ? `${from} -> ${plan.chartVersion}` : plan.chartVersion;
  say(
    { text: `Plan ${plan.id} of ${nameOf(release)}`, tone: 'strong' },
    `, chart version ${version}: it ${plan.summary}.`,
  );
  print(new Table(screenOf()).render(describeChanges(plan).map(({ label, text }) => [`  ${label}`, text])));
  say({ text: `For every object and field, run: ${commandOn(session, 'diff', release)}`, tone: 'faint' });
}
