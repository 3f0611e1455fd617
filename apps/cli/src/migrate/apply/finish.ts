// The steps after the HelmRelease has gone.
import { Releases, type Release } from '@belay/api';
import { HelmReleases } from '@belay/flux';
import { HelmStorage, storageKey } from '@belay/helm';
import { formatKey, isTerminating, type Key } from '@belay/k8s';
import { currentCause, dependenciesOf, isMadeByBelay, labelledOwner, sentence } from '@belay/releases';
import { ifReadable } from '../../cluster';
import { named } from '../../command-lines';
import { withStored } from '../../diff/observe';
import { summarizeRelease } from '../../status/summary';
import { afterDeploy, type Outcome } from '../../steering/outcomes';
import { counted } from '../../terminal/text';
import { say, warn } from '../../terminal/output';
import { roughly } from '../../terminal/time';
import { findApplier, RELEASE_TYPE } from './applier';
import { findOldCharts, findOldDependents, findOldHistories } from './leftovers';
import type { MoveContext } from './move';
import { HelmCharts, marked, markOf, withoutHold } from './objects';
import { until } from './wait';

type Dependency = NonNullable<Release['spec']['dependsOn']>[number];

/** Throws unless the Release is Ready and nothing is left of Flux's. `unready` are the keys of those that have thrown. */
export async function finish(context: MoveContext, key: Key, unready: ReadonlySet<string>): Promise<void> {
  const { session, run } = context;
  const release = await liftHold(context, key);
  await redirectDependents(context, release);

  const blocker = dependenciesOf(release).find((each) => unready.has(each));
  const outcome = blocker
    ? { isSuccess: false, message: `It waits for Release ${blocker}.` }
    : await awaitReady(context, key);
  const isAdopted = await removeLeftovers(context, release);
  if (!outcome.isSuccess || !isAdopted) {
    const history = isAdopted ? '' : '\nUntil then, run no helm uninstall on it.';
    throw new Error(
      `The Release is not Ready, and nothing was uninstalled. ${sentence(outcome.message)}\n` +
        `To see what to do, run: ${run.belay('why', ...named(key))}\n` +
        `Then finish the move: ${run.belay('migrate', ...named(key), '--apply')}${history}`,
    );
  }
  const ready = await session.client.get(Releases, key);
  if (ready) await session.client.patch(Releases, ready, (live) => marked(live, undefined));
  say({ text: `Release ${formatKey(key)}: `, tone: 'good' }, outcome.message);
}

async function liftHold(context: MoveContext, key: Key): Promise<Release> {
  const { client } = context;
  const release = await client.get(Releases, key);
  const written =
    release &&
    (await client.patch(Releases, release, (live) => {
      if (markOf(live)?.deletionPolicy === undefined) return undefined;
      // In a remote cluster, Belay would look for the HelmRelease there.
      const staysWithFlux = (each: Dependency): boolean =>
        !each.kind && !live.spec.kubeConfig && context.helmReleases.has(keyOf(each, live));
      const { apiVersion, kind } = HelmReleases;
      return withDependencies(withoutHold(live), (each) =>
        staysWithFlux(each) ? { apiVersion, kind, ...each } : each,
      );
    }));
  if (!written || written.outcome === 'gone' || isTerminating(written.object))
    throw new Error('The Release was deleted meanwhile. Run this again.');
  return written.object;
}

/** Has the Releases that waited for the HelmRelease wait for the Release. */
async function redirectDependents(context: MoveContext, release: Release): Promise<void> {
  const { client } = context;
  const moved = formatKey(release.metadata);
  for (const dependent of await findOldDependents(context, release)) {
    const subject = `Release ${formatKey(dependent.metadata)}`;
    const redirect = (live: Release): Release =>
      withDependencies(live, (each) => {
        const { apiVersion: _, kind, ...key } = each;
        return kind === HelmReleases.kind && keyOf(each, live) === moved ? key : each;
      });
    const applier = await findApplier(client, dependent, RELEASE_TYPE);
    if (!applier && (await ifReadable(client.patch(Releases, dependent, redirect))))
      say(`${subject} now depends on Release ${moved}.`);
    else
      warn(
        `${subject} depends on HelmRelease ${moved}, which is gone, and will deploy no change. Remove apiVersion and kind from that entry of its dependsOn${applier ? `, in the source of ${applier.name}` : ''}.`,
      );
  }
}

function keyOf({ namespace, name }: Dependency, { metadata }: Release): string {
  return formatKey({ namespace: namespace ?? metadata.namespace, name });
}

function withDependencies(release: Release, change: (dependency: Dependency) => Dependency): Release {
  return { ...release, spec: { ...release.spec, dependsOn: release.spec.dependsOn?.map(change) } };
}

async function awaitReady({ client, options: { timeout } }: MoveContext, key: Key): Promise<Outcome> {
  let last = '';
  const outcome = await until(`Waiting for Release ${formatKey(key)} to be Ready`, timeout, async () => {
    const release = await client.get(Releases, key);
    if (release) last = summarizeRelease(release).message;
    if (!release || currentCause(release) !== 'OwnedByAnother') return afterDeploy(release);
    // The Release yields until Belay has recorded that the HelmRelease is gone.
    const isBack = await ifReadable(client.get(HelmReleases, key));
    return isBack && { isSuccess: false, message: 'Something has made the HelmRelease again.' };
  });
  return outcome ?? { isSuccess: false, message: `After ${roughly(timeout)}, it says: ${last}` };
}

/** Does nothing, and returns false, until the Release has stored a revision: its copy of the history is whole by then. */
function removeLeftovers(context: MoveContext, release: Release): Promise<boolean> {
  return withStored(context, release, async ({ cluster, claim, history }) => {
    if (labelledOwner(history) !== claim.ownerHash || !history.some(isMadeByBelay)) return false;
    for (const old of await findOldHistories(context, release, cluster.storage)) {
      // The newest goes last, because it tells the next run whose history this is.
      for (const revision of old)
        await cluster.storage.delete(HelmStorage, storageKey(revision), { uid: revision.uid });
      say(`Deleted the old history in namespace ${old[0]?.release.namespace}: ${counted(old.length, 'revision')}.`);
    }
    for (const { metadata } of await findOldCharts(context, release)) {
      const subject = `HelmChart ${formatKey(metadata)}, which Flux had made for the HelmRelease`;
      if (await ifReadable(context.client.delete(HelmCharts, metadata, { uid: metadata.uid })))
        say(`Deleted ${subject}.`);
      else warn(`You may not delete ${subject}. Nothing needs it any more.`);
    }
    return true;
  });
}
