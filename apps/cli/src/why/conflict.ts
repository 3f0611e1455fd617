import {
  claimNamed,
  hasSameName,
  isWaiting,
  queueFor,
  policyOfOwner,
  labelledOwner,
  storageOwnership,
  succession,
  type Claim,
} from '@belay/releases';
import { KEEPS_CHECKING, type Advice } from './explanation';
import * as suggest from './suggestions';
import type { ReleaseView } from './release-view';

/** The claims that wait for a Helm release which another object owns, in the order of the queue. */
export function waiting({ foreign, claims }: ReleaseView): Claim[] {
  if (!foreign) return [];
  return queueFor(foreign.spec, claims).filter(
    (claim) => isWaiting(claim) && !hasSameName(claim.owner, foreign.spec.owner),
  );
}

export function conflict(view: ReleaseView): Advice {
  const { claim, claims, foreign, history } = view;
  if (!foreign && history && storageOwnership(claim, history, claims) === 'owned by another') {
    const holder = claims.find(({ ownerHash }) => ownerHash === labelledOwner(history))?.owner;
    return {
      next: `${KEEPS_CHECKING} once the other Release is gone.`,
      actions: [
        ...suggest.ask(view, holder, (name) => `Look at ${name}, whose owner label it has`),
        ...suggest.withdraw(view),
      ],
    };
  }

  const owner = foreign?.spec.owner;
  const isLeaving = foreign && (foreign.spec.phase === 'Releasing' || claimNamed(owner, foreign, claims)?.terminating);
  const next = `${KEEPS_CHECKING} when its turn comes. Until then it runs no helm for this Release.`;
  if (isLeaving) return { next, actions: suggest.ask(view, owner, (name) => `See how the deletion of ${name} goes`) };
  // Deleting the owner could uninstall the release, so that is suggested only when it is known to be a hand-over.
  const successor =
    foreign?.spec.chart &&
    succession(waiting(view), {
      chart: foreign.spec.chart.name,
      revision: history?.at(-1)?.number ?? foreign.spec.inventory?.revision,
      policy: policyOfOwner(foreign, claims),
    });
  const isSuccessor = successor?.wants === 'same chart' && hasSameName(successor.successor.owner, claim.owner);
  return {
    next,
    actions: [
      ...(isSuccessor
        ? suggest.deleteOwner(view, owner, (name) => `Take over in place, with no uninstall: delete ${name}`)
        : []),
      ...suggest.withdraw(view),
    ],
  };
}
