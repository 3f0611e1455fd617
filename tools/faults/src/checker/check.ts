import { ReleaseSets } from '@belay/api';
import { toChanges } from './changes';
import { deletable } from './deletable';
import { handsOff } from './hands-off';
import { neverStuck } from './never-stuck';
import { noDataLoss } from './no-data-loss';
import { noOrphan } from './no-orphan';
import { noSurpriseUninstall } from './no-surprise-uninstall';
import { once } from './once';
import { oneOwner } from './one-owner';
import { SET_GUARANTEES } from './sets';
import { timelinesOf, type Evidence, type Invariant } from './timeline';

export const GUARANTEES = {
  'One owner': oneOwner,
  Once: once,
  'Never stuck': neverStuck,
  'No orphan': noOrphan,
  Deletable: deletable,
  'No surprise uninstall': noSurpriseUninstall,
  'No data loss': noDataLoss,
  'Hands off': handsOff,
} satisfies Record<string, Invariant[]>;

export interface Violation {
  /** One of `GUARANTEES` or `SET_GUARANTEES`, or `Inconclusive` if the audit log has a gap. */
  guarantee: string;
  /** As in `shop/web`. */
  release: string;
  message: string;
}

/** Checks the guarantees on a run that has become idle. No status and no event of Belay's is read. */
export function check(evidence: Evidence): Violation[] {
  const sets = toChanges(evidence.writes.filter(({ resource }) => resource === ReleaseSets.plural));
  return timelinesOf(evidence).flatMap((timeline, _, all) => {
    const { release } = timeline;
    const judge = ([guarantee, rules]: [string, Invariant[]]): Violation[] =>
      rules.flatMap((rule) => [...rule(timeline)].map((message) => ({ guarantee, release, message })));
    const ofSets = Object.entries(SET_GUARANTEES).map(([guarantee, rule]): [string, Invariant[]] => [
      guarantee,
      [(member) => rule(member, all, sets)],
    ]);
    if (timeline.isComplete) return [...Object.entries(GUARANTEES), ...ofSets].flatMap(judge);
    // The audit log omits the objects that go with a deleted Namespace, so that deletion can explain the gap.
    const message = 'the audit log does not add up to the final objects';
    return [{ guarantee: 'Inconclusive', release, message }, ...judge(['No data loss', noDataLoss])];
  });
}

export function describeViolation({ guarantee, release, message }: Violation): string {
  return `${guarantee}, ${release}: ${message}.`;
}
