import { digits, isMet, type Figure } from './figure';
import { WORKS, type Cost, type Throughput } from './measures/throughput';

export interface Results {
  /** The hardware and the versions. */
  machine: string;
  throughputs: Throughput[];
  figures: Figure[];
  /** These have a table of their own, since they can be measured alone. */
  growth: Figure[];
  sets: Figure[];
}

/** The results as Markdown. */
export function report({ machine, throughputs, figures }: Omit<Results, 'growth' | 'sets'>): string {
  const rows = figures.map(({ measure, value, unit, target, detail }) => {
    if (!target) return [measure, digits(value) + unit, '', '', detail];
    const bound = 'atLeast' in target ? `at least ${digits(target.atLeast)}` : `at most ${digits(target.atMost)}`;
    return [measure, digits(value) + unit, bound, isMet({ value, target }) ? 'met' : '**missed**', detail];
  });
  const parts = [machine, table(['Measure', 'Result', 'Target', '', 'From'], rows)];
  if (throughputs.length > 0)
    parts.push('What one install / upgrade / deletion costs, CPU in milliseconds:', profile(throughputs));
  return parts.join('\n\n');
}

function profile(throughputs: Throughput[]): string {
  const spenders = [...new Set(throughputs.flatMap(({ installs }) => Object.keys(installs?.cpu ?? {})))];
  const row = (name: string, cell: (cost: Cost) => number | undefined): string[] => [
    name,
    ...throughputs.map((each) =>
      WORKS.flatMap((work) => (each[work] && cell(each[work])) ?? [])
        .map(digits)
        .join(' / '),
    ),
  ];
  return table(
    ['', ...throughputs.map(({ name }) => name)],
    [
      ...spenders.map((who) => row(who, ({ cpu }) => cpu[who])),
      row('All CPU', ({ cpu }) => Object.values(cpu).reduce((sum, ms) => sum + ms, 0)),
      row('Requests', ({ requests }) => requests),
      ['Peak memory, without helm', ...throughputs.map(({ memory }) => (memory > 0 ? `${digits(memory)} MB` : ''))],
    ],
  );
}

function table(head: string[], rows: string[][]): string {
  const widths = head.map((cell, column) => Math.max(3, cell.length, ...rows.map((row) => row[column]?.length ?? 0)));
  const line = (cells: string[]): string =>
    `| ${widths.map((width, column) => (cells[column] ?? '').padEnd(width)).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n');
}

/** Puts a report between the page's markers, in place of the last one. */
export function withReport(page: string, markdown: string, section = 'figures'): string {
  const [START, END] = [`<!-- ${section} -->`, `<!-- end of ${section} -->`];
  const [start, end] = [page.indexOf(START), page.indexOf(END)];
  if (start < 0 || end < start) throw new Error(`The page has lost its lines ${START} and ${END}. Put them back.`);
  return `${page.slice(0, start)}${START}\n\n${markdown}\n\n${page.slice(end)}`;
}
