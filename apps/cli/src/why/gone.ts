import { crdName, LOCAL_CLUSTER, Ownerships, Releases, type Ownership } from '@belay/api';
import { describeOwner, describeRelease, targetOf } from '@belay/releases';
import { named, type CommandLines } from '../command-lines';
import { isOrphan, summarizeOrphan, type ObjectSummary } from '../status/summary';
import { age } from '../terminal/time';
import { describeStorage, detail, leftoversOf } from './details';
import { suggestion, type PartialAnswer } from './explanation';
import type { WhyFacts } from './facts';

/** A Release that no longer exists, from what it left: a record, or only events. */
export function explainGone(facts: WhyFacts, run: CommandLines): PartialAnswer | undefined {
  const { key, records, timeline, now } = facts;
  const stillOwned = records.find((record) => !isOrphan(record));
  const [orphan, ...others] = records.filter(isOrphan);
  if (orphan && !stillOwned) return explainOrphan(orphan, others, now, run);

  const gone = (uid: string, message: string): ObjectSummary => {
    const marks = { state: 'gone', reason: 'Gone', suspended: false, deleting: false } as const;
    return { kind: Releases.kind, ...key, uid, ...marks, message };
  };
  if (stillOwned) {
    const { owner, release, intent, uninstall } = stillOwned.spec;
    const cause = `The Release is gone, and the record of ${describeRelease(release)} still names it as the owner.`;
    const outlook = intent
      ? 'removes the first install that it left unfinished'
      : 'leaves what runs, and records it as orphaned';
    return {
      object: { ...gone(owner.uid, cause), release },
      cause,
      details: leftoversOf(stillOwned),
      next:
        uninstall === 'Done'
          ? 'It is uninstalled. Belay deletes the record.'
          : `Unless another Release takes over, Belay ${outlook}.`,
      actions: [],
      awaited: ['ownership', 'finalizer'],
    };
  }

  const last = timeline.at(-1);
  if (!last) return undefined;
  // An earlier Release of this name may have ended in another way.
  const ending = timeline.findLast(
    ({ object, type, reason }) =>
      object.uid === last.object.uid &&
      (type === 'release.uninstalled' || type === 'release.orphaned' || reason === 'HandedOver'),
  );
  const cause = `The Release no longer exists.${ending ? ` ${ending.message}` : ''}`;
  return { object: gone(last.object.uid, cause), cause, details: [], next: 'Nothing.', actions: [], awaited: [] };
}

function explainOrphan(record: Ownership, others: readonly Ownership[], now: number, run: CommandLines): PartialAnswer {
  const object = summarizeOrphan(record);
  const { owner, release, orphaned } = record.spec;
  const isLocal = release.cluster === LOCAL_CLUSTER;
  const { namespace } = targetOf(record);
  const target = namespace === owner.namespace ? '' : `, targetNamespace: ${namespace}`;
  // Helm's CLI looks for the objects in the namespace of the history, and would delete any of their names there.
  const removal =
    namespace === release.namespace
      ? suggestion("Remove it, if Helm's storage is still there", run.helm('uninstall', ...named(release)))
      : suggestion('See how to remove it', run.belay('doctor', ...named(release)));
  return {
    object,
    cause: `${describeOwner(owner)} was deleted${orphaned ? ` ${age(orphaned.at, now)} ago` : ''}. ${object.message}`,
    details: [
      ...detail('Helm', describeStorage(object)),
      ...leftoversOf(record),
      ...detail('Also', others.map(({ spec }) => `${describeRelease(spec.release)} is orphaned too.`).join(' ')),
    ],
    next: 'Belay touches none of it. It keeps the list up to date, and deletes the record once nothing is left.',
    actions: [
      suggestion(`Keep it: create a Release with releaseName: ${release.name}${target} and adopt: true`),
      ...(isLocal && record.spec.inventory ? [removal] : []),
      suggestion('See all that is left', run.kubectl('get', crdName(Ownerships), record.metadata.name, '-o', 'yaml')),
    ],
    awaited: ['finalizer'],
  };
}
