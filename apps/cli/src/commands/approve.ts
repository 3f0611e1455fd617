import { Approvals, Releases, type Plan, type Release } from '@belay/api';
import { isForbidden, messageOf } from '@belay/k8s';
import type { Session } from '../cluster';
import { notEmpty, type BelayCommand } from '../command';
import { getRelease } from '../read/releases';
import { hasAnswered, summarizeRelease } from '../status/summary';
import { afterApproval } from '../steering/outcomes';
import { describeChanges } from '../steering/plan';
import {
  assertMayWait,
  assertNotDeleted,
  commandOn,
  nameOf,
  warnOfOutage,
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
    .description('show the upgrade that waits for approval, and let it go ahead')
    .releaseArgument('<name>', 'the Release')
    .option('--plan <id>', 'approve only if this is still the plan that waits', notEmpty)
    .namespaceFlag()
    .waitFlags()
    .belayNamespaceFlag()
    .examples({
      'Whatever waits now': 'belay approve web -n shop',
      'Only the plan that was reviewed': 'belay approve web -n shop --plan 3f9c1a7be204 --wait',
    })
    .clusterAction(approve);
}

async function approve(session: Session, name: string, options: Options): Promise<void> {
  const release = await withProgress('Reading the cluster', () => getRelease(session, name));
  const plan = awaitedPlan(session, release);
  await assertMayWait(session, options);
  show(session, release, plan);
  if (options.plan !== undefined && options.plan !== plan.id) {
    throw new Error(
      `The plan that waits is ${plan.id}, not ${options.plan}: the inputs may have changed since that one was seen. Nothing was approved.`,
    );
  }

  await writeApproval(session, release, plan);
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

/** The id stands for the inputs that the plan was made from, so a change that comes in between is not covered. */
async function writeApproval({ client }: Session, { metadata }: Release, { id }: Plan): Promise<void> {
  const { namespace, name, uid } = metadata;
  const ownerReferences = [{ apiVersion: Releases.apiVersion, kind: Releases.kind, name, uid }];
  try {
    await client.apply(
      Approvals,
      { metadata: { namespace, name, ownerReferences }, spec: { plan: id } },
      { force: true },
    );
  } catch (error) {
    if (!isForbidden(error)) throw error;
    throw new Error(
      `You may not approve Release ${namespace}/${name}. Ask for the role belay-releases-approve. The API server says: ${messageOf(error)}`,
      { cause: error },
    );
  }
}
