import { Releases, type OwnerRef } from '@belay/api';
import {
  claimNamed,
  describeOwner,
  hasSameName,
  isWaiting,
  labelledOwner,
  policyOfOwner,
  queueFor,
  storageOwnership,
  succession,
  type Claim,
} from '@belay/releases';
import { named } from '../command-lines';
import { KEEPS_CHECKING, suggestion, type Advice, type Suggestion } from './explanation';
import type { ReleaseView } from './facts';
import * as suggest from './suggestions';

/** The claims that wait for a Helm release which another object owns, in the order of the queue. */
export function waiting({ foreign, claims }: ReleaseView): Claim[] {
  if (!foreign) return [];
  return queueFor(foreign.spec, claims).filter(
    (claim) => isWaiting(claim) && !hasSameName(claim.owner, foreign.spec.owner),
  );
}

export function conflict(view: ReleaseView): Advice {
  const { claim, claims, foreign, history, run } = view;
  const ask = (other: OwnerRef | undefined, purpose: (who: string) => string): Suggestion[] =>
    other?.kind === Releases.kind ? [suggestion(purpose(describeOwner(other)), run.belay('why', ...named(other)))] : [];
  if (!foreign && history && storageOwnership(claim, history, claims) === 'owned by another') {
    const holder = claims.find(({ ownerHash }) => ownerHash === labelledOwner(history))?.owner;
    return {
      next: `${KEEPS_CHECKING} once the other Release is gone.`,
      actions: [...ask(holder, (name) => `Look at ${name}, whose owner label it has`), ...suggest.withdraw(view)],
    };
  }

  const owner = foreign?.spec.owner;
  const isLeaving = foreign && (foreign.spec.phase === 'Releasing' || claimNamed(owner, foreign, claims)?.terminating);
  const next = `${KEEPS_CHECKING} when its turn comes. Until then it runs no helm for this Release.`;
  if (isLeaving) return { next, actions: ask(owner, (name) => `See how the deletion of ${name} goes`) };
  // Deleting the owner could uninstall the release, so that is suggested only when it is known to be a hand-over.
  const successor =
    foreign?.spec.chart &&
    succession(waiting(view), {
      chart: foreign.spec.chart.name,
      revision: history?.at(-1)?.number ?? foreign.spec.inventory?.revision,
      policy: policyOfOwner(foreign, claims),
    });
  const isSuccessor = successor?.wants === 'same chart' && hasSameName(successor.successor.owner, claim.owner);
  if (!isSuccessor || owner?.kind !== Releases.kind) return { next, actions: suggest.withdraw(view) };
  const purpose = `Take over in place, with no uninstall, as long as this Release keeps its permissions: delete ${describeOwner(owner)}`;
  return { next, actions: [suggestion(purpose, run.onRelease('delete', owner)), ...suggest.withdraw(view)] };
}
