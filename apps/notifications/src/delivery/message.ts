// What a message says, in any format.
import type { EventSubject, EventType, QueuedEvent, ReleaseId, TrackedProblem } from '@belay/api';
import { formatKey } from '@belay/k8s';
import { shellWord } from '@belay/releases';
import type { Subject } from '../subjects/subject';
import { cut, printable } from '../text';

/** In bytes. With the rest of a message it fits Teams' 28 KB. */
const LONGEST_TEXT = 4096;

/** One thing to tell: an event with no end, the start of a problem, or its end. */
export type Item =
  | { phase: 'event'; entry: QueuedEvent }
  | { phase: 'start'; entry: TrackedProblem }
  | { phase: 'end'; entry: TrackedProblem; end: NonNullable<TrackedProblem['end']> };

export interface Message {
  phase: Item['phase'];
  /** The id, the type and the time of the event, also in the message about the end of its problem. */
  id: string;
  type: EventType;
  time: string;
  end?: { time: string; isRecovery: boolean };
  object: EventSubject;
  release?: ReleaseId;
  revision?: number;
  /** BELAY_CLUSTER_NAME. */
  cluster?: string;
  /** The other cluster that the release is in. */
  target?: string;
  title: string;
  reason: string;
  cause?: string;
  text: string;
  nextStep: string;
}

/** One POST to a receiver, as a format makes it of messages. */
export interface ReceiverRequest {
  url: URL;
  /** JSON by default. */
  contentType?: string;
  body: unknown;
}

const HEADLINES: Record<EventType, string> = {
  'ownership.granted': 'owns its Helm release',
  'ownership.conflicted': 'cannot have its Helm release',
  'ownership.released': 'gives up its Helm release',
  'release.deployed': 'was deployed',
  'release.failed': 'failed',
  'release.repaired': 'was repaired',
  'release.held': 'holds a change back',
  'release.drifted': 'has drifted',
  'release.degraded': 'is unhealthy',
  'release.recovered': 'recovered',
  'release.uninstalled': 'was uninstalled',
  'release.orphaned': 'left something running',
  'metadata.restored': 'had its metadata restored',
  'rollout.held': 'waits in its rollout',
  'rollout.halted': 'has halted its rollout',
  'rollout.finished': 'has finished its rollout',
};

const NEEDS_NOTHING: readonly EventType[] = [
  'ownership.granted',
  'ownership.released',
  'release.deployed',
  'release.recovered',
  'release.uninstalled',
  'rollout.finished',
];

export function toMessage(item: Item, subject: Subject | undefined, cluster: string | undefined): Message {
  const { id, type, time, object, release, revision } = item.entry;
  const end = item.phase === 'end' ? item.end : undefined;
  const finding = item.phase === 'start' ? subject?.findings[type] : undefined;
  const stored = { cause: undefined, ...item.entry };
  // The object's status has the newest words, and has them in full.
  const { reason, message, cause } = end
    ? { ...end, cause: undefined }
    : finding?.state === 'present'
      ? finding
      : stored;
  // A halt ends when a fix starts, which may yet fail too.
  const recovery = type === 'rollout.halted' ? 'goes on with its rollout' : 'recovered';
  const ending = end?.isRecovery ? recovery : `no longer has the problem ${item.entry.reason}`;
  return {
    phase: item.phase,
    id,
    type,
    time,
    end,
    object,
    release: release ?? subject?.release,
    revision: (end && subject?.revision) ?? revision,
    cluster,
    target: subject?.target,
    title: printable(`${object.kind} ${formatKey(object)} ${end ? ending : (HEADLINES[type] ?? type)}`),
    reason: printable(reason),
    cause,
    text: cut(printable(message), LONGEST_TEXT),
    nextStep: end || NEEDS_NOTHING.includes(type) ? 'Nothing to do.' : `Run: ${printable(commandFor(object))}`,
  };
}

function commandFor({ kind, namespace, name }: EventSubject): string {
  return [...explainerOf(kind, name), ...(namespace ? ['-n', namespace] : [])].map(shellWord).join(' ');
}

function explainerOf(kind: string, name: string): string[] {
  if (kind === 'Release' || kind === 'HelmRelease') return ['belay', 'why', name];
  if (kind === 'ReleaseSet' || kind === 'CatalogEntry') return ['belay', 'why', `${kind.toLowerCase()}/${name}`];
  return ['kubectl', 'describe', kind.toLowerCase(), name];
}
