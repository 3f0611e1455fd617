import { deletable } from './deletable';
import { handsOff } from './hands-off';
import { neverStuck } from './never-stuck';
import { noDataLoss } from './no-data-loss';
import { noOrphan } from './no-orphan';
import { noSurpriseUninstall } from './no-surprise-uninstall';
import { once } from './once';
import { oneOwner } from './one-owner';
import { storiesOf, type Evidence, type Rule } from './story';

export const GUARANTEES = {
  'One owner': oneOwner,
  Once: once,
  'Never stuck': neverStuck,
  'No orphan': noOrphan,
  Deletable: deletable,
  'No surprise uninstall': noSurpriseUninstall,
  'No data loss': noDataLoss,
  'Hands off': handsOff,
} satisfies Record<string, Rule[]>;

export interface Violation {
  /** One of `GUARANTEES`, or `No verdict`. */
  guarantee: string;
  /** As in `shop/web`. */
  release: string;
  message: string;
}

/** Judges a run that has come to rest. It reads no status and no event of Belay's. */
export function check(evidence: Evidence): Violation[] {
  return storiesOf(evidence).flatMap((story) => {
    const { release } = story;
    const judge = ([guarantee, rules]: [string, Rule[]]): Violation[] =>
      rules.flatMap((rule) => [...rule(story)].map((message) => ({ guarantee, release, message })));
    if (story.isWhole) return Object.entries(GUARANTEES).flatMap(judge);
    // The deletion of a Namespace is itself a cause of such a gap: the log does not list what goes with it.
    const message = 'the audit log does not add up to the final objects';
    return [{ guarantee: 'No verdict', release, message }, ...judge(['No data loss', noDataLoss])];
  });
}

export function describeViolation({ guarantee, release, message }: Violation): string {
  return `${guarantee}, ${release}: ${message}.`;
}
