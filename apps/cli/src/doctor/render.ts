import { describeObject } from '@belay/helm';
import { formatKey } from '@belay/k8s';
import { listSome } from '@belay/releases';
import { paint, wrap, type Screen, type TextSpan, type Tone } from '../terminal/screen';
import { counted } from '../terminal/text';
import { age } from '../terminal/time';
import { remains, type Finding, type NextStep, type Report, type Stuck } from './finding';

const INDENT = 2;
const LABEL = 8;
/** Longer lines are hard to read, however wide the terminal. */
const WIDEST = 110;

/** A command is never wrapped, so that it can be copied. */
type Row = [label: string, text: TextSpan, command?: 'command'];

const STATES: Record<Stuck['state'], { word: string; tone: Tone; label: string }> = {
  repairable: { word: 'stuck', tone: 'bad', label: '' },
  left: { word: 'stuck', tone: 'warning', label: 'Skipped' },
  spared: { word: 'may be stuck', tone: 'warning', label: 'Spared' },
  running: { word: 'in progress', tone: 'busy', label: '' },
  repaired: { word: 'repaired', tone: 'good', label: '' },
  failed: { word: 'not repaired', tone: 'bad', label: 'Failed' },
};

/** A block for each finding, and an empty line after it. `brief` is for those whose causes have been shown. */
export function renderFindings(
  screen: Screen,
  findings: readonly Finding[],
  now: number,
  { brief = false } = {},
): string[] {
  const margin = INDENT + LABEL;
  const width = screen.columns === Infinity ? Infinity : Math.max(20, Math.min(screen.columns, WIDEST) - margin);
  return findings.flatMap((finding) => {
    const lines = rowsOf(finding)
      .filter(([label]) => !(brief && label === 'Cause'))
      .flatMap(([label, text, command]) =>
        wrap(screen, text, command ? Infinity : width).map((line, at) => {
          const head = (at === 0 ? label : '').padEnd(LABEL + (command ? INDENT : 0));
          return (
            ' '.repeat(INDENT) + paint(screen, { text: head, tone: at === 0 && label ? 'faint' : undefined }) + line
          );
        }),
      );
    return [paint(screen, ...heading(finding, now)), ...lines, ''];
  });
}

/** What was looked at, what was not, and what was found. `where` is as in "namespace shop". */
export function renderSummary(screen: Screen, { releases, findings, notChecked }: Report, where: string): string[] {
  const width = screen.columns === Infinity ? Infinity : Math.min(screen.columns, WIDEST);
  const gaps = notChecked.flatMap((text) =>
    wrap(screen, text, width - 4).map((line, at) => (at === 0 ? '  - ' : '    ') + line),
  );
  const counts = new Map<string, number>();
  for (const { word } of findings.map(styleOf)) counts.set(word, (counts.get(word) ?? 0) + 1);
  const tally = [...counts].map(([word, count]) => `${count} ${word}`).join(', ');
  const text = `Examined ${counted(releases, 'Helm release')} in ${where}: ${tally || 'no problem found'}.`;
  return [
    ...(gaps.length > 0 ? [paint(screen, { text: 'Not checked:', tone: 'warning' }), ...gaps, ''] : []),
    ...wrap(screen, { text, tone: findings.some(remains) ? 'strong' : 'good' }, width),
  ];
}

function styleOf(finding: Finding): { word: string; tone: Tone } {
  return finding.type === 'stuck' ? STATES[finding.state] : { word: finding.type, tone: 'warning' };
}

function heading(finding: Finding, now: number): TextSpan[] {
  const { word, tone } = styleOf(finding);
  const where = finding.cluster ? ` in cluster ${finding.cluster}` : '';
  return [{ text: formatKey(finding), tone: 'strong' }, where, '  ', { text: word, tone }, describeAge(finding, now)];
}

function describeAge(finding: Finding, now: number): string {
  if (finding.type === 'orphaned') return finding.since ? ` ${age(finding.since, now)} ago` : '';
  const isWaiting = finding.type === 'stuck' && finding.state !== 'repaired' && finding.state !== 'failed';
  return isWaiting ? `, unchanged for ${age(finding.unchangedSince, now)}` : '';
}

function rowsOf(finding: Finding): Row[] {
  if (finding.type === 'stuck') return stuckRows(finding);
  const leftovers = finding.type === 'orphaned' ? finding.leftovers.map(describeObject) : [];
  const left: Row[] = leftovers.length > 0 ? [['Left', listSome(leftovers, 10)]] : [];
  return [['Cause', finding.cause], ...left, ...stepRows('Next', finding.next)];
}

function stuckRows({ state, because, problems, next }: Stuck): Row[] {
  if (state === 'running') return [['Status', because ?? '']];
  const backups = new Set(problems.flatMap(({ backup }) => backup ?? []));
  return [
    ...problems.flatMap(({ cause, repair, done }): Row[] => [
      ['Cause', cause],
      done ? ['Done', done] : ['Repair', repair],
    ]),
    ...[...backups].map((backup): Row => ['Backup', `Secret ${backup}`]),
    ...(because ? [[STATES[state].label, because] satisfies Row] : []),
    ...stepRows(state === 'repairable' ? 'Then' : 'Next', next),
  ];
}

function stepRows(label: string, steps: readonly NextStep[]): Row[] {
  return steps.flatMap(({ text, commands }, at): Row[] => [
    [at === 0 ? label : '', text],
    ...commands.map((text): Row => ['', { text, tone: 'command' }, 'command']),
  ]);
}
