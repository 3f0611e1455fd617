import { LOCAL_CLUSTER, type Ownership } from '@belay/api';
import { destinationOf, inventoryOf, locationOf } from '@belay/flux';
import { formatKey, isTerminating, type ObjectRef } from '@belay/k8s';
import { describeOwner, hasMovedTo, notIn, sentence, targetOf } from '@belay/releases';
import type { CommandLines } from '../command-lines';
import type { Controllers } from './controllers';
import { MOST_COMMANDS, step, type NextStep, type Orphaned } from './finding';
import type { NamespacedName } from './storage';

/** What a deletion left behind. `isStored` is undefined where Helm's storage was not looked at. */
export function toOrphaned(
  record: Ownership,
  controllers: Controllers,
  isStored: boolean | undefined,
  run: CommandLines,
): Orphaned | undefined {
  const { release, owner, phase, orphaned, targetNamespace, unlistedLeftovers } = record.spec;
  const inUse = objectsInUse(record, controllers);
  // Flux lists nothing until it has deployed, and may be about to take any of them.
  const leftovers = inUse?.length === 0 ? [] : notIn(inUse ?? [], record.spec.leftovers ?? []);
  const isOrphaned = phase === 'Orphaned' && !inUse;
  if (!isOrphaned && leftovers.length === 0) return undefined;
  const { cluster, namespace, name } = release;
  const isLocal = cluster === LOCAL_CLUSTER;
  // Once the release has a new owner, the record no longer names the one that left.
  const who = isOrphaned ? `${describeOwner(owner)} left it behind` : 'An earlier owner left objects behind';

  const storage = isOrphaned && isStored !== false ? { namespace, name } : undefined;
  const more = unlistedLeftovers ? ` Its record had no room for ${unlistedLeftovers} more objects.` : '';
  const where = targetNamespace ? ` in namespace ${targetNamespace}` : '';
  return {
    type: 'orphaned',
    namespace,
    name,
    ...(!isLocal && { cluster }),
    cause: (orphaned ? `${who}: ${sentence(orphaned.because)}` : `${who}.`) + more,
    since: orphaned?.at,
    leftovers,
    next: [
      ...(storage ? [step(`To keep it, create a Release${where} with releaseName: ${name} and adopt: true.`)] : []),
      ...(isLocal ? removalSteps({ storage, target: targetOf(record), leftovers }, run) : []),
    ],
  };
}

/**
 * What the release's present owner lists, if an orphan's record is out of date. Belay may be stopped, or not be
 * following that HelmRelease.
 */
function objectsInUse(record: Ownership, { helmReleases, records }: Controllers): ObjectRef[] | undefined {
  if (record.spec.phase !== 'Orphaned') return undefined;
  const isLocal = record.spec.release.cluster === LOCAL_CLUSTER;
  const helmRelease = [...helmReleases.values()].flat().find((each) => {
    const { name, targetNamespace: namespace } = locationOf(each);
    const isHere = isLocal && destinationOf(each).cluster === 'local';
    return isHere && !isTerminating(each) && formatKey({ namespace, name }) === formatKey(targetOf(record));
  });
  if (helmRelease) return inventoryOf(helmRelease);
  return records.find((other) => hasMovedTo(record, other))?.spec.inventory?.objects;
}

/** `storage` is set if the history is to go too. */
export function removalSteps(
  { storage, target, leftovers }: { storage?: NamespacedName; target: NamespacedName; leftovers: readonly ObjectRef[] },
  run: CommandLines,
): NextStep[] {
  // Helm's CLI looks for the objects in the namespace of the history, and would delete any of their names there.
  if (storage?.namespace === target.namespace) {
    return [step('To remove it:', run.helm('uninstall', storage.name, '-n', storage.namespace))];
  }
  const some = leftovers.slice(0, MOST_COMMANDS);
  const which = some.length < leftovers.length ? `the first ${some.length} (-o yaml lists all)` : 'what is left';
  const history = storage && ['secrets', '-n', storage.namespace, '-l', `owner=helm,name=${storage.name}`];
  return [
    ...(some.length > 0 ? [step(`To remove ${which}:`, ...some.map((ref) => deleteCommand(ref, run)))] : []),
    ...(history ? [step('Last, to remove its history:', run.kubectl('delete', ...history))] : []),
  ];
}

/** The names come from a chart. As `type/name` none can pass for a flag. */
function deleteCommand({ apiVersion, kind, namespace, name }: ObjectRef, run: CommandLines): string {
  const group = apiVersion.includes('/') ? `.${apiVersion.slice(0, apiVersion.indexOf('/'))}` : '';
  return run.kubectl('delete', `${kind.toLowerCase()}${group}/${name}`, ...(namespace ? ['-n', namespace] : []));
}
