import { formatKey } from '@belay/k8s';
import { describeOwner, describeRelease } from '@belay/releases';
import stringWidth from 'fast-string-width';
import { messageCell, reasonCell, type TimelineEntry } from '../read/timeline';
import { TONE_OF } from '../status/summary';
import { paint, textOf, wrap, type Screen } from '../terminal/screen';
import { Table } from '../terminal/table';
import { counted, shorten } from '../terminal/text';
import { age } from '../terminal/time';
import type { Suggestion, WhyAnswer } from './explanation';

const GUTTER = 10;
/** On a narrower screen, each label gets a line of its own. */
const WIDE = 72;
/** Longer lines are hard to read, however wide the screen. */
const WIDEST = 120;
const LATEST_EVENTS = 5;

/** `more` is the command that prints the whole timeline. */
export function render(explanation: WhyAnswer, screen: Screen, now: number, more: string): string[] {
  const { object, warning, cause, details, next, actions, timeline, gaps } = explanation;
  const columns = screen.columns === Infinity ? Infinity : Math.min(screen.columns, WIDEST);
  const isWide = columns >= WIDE;
  const indent = ' '.repeat(isWide ? GUTTER : 2);
  const inner = { ...screen, columns: Math.max(8, columns - indent.length) };
  const prose = (text: string): string[] => wrap(inner, text, inner.columns);
  const section = (label: string, lines: string[]): string[] => {
    const heading = paint(screen, { text: label, tone: 'strong' });
    const [first, ...rest] = lines;
    if (first === undefined) return [];
    const start = isWide ? [heading + indent.slice(label.length) + first] : [heading, indent + first];
    return [...start, ...rest.map((line) => indent + line)];
  };

  const status = object.suspended && object.state !== 'paused' ? `${object.reason}, suspended` : object.reason;
  const blocks = [
    warning ? wrap(screen, { text: warning, tone: 'bad' }, columns) : [],
    [
      paint(
        screen,
        { text: describeOwner(object), tone: 'strong' },
        ': ',
        {
          text: status,
          tone: TONE_OF[object.state],
        },
        ...(object.health?.status === 'False' ? [', ', { text: 'not healthy', tone: 'bad' } as const] : []),
      ),
    ],
    [
      ...section(object.state === 'ready' ? 'Status' : 'Cause', prose(cause)),
      ...details.flatMap(({ label, text }) => section(label, prose(text))),
      ...section('Next', prose(next)),
    ],
    section(
      'You can',
      actions.flatMap((suggestion) => renderAction(suggestion, inner)),
    ),
    section('Timeline', renderTimeline(timeline, inner, now, more)),
    gaps.flatMap((gap) => wrap(screen, { text: gap, tone: 'faint' }, columns)),
  ];
  return blocks.filter((block) => block.length > 0).flatMap((block, at) => (at === 0 ? block : ['', ...block]));
}

/** A command is never wrapped, so that it can be copied. */
function renderAction({ purpose, commands }: Suggestion, screen: Screen): string[] {
  return [
    ...wrap(screen, `${purpose}${commands.length > 0 ? ':' : '.'}`, screen.columns),
    ...commands.map((text) => `  ${paint(screen, { text, tone: 'command' })}`),
  ];
}

/** One line for each event, with as much of its message as fits. */
function renderTimeline(timeline: readonly TimelineEntry[], screen: Screen, now: number, more: string): string[] {
  const latest = timeline.slice(-LATEST_EVENTS);
  const starts = new Table({ ...screen, columns: Infinity }).render(
    latest.map((entry) => [{ text: `${age(entry.time, now)} ago`, tone: 'faint' }, reasonCell(entry), '']),
  );
  const width = Math.max(0, ...starts.map((start) => stringWidth(start))) + 2;
  const room = screen.columns - width;
  const lines = latest.map((entry, at) => {
    const start = starts[at] ?? '';
    if (room < 16) return start;
    return start + ' '.repeat(width - stringWidth(start)) + shorten(textOf(messageCell(withoutNames(entry))), room);
  });
  const hidden = timeline.length - latest.length;
  const earlier = paint(
    screen,
    { text: `${counted(hidden, 'earlier event')}: `, tone: 'faint' },
    { text: more, tone: 'command' },
  );
  return hidden > 0 ? [earlier, ...lines] : lines;
}

/** The heading names the object and its Helm release, and the little room there is goes to what happened. */
function withoutNames(entry: TimelineEntry): TimelineEntry {
  const { object, release } = entry;
  const whole = (name: string): string => `${name.replace(/[^\w\s/-]/g, '\\$&')}(?![\\w-]|\\.\\w)`;
  let message = entry.message.replace(new RegExp(`^${whole(`${object.kind} ${formatKey(object)}`)}`), 'It');
  if (release) message = message.replace(new RegExp(whole(describeRelease(release)), 'g'), 'the release');
  return { ...entry, message: message.replace(/(?<=^|\. )the release/g, 'The release') };
}
