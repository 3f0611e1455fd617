import type { EventType } from '@belay/events';
import type { Entry } from './read/timeline';
import type { TextSpan, Tone } from './terminal/screen';

const TONES: Partial<Record<EventType, Tone>> = {
  'release.deployed': 'good',
  'release.failed': 'bad',
  'release.orphaned': 'warning',
  'ownership.conflicted': 'warning',
};

export function reasonCell({ type, reason }: Entry): TextSpan {
  return { text: reason || '-', tone: TONES[type] };
}

export function messageCell({ message, count }: Entry): string {
  return count > 1 ? `(${count} times) ${message}` : message;
}
