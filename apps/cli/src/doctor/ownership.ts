import { LOCAL_CLUSTER, type OwnerRef, type Release } from '@belay/api';
import { destinationOf, locationOf, ownerRefOf, type HelmRelease } from '@belay/flux';
import { isTerminating } from '@belay/k8s';
import { describeOwner, listSome, storageOf } from '@belay/releases';
import type { CommandLines } from '../command-lines';
import { groupBy } from '../groups';
import { isDeniedAccess, releaseRef } from '../status/summary';
import { storageId, type Controllers } from './controllers';
import { MOST_COMMANDS, step, type Contested, type NextStep } from './finding';

/** Releases that more than one object wants. */
export function findContested({ releases, helmReleases, records }: Controllers, run: CommandLines): Contested[] {
  const owners = new Set(records.flatMap(({ spec }) => (spec.phase === 'Orphaned' ? [] : spec.owner.uid)));
  // A release's objects are annotated with its name and their own namespace, so a HelmRelease contests the name there
  // too.
  const byTarget = groupBy([...helmReleases.values()].flat(), (each) => {
    const { name, storageNamespace, targetNamespace: namespace } = locationOf(each);
    const isApart = destinationOf(each).cluster === 'local' && namespace !== storageNamespace;
    return isApart ? storageId({ namespace, name }) : undefined;
  });

  return [...new Set([...releases.keys(), ...helmReleases.keys()])].flatMap((id) => {
    const ours = (releases.get(id) ?? []).filter((each) => !isTerminating(each) && !isDeniedAccess(each));
    const fluxes = [...(helmReleases.get(id) ?? []), ...((ours.length > 0 && byTarget.get(id)) || [])];
    const cluster = id.slice(0, id.indexOf(' '));
    const contest = fluxes.length > 0 ? withFlux(fluxes, ours, run) : amongReleases(ours, owners, run);
    const claimants = [...fluxes.map(ownerRefOf), ...ours.map(releaseRef)];
    return contest ? { type: 'contested', ...contest, ...(cluster !== LOCAL_CLUSTER && { cluster }), claimants } : [];
  });
}

type Contest = Pick<Contested, 'namespace' | 'name' | 'cause' | 'next'>;

function amongReleases(
  releases: readonly Release[],
  owners: ReadonlySet<string>,
  run: CommandLines,
): Contest | undefined {
  const [first] = releases;
  const conflicted = releases.filter(({ status }) => status.cause?.type === 'OwnedByAnother');
  if (!first || (releases.length === 1 && conflicted.length === 0)) return undefined;

  const others = releases.filter((each) => !conflicted.includes(each));
  const owner =
    releases.find(({ metadata }) => owners.has(metadata.uid)) ?? (others.length === 1 ? others[0] : undefined);
  const waiting = releases.filter((each) => each !== owner).map(releaseRef);
  const wait = `${names(waiting)} ${waiting.length === 1 ? 'waits' : 'wait'} in line`;
  if (!owner && conflicted.length < releases.length) {
    const cause = `${names(waiting)} all name it. Belay gives it to one, and the others wait.`;
    return {
      ...storageOf(first),
      cause,
      next: [step('Keep one, and create the others again with another releaseName.')],
    };
  }
  const cause = `${owner ? describeOwner(releaseRef(owner)) : 'An object that is not shown here'} owns it, and ${wait}.`;
  return { ...storageOf(first), cause, next: [deleteWaiting(waiting, run)] };
}

function withFlux(
  helmReleases: readonly HelmRelease[],
  releases: readonly Release[],
  run: CommandLines,
): Contest | undefined {
  const [first, ...rivals] = helmReleases.toSorted((a, b) =>
    a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp),
  );
  if (!first || rivals.length + releases.length === 0) return undefined;
  const { name, storageNamespace: namespace } = locationOf(first);
  const where = releases[0] ? storageOf(releases[0]) : { namespace, name };
  const waiting = releases.map(releaseRef);
  const also = waiting.length > 0 ? ` ${names(waiting)} ${waiting.length === 1 ? 'names' : 'name'} it too.` : '';
  const next =
    waiting.length > 0 ? [step(`Keep either the HelmRelease or the Release. Flux does not see Belay's lock.`)] : [];
  if (rivals.length === 0)
    return { ...where, cause: `Flux drives it through ${describeOwner(ownerRefOf(first))}.${also}`, next };

  const commands = rivals.slice(0, MOST_COMMANDS).flatMap(({ metadata }) => {
    const object = ['helmrelease', metadata.name, '-n', metadata.namespace];
    return `${run.flux('suspend', ...object)} && ${run.kubectl('delete', ...object)}`;
  });
  return {
    ...where,
    cause: `${names([first, ...rivals].map(ownerRefOf))} upgrade it over each other, and deleting any of them uninstalls it.${also}`,
    next: [
      step('Keep one. Flux does not uninstall a suspended HelmRelease, so to keep the oldest:', ...commands),
      ...next,
    ],
  };
}

function deleteWaiting(waiting: readonly OwnerRef[], run: CommandLines): NextStep {
  return step(
    'If the wait is not meant, delete what waits, which touches no workload. To run both, create it again with another releaseName.',
    ...waiting.slice(0, MOST_COMMANDS).map((each) => run.onRelease('delete', each)),
  );
}

function names(owners: readonly OwnerRef[]): string {
  const described = owners.map(describeOwner);
  return described.length === 2 ? described.join(' and ') : listSome(described);
}
