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
import { KEEPS_LOOKING, type Advice } from './explanation';
import * as move from './moves';
import type { Scene } from './scene';

/** Who waits for the Helm release that another object owns, first in line first. */
export function waiting({ foreign, claims }: Scene): Claim[] {
  if (!foreign) return [];
  return queueFor(foreign.spec, claims).filter(
    (claim) => isWaiting(claim) && !hasSameName(claim.owner, foreign.spec.owner),
  );
}

export function conflict(scene: Scene): Advice {
  const { claim, claims, foreign, history } = scene;
  if (!foreign && history && storageOwnership(claim, history, claims) === 'owned by another') {
    const holder = claims.find(({ ownerHash }) => ownerHash === labelledOwner(history))?.owner;
    return {
      next: `${KEEPS_LOOKING} once the other Release is gone.`,
      actions: [...move.ask(scene, holder, (name) => `Look at ${name}, whose stamp it bears`), ...move.withdraw(scene)],
    };
  }

  const owner = foreign?.spec.owner;
  const isLeaving = foreign && (foreign.spec.phase === 'Releasing' || claimNamed(owner, foreign, claims)?.terminating);
  const next = `${KEEPS_LOOKING} when its turn comes. Until then it runs no helm for this Release.`;
  if (isLeaving) return { next, actions: move.ask(scene, owner, (name) => `See how the deletion of ${name} goes`) };
  // What the deletion does is too grave to guess at, so it is offered only when it is known to be a hand-over.
  const successor =
    foreign?.spec.chart &&
    succession(waiting(scene), {
      chart: foreign.spec.chart.name,
      revision: history?.at(-1)?.number ?? foreign.spec.inventory?.revision,
      policy: policyOfOwner(foreign, claims),
    });
  const isHeir = successor?.wants === 'same chart' && hasSameName(successor.successor.owner, claim.owner);
  return {
    next,
    actions: [
      ...(isHeir ? move.displace(scene, owner, (name) => `Take over in place, with no uninstall: delete ${name}`) : []),
      ...move.withdraw(scene),
    ],
  };
}
