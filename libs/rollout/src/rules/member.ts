// What a rollout needs to know of one member, and how a Release shows it.
import {
  AWAITING_STAGE_ANNOTATION,
  milliseconds,
  ROLLOUT_ANNOTATION,
  type CauseType,
  type Condition,
  type Release,
} from '@belay/api';
import { isTerminating, parseJson, type KubeObject } from '@belay/k8s';
import { currentCause, currentReadiness, healthyCondition, readyCondition, reportedRollback } from '@belay/releases';
import * as z from 'zod';
import type { Labels } from './selector';

export type MemberState =
  /** It has no Release yet. */
  | 'absent'
  /** The rollout has suspended its Release until its turn. */
  | 'held'
  /** Ready and Healthy, for its generation and its newest revision. */
  | 'available'
  /** It was available, and objects have been unready since for less than its timeout, as in a scale-up. */
  | 'scaling'
  | 'progressing'
  /** Its old revision goes on while it waits for an approval or a dependency, or its health cannot be read. */
  | 'waiting'
  | 'failed'
  /** A person has suspended it. */
  | 'suspended'
  | 'rolled back'
  /** It cannot take a change: its cluster does not answer, another object owns its release, or it has no valid spec. */
  | 'blocked'
  /** It takes no part in the rollout. */
  | 'pinned';

const stampSchema = z.object({
  revision: z.string(),
  rollout: z.string().optional(),
  stage: z.string().optional(),
  ticket: z.string().optional(),
  /** The state that it was in already, which therefore says nothing about the change. */
  excuse: z.enum(['failed', 'rolled back']).optional(),
});

/** The annotation `belay.dev/rollout`: which revision a Release was given by which rollout, in the same write as its spec. */
export type Stamp = z.infer<typeof stampSchema>;

export interface MemberStatus {
  state: MemberState;
  isReady: boolean;
  /** Why it is in that state, in the words of its Release. */
  message?: string;
  /** Since when it has been available without a break. */
  availableSince?: number;
  /** When it first was, if nothing worse than `scaling` has come since, and for how long that may last. */
  firstAvailable?: { at: number; timeout: number };
  stamp?: Stamp;
}

export interface Member extends MemberStatus {
  /** Unique in its rollout: a cluster's name, or an instance's namespace and name. */
  name: string;
  /** What the stages select it by. If they are no longer known, it stays in the stage of its stamp. */
  labels: Labels | undefined;
  /** Whether its Release has the spec that today's revision gives it. */
  isUpdated: boolean;
}

export const ABSENT: MemberStatus = { state: 'absent', isReady: false };

/** No template can cause these or cure them. */
const BLOCKING: readonly (CauseType | undefined)[] = [
  'ClusterUnreachable',
  'InvalidKubeConfig',
  'ClusterChanged',
  'OwnedByAnother',
  'NotAdopted',
];
const WAITING: readonly (CauseType | undefined)[] = [
  'AwaitingApproval',
  'DependencyNotReady',
  'ChartSlow',
  'RepairPending',
];

export function memberStatusOf(release: Release): MemberStatus {
  const { state, because } = stateOf(release);
  const [ready, healthy] = [readyCondition(release), healthyCondition(release)];
  const isReady = currentReadiness(release) === 'True';
  const since = (time: string): number =>
    Math.max(Date.parse(time), Date.parse((ready as Condition).lastTransitionTime));
  const first = isReady && release.status.health?.firstHealthyAt;
  return {
    state,
    isReady,
    message: because?.message,
    stamp: stampOf(release),
    ...(state === 'available' && { availableSince: since((healthy as Condition).lastTransitionTime) }),
    ...(first && { firstAvailable: { at: since(first), timeout: milliseconds(release.spec.timeout) } }),
  };
}

/** The first rule that applies wins. */
function stateOf(release: Release): { state: MemberState; because?: Pick<Condition, 'message'> } {
  const [readiness, cause] = [currentReadiness(release), currentCause(release)];
  const because = readiness && readyCondition(release);
  if (isTerminating(release)) return { state: 'blocked', because: { message: 'Its Release is being deleted.' } };
  if (reportedRollback(release)) return { state: 'rolled back', because };
  if (release.spec.suspend && !isHeld(release)) return { state: 'suspended' };
  if (BLOCKING.includes(cause)) return { state: 'blocked', because };
  if (isHeld(release)) return { state: 'held' };
  if (readiness === 'False') return { state: WAITING.includes(cause) ? 'waiting' : 'failed', because };
  if (readiness !== 'True') return { state: 'progressing', because };

  // Until the new revision's objects have been seen, `Healthy` may still be about the old one's.
  const { revision, health } = release.status;
  const healthy = healthyCondition(release);
  if (!healthy || (health && health.revision !== revision)) return { state: 'progressing' };
  if (healthy.status === 'True') return { state: 'available' };
  if (healthy.status === 'False') return { state: 'failed', because: healthy };
  if (health?.firstHealthyAt) return { state: 'scaling', because: healthy };
  return { state: health?.cause ? 'waiting' : 'progressing', because: healthy };
}

/** Whether the Release is suspended by its rollout, and not by a person. */
export function isHeld({ metadata, spec }: Release): boolean {
  return spec.suspend === true && metadata.annotations?.[AWAITING_STAGE_ANNOTATION] !== undefined;
}

export function stampOf({ metadata }: KubeObject): Stamp | undefined {
  return stampSchema.safeParse(parseJson(metadata.annotations?.[ROLLOUT_ANNOTATION] ?? '')).data;
}

export function stampAnnotation(stamp: Stamp): Record<string, string> {
  return { [ROLLOUT_ANNOTATION]: JSON.stringify(stamp) };
}
