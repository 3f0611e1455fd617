import { wrapAnsi } from 'fast-wrap-ansi';
import picocolors from 'picocolors';
import { inert } from './text';

export type Tone = 'good' | 'busy' | 'warning' | 'bad' | 'strong' | 'faint' | 'command';

/** Text from anywhere, the cluster included. It is made inert as it is painted. */
export type TextSpan = string | { text: string; tone?: Tone };

/** What is known of where the output goes. */
export interface Screen {
  /** Infinite in a pipe, where nothing is wrapped or cut. */
  columns: number;
  colour: boolean;
}

const colours = picocolors.createColors(true);

const TONES: Record<Tone, (text: string) => string> = {
  good: colours.green,
  busy: colours.blue,
  warning: colours.yellow,
  bad: colours.red,
  strong: colours.bold,
  faint: colours.dim,
  command: colours.cyan,
};

export function screenOf(
  { isTTY, columns }: { isTTY?: boolean; columns?: number } = process.stdout,
  env: NodeJS.ProcessEnv = process.env,
): Screen {
  if (!isTTY) return { columns: Infinity, colour: false };
  return { columns: columns || 80, colour: !env.NO_COLOR && env.TERM !== 'dumb' };
}

export function textOf(span: TextSpan): string {
  return inert(typeof span === 'string' ? span : span.text);
}

export function toneOf(span: TextSpan): Tone | undefined {
  return typeof span === 'string' ? undefined : span.tone;
}

export function paint(screen: Screen, ...spans: TextSpan[]): string {
  const painted = spans.map((span) => {
    const [text, tone] = [textOf(span), toneOf(span)];
    return screen.colour && tone && text ? TONES[tone](text) : text;
  });
  return painted.join('');
}

/** Painted lines of at most `width` columns. */
export function wrap(screen: Screen, span: TextSpan, width: number): string[] {
  const lines = width === Infinity ? [textOf(span)] : wrapAnsi(textOf(span), width, { hard: true }).split('\n');
  return lines.map((text) => paint(screen, { text, tone: toneOf(span) }));
}
