// The cells that every table of `belay status` has.
import type { CommandLines } from '../command-lines';
import { note } from '../terminal/output';
import type { Screen, TextSpan } from '../terminal/screen';
import { shorten } from '../terminal/text';
import { TONE_OF, type ObjectSummary } from './summary';

const LONGEST_MESSAGE = 160;
const HEALTH_TONES = { True: 'good', False: 'bad', Unknown: 'faint' } as const;

/** The status, the revision, the chart and the health. None has spaces or is empty, so `awk` and `cut` can read them. */
export function stateCells(summary: ObjectSummary): TextSpan[] {
  const { state, reason, suspended, revision, chartName, chartVersion, health } = summary;
  return [
    { text: suspended && state !== 'paused' ? `${reason},Suspended` : reason, tone: TONE_OF[state] },
    String(revision ?? '-'),
    [chartName, chartVersion].filter(Boolean).join('-') || '-',
    health ? { text: health.status, tone: HEALTH_TONES[health.status] } : '-',
  ];
}

/** The message is cut to one line, even where it goes below its row. `belay why` shows all of it. */
export function messageCell({ state, suspended, health, message, note }: ObjectSummary, screen: Screen): string {
  const aboutHealth = health && health.status !== 'True' && !suspended ? health.message : undefined;
  const text = state === 'ready' ? [aboutHealth, note].filter(Boolean).join(' ') : message;
  return shorten(text, Math.min(LONGEST_MESSAGE, screen.columns - 2));
}

export function isTroubled({ state, health }: ObjectSummary): boolean {
  return ['stalled', 'retrying', 'orphaned'].includes(state) || health?.status === 'False';
}

/** `words` name the object on a command line. */
export function pointToWhy(run: CommandLines, words: readonly string[]): void {
  if (!process.stdout.isTTY) return;
  note('');
  note(
    { text: 'For the cause and the way out: ', tone: 'faint' },
    { text: run.belay('why', ...words), tone: 'command' },
  );
}
