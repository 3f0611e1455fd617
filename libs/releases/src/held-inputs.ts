import { ACCEPT_ANNOTATION, type HeldInput, type Release } from '@belay/api';
import { hash } from './hash';

/**
 * A change keeps its id for as long as the status lists it. If it ends and comes again it gets another, so an
 * acceptance that is still on the Release does not cover it.
 */
export function heldInput({ metadata, status }: Release, change: string): HeldInput {
  const listed = status.heldInputs?.find((held) => held.change === change);
  return listed ?? { change, id: hash([metadata.uid, metadata.resourceVersion, change]).slice(0, 12) };
}

export function isAccepted({ metadata }: Release, { id }: HeldInput): boolean {
  return metadata.annotations?.[ACCEPT_ANNOTATION]?.split(',').includes(id) ?? false;
}

/** Returns the held changes that `belay retry` would accept. */
export function awaitingAcceptance(release: Release): HeldInput[] {
  return (release.status.heldInputs ?? []).filter((held) => !isAccepted(release, held));
}
