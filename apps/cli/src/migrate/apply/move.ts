// A move goes through these writes, and each state between two of them tells the next run where to go on:
//
//   1. Create the source objects, and the Release, held: suspended, and with the deletion policy Orphan.
//   2. Suspend the HelmRelease, once Belay has reported that the Release could take its place.
//   3. Delete the HelmRelease, once Flux has seen the suspension. Flux uninstalls no suspended HelmRelease.
//   4. Lift the hold. The Release adopts the Helm release with one upgrade.
//   5. Remove what Flux left, and then the annotation that marks the Release as being moved.
import type { Release } from '@belay/api';
import type { HelmRelease } from '@belay/flux';
import type { Revision } from '@belay/helm';
import type { Key } from '@belay/k8s';
import type { Session } from '../../cluster';
import type { CommandLines } from '../../command-lines';
import type { ReleaseDiff } from '../../diff/report';
import type { BelayLiveness } from '../../read/liveness';
import type { UserAccess } from '../../read/stored';
import type { PlainOptions } from '../plain/convert';
import type { Applier } from './applier';
import type { FluxObject, NewObject } from './objects';

export interface ApplyOptions extends PlainOptions {
  yes?: boolean;
  allowRestart?: boolean;
  allowSecretChange?: boolean;
  full?: boolean;
  /** The limit for each wait, in milliseconds. */
  timeout: number;
}

/** What the steps of all moves share. */
export interface MoveContext extends UserAccess {
  session: Session;
  run: CommandLines;
  options: ApplyOptions;
  /** Undefined if the user may not read the Leases. */
  belay: BelayLiveness | undefined;
  /** Those that the user could see at the start, without the ones that this run has deleted. */
  helmReleases: Map<string, FluxObject>;
  /** Those that the user could see at the start. */
  releases: Release[];
}

/** One release on its way to Belay, as it was planned. */
export interface Move {
  /** Of the Release, and of the HelmRelease. */
  key: Required<Key>;
  /** As it is, or will be once it is created and no longer held. */
  release: Release;
  /** The Release as the cluster has it. */
  live?: Release;
  helmRelease?: HelmRelease;
  /** The objects that are still to be written. A Release that someone else made is left as it is. */
  wanted?: { release: NewObject; sources: NewObject[] };
  /** Where the history is before the move. */
  storedAt: Required<Key>;
  /** The revision that the plan was made against. */
  newest?: Revision;
  /** Absent once the Release is deploying by itself. */
  diff?: ReleaseDiff;
  /** What would make the HelmRelease again. */
  applier?: Applier;
  warnings: string[];
  /** Why it cannot be moved. */
  refusals: string[];
}
