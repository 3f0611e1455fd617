import {
  fromKubernetesEvent,
  matchesFilter,
  readNatsCredentials,
  readTimeline,
  type EventType,
  type ObjectFilter,
  type ReceivedEvent,
} from '@belay/events';
import { Events, type Client, type KubeEvent, type Selection } from '@belay/k8s';
import type { TextSpan, Tone } from '../terminal/screen';

/** An event, and how many times in a row it happened. Its time is the last of those. */
export interface TimelineEntry extends ReceivedEvent {
  count: number;
}

/** The command line's parsers have checked the filter's fields, so they hold nothing that a selector would read. */
export function selectEvents({ namespace, name }: ObjectFilter): Selection {
  return { namespace, fieldSelector: name && `involvedObject.name=${name}` };
}

/** Returns undefined if the Event is not one of Belay's events about such an object. */
export function toEntry(kubeEvent: KubeEvent, filter: ObjectFilter): TimelineEntry | undefined {
  const event = fromKubernetesEvent(kubeEvent);
  return event && matchesFilter(event, filter) ? { ...event, count: kubeEvent.count ?? 1 } : undefined;
}

export async function readKubernetesEvents(client: Client, filter: ObjectFilter): Promise<TimelineEntry[]> {
  const events = await client.list(Events, selectEvents(filter));
  return inOrder(events.flatMap((event) => toEntry(event, filter) ?? []));
}

export async function readStream(url: string, filter: ObjectFilter): Promise<TimelineEntry[]> {
  const entries: TimelineEntry[] = [];
  const credentials = readNatsCredentials(process.env);
  for await (const event of readTimeline({ url, credentials, filter })) entries.push({ ...event, count: 1 });
  return entries;
}

/** Either source may have lost what the other kept. Where both have an event, the stream has each repeat too. */
export function mergeSources(stream: readonly TimelineEntry[], kubernetes: readonly TimelineEntry[]): TimelineEntry[] {
  const streamed = new Set(stream.map(({ id }) => id));
  return inOrder([...stream, ...kubernetes.filter(({ id }) => !streamed.has(id))]);
}

/** A failure that was retried all night is one entry. */
export function foldRepeats(entries: readonly TimelineEntry[]): TimelineEntry[] {
  const folded: TimelineEntry[] = [];
  for (const entry of entries) {
    const last = folded.at(-1);
    const isRepeat =
      last?.object.uid === entry.object.uid && last.reason === entry.reason && last.message === entry.message;
    if (isRepeat) folded[folded.length - 1] = { ...entry, count: last.count + entry.count };
    else folded.push(entry);
  }
  return folded;
}

function inOrder(entries: readonly TimelineEntry[]): TimelineEntry[] {
  return entries.toSorted((a, b) => Date.parse(a.time) - Date.parse(b.time));
}

const TONES: Partial<Record<EventType, Tone>> = {
  'release.deployed': 'good',
  'release.failed': 'bad',
  'release.orphaned': 'warning',
  'ownership.conflicted': 'warning',
};

export function reasonCell({ type, reason }: TimelineEntry): TextSpan {
  return { text: reason || '-', tone: TONES[type] };
}

export function messageCell({ message, count }: TimelineEntry): string {
  return count > 1 ? `(${count} times) ${message}` : message;
}
