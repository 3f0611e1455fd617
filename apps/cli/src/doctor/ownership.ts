import { LOCAL_CLUSTER, type OwnerRef, type Release } from '@belay/api';
import { destinationOf, locationOf, ownerRefOf, type HelmRelease } from '@belay/flux';
import { isTerminating } from '@belay/k8s';
import { describeOwner, listSome, readyCondition, storageOf } from '@belay/releases';
import { groupBy, seatKey, type Controllers } from './controllers';
import { MOST_COMMANDS, step, type Contested, type Shell, type Step } from './finding';
import { releaseRef } from './triage';

/** Releases that more than one object wants. */
export function findContested({ releases, helmReleases, records }: Controllers, shell: Shell): Contested[] {
  const owners = new Set(records.flatMap(({ spec }) => (spec.phase === 'Orphaned' ? [] : spec.owner.uid)));
  // A release's objects bear its name and their own namespace, so a HelmRelease contests the name there too.
  const byTarget = groupBy([...helmReleases.values()].flat(), (each) => {
    const { name, storageNamespace, targetNamespace: namespace } = locationOf(each);
    const isApart = destinationOf(each).cluster === 'local' && namespace !== storageNamespace;
    return isApart ? seatKey({ namespace, name }) : undefined;
  });

  return [...new Set([...releases.keys(), ...helmReleases.keys()])].flatMap((recordKey) => {
    const ours = (releases.get(recordKey) ?? []).filter(isContender);
    const fluxes = [...(helmReleases.get(recordKey) ?? []), ...((ours.length > 0 && byTarget.get(recordKey)) || [])];
    const cluster = recordKey.slice(0, recordKey.indexOf(' '));
    const contest = fluxes.length > 0 ? withFlux(fluxes, ours, shell) : amongReleases(ours, owners, shell);
    const claimants = [...fluxes.map(ownerRefOf), ...ours.map(releaseRef)];
    return contest ? { type: 'contested', ...contest, ...(cluster !== LOCAL_CLUSTER && { cluster }), claimants } : [];
  });
}

type Contest = Pick<Contested, 'namespace' | 'name' | 'cause' | 'next'>;

function isContender(release: Release): boolean {
  return !isTerminating(release) && readyCondition(release)?.reason !== 'AccessDenied';
}

function amongReleases(releases: readonly Release[], owners: ReadonlySet<string>, shell: Shell): Contest | undefined {
  const [first] = releases;
  const conflicted = releases.filter((each) => readyCondition(each)?.reason === 'OwnershipConflict');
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
  return { ...storageOf(first), cause, next: [deleteWaiting(waiting, shell)] };
}

function withFlux(
  helmReleases: readonly HelmRelease[],
  releases: readonly Release[],
  shell: Shell,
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
    return `${shell('flux', 'suspend', ...object)} && ${shell('kubectl', 'delete', ...object)}`;
  });
  return {
    ...where,
    cause: `${names([first, ...rivals].map(ownerRefOf))} upgrade it over each other, and deleting any of them uninstalls it.${also}`,
    next: [
      step('Keep one. Flux lets a suspended HelmRelease go without an uninstall, so to keep the oldest:', ...commands),
      ...next,
    ],
  };
}

function deleteWaiting(waiting: readonly OwnerRef[], shell: Shell): Step {
  return step(
    'If the wait is not meant, delete what waits, which touches no workload. To run both, create it again with another releaseName.',
    ...waiting
      .slice(0, MOST_COMMANDS)
      .map(({ namespace, name }) => shell('kubectl', 'delete', 'releases.belay.dev', name, '-n', namespace)),
  );
}

function names(owners: readonly OwnerRef[]): string {
  const described = owners.map(describeOwner);
  return described.length === 2 ? described.join(' and ') : listSome(described);
}
