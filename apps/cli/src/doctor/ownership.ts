import { LOCAL_CLUSTER, type OwnerRef, type Ownership, type Release } from '@belay/api';
import { destinationOf, locationOf, ownerRefOf, type HelmRelease } from '@belay/flux';
import { describeObject } from '@belay/helm';
import { isTerminating, type ObjectRef } from '@belay/k8s';
import { describeOwner, listSome, readyCondition, sentence, storageOf } from '@belay/releases';
import { groupBy, seatKey, type Controllers } from './controllers';
import { step, type Contested, type Orphaned, type Shell, type Step } from './finding';
import { releaseRef } from './triage';

const MOST_COMMANDS = 5;

/** Releases that more than one object wants. */
export function findContested({ releases, helmReleases, records }: Controllers, shell: Shell): Contested[] {
  const owners = new Set(records.flatMap(({ spec }) => (spec.phase === 'Orphaned' ? [] : spec.owner.uid)));
  // A release's objects bear its name and their own namespace, so a HelmRelease contests the name there too.
  const byTarget = groupBy([...helmReleases.values()].flat(), (each) => {
    const { name, storageNamespace, targetNamespace: namespace } = locationOf(each);
    const isApart = destinationOf(each).cluster === 'local' && namespace !== storageNamespace;
    return isApart ? seatKey({ namespace, name }) : undefined;
  });

  return [...new Set([...releases.keys(), ...helmReleases.keys()])].flatMap((seat) => {
    const ours = (releases.get(seat) ?? []).filter(isContender);
    const fluxes = [...(helmReleases.get(seat) ?? []), ...((ours.length > 0 && byTarget.get(seat)) || [])];
    const cluster = seat.slice(0, seat.indexOf(' '));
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

/** What a deletion left behind. `isStored` is undefined where Helm's storage was not looked at. */
export function toOrphaned({ spec }: Ownership, isStored: boolean | undefined, shell: Shell): Orphaned | undefined {
  const { release, owner, phase, orphaned, leftovers = [] } = spec;
  if (phase !== 'Orphaned' && leftovers.length === 0) return undefined;
  const { cluster, namespace, name } = release;
  const isLocal = cluster === LOCAL_CLUSTER;
  // Once the release has a new owner, the record no longer names the one that left.
  const who = phase === 'Orphaned' ? `${describeOwner(owner)} left it behind` : 'An earlier owner left objects behind';

  const next: Step[] = [];
  if (phase === 'Orphaned' && isStored !== false) {
    const where = spec.targetNamespace ? ` in namespace ${spec.targetNamespace}` : '';
    next.push(step(`To keep it, create a Release${where} with releaseName: ${name} and adopt: true.`));
    if (isLocal) next.push(step('To remove it:', shell('helm', 'uninstall', name, '-n', namespace)));
  } else if (isLocal && leftovers.length > 0) {
    const some = leftovers.slice(0, MOST_COMMANDS);
    const which = some.length < leftovers.length ? `the first ${some.length} (-o yaml lists all)` : 'what is left';
    next.push(step(`To remove ${which}:`, ...some.map((ref) => deleteCommand(ref, shell))));
  }
  return {
    type: 'orphaned',
    namespace,
    name,
    ...(!isLocal && { cluster }),
    cause: orphaned ? `${who}: ${sentence(orphaned.because)}` : `${who}.`,
    since: orphaned?.at,
    leftovers,
    next,
  };
}

export function describeLeftovers(leftovers: readonly ObjectRef[]): string {
  return listSome(leftovers.map(describeObject), 10);
}

/** The names come from a chart. As `type/name` none can pass for a flag. */
function deleteCommand({ apiVersion, kind, namespace, name }: ObjectRef, shell: Shell): string {
  const group = apiVersion.includes('/') ? `.${apiVersion.slice(0, apiVersion.indexOf('/'))}` : '';
  return shell('kubectl', 'delete', `${kind.toLowerCase()}${group}/${name}`, ...(namespace ? ['-n', namespace] : []));
}

function names(owners: readonly OwnerRef[]): string {
  const described = owners.map(describeOwner);
  return described.length === 2 ? described.join(' and ') : listSome(described);
}
