import type { PlanAction } from '@belay/api';
import { paint, type Screen, type Tone } from '../terminal/screen';
import { escapeActive, inert } from '../terminal/text';
import type { Layout } from './layout';

const OF_ACTION: Partial<Record<PlanAction, Tone>> = { Delete: 'bad', Recreate: 'bad', TakeOver: 'warning' };
const OF_SIGN: Record<string, Tone> = { '+': 'good', '-': 'bad', '@': 'command' };
const OF_NOTICE = { Error: 'bad', Refused: 'bad', Held: 'warning', Warning: 'warning' } as const;

export function asText({ title, notices, sections }: Layout, screen: Screen): string[] {
  return [
    paint(screen, { text: title, tone: 'strong' }),
    ...notices.map(({ label, text }) => paint(screen, { text: `${label}: `, tone: OF_NOTICE[label] }, text)),
    ...sections.flatMap(({ heading, action, lines }, index) => [
      ...(lines.length > 0 || sections[index - 1]?.lines.length !== 0 ? [''] : []),
      paint(screen, { text: heading, tone: (action && OF_ACTION[action]) ?? 'strong' }),
      ...lines.map((line) => paint(screen, { text: visible(line), tone: OF_SIGN[line.charAt(0)] })),
    ]),
  ];
}

/** All that a chart or a cluster has worded is inside code, where Markdown, HTML, mentions and links are only text. */
export function asMarkdown({ title, notices, sections }: Layout): string[] {
  return [
    `### ${code(title)}`,
    ...(notices.length > 0 ? ['', ...notices.map(({ label, text }) => `- **${label}:** ${code(text)}`)] : []),
    ...sections.flatMap(({ heading, lines }) => {
      const shown = lines.map(visible);
      const fence = fenceFor(shown.join('\n'), 3);
      return ['', `**${code(heading)}**`, ...(lines.length > 0 ? ['', `${fence}diff`, ...shown, fence] : [])];
    }),
  ];
}

function visible(line: string): string {
  return escapeActive(line.replaceAll('\t', '→   '));
}

function code(text: string): string {
  const fence = fenceFor(text, 1);
  return `${fence} ${inert(text)} ${fence}`;
}

/** Longer than any run of backticks in the text, which so cannot end it. */
function fenceFor(text: string, least: number): string {
  return '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}
