import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import { Document, Scalar, visit } from 'yaml';
import { paint, screenOf, wrap, type TextSpan } from './screen';
import { escapeActive, isInert } from './text';

export type Format = 'json' | 'yaml';

/** Prints the result of a command. The lines come from `paint`, `wrap`, `Table` or `formatData`, and so are inert. */
export function print(lines: readonly string[]): void {
  if (lines.length > 0) process.stdout.write(`${lines.join('\n')}\n`);
}

/** Prints one line of a result. */
export function say(...spans: TextSpan[]): void {
  print([paint(screenOf(), ...spans)]);
}

/** Prints a remark for the person at the terminal, apart from the result. */
export function note(...spans: TextSpan[]): void {
  process.stderr.write(`${paint(screenOf(process.stderr), ...spans)}\n`);
}

export function warn(text: string): void {
  note({ text: 'warning: ', tone: 'warning' }, text);
}

/** Reports a failure, and makes the exit status 1. The command can go on with the rest of its work. */
export function fail(message: string): void {
  note({ text: 'error: ', tone: 'bad' }, message);
  process.exitCode = 1;
}

/** Reads one line, from a terminal or a pipe. Any answer but yes counts as no, and so do Ctrl-C and Ctrl-D. */
export async function confirm(question: string): Promise<boolean> {
  const { stdin: input, stderr: output } = process;
  const lines = createInterface({
    input,
    output,
    terminal: Boolean(input.isTTY && output.isTTY),
    prompt: `${question} [y/N] `,
  });
  lines.prompt();
  const { value } = (await lines[Symbol.asyncIterator]().next()) as IteratorResult<string, undefined>;
  lines.close();
  if (value === undefined || !input.isTTY) output.write('\n');
  return /^y(es)?$/i.test(value?.trim() ?? '');
}

/**
 * Data for a program. It parses back exactly, and yet holds nothing that a terminal would obey.
 * As one of a `stream` it is a single line of JSON, or a YAML document with its marker. With `blocks`, YAML has a text of
 * several lines as a block.
 */
export function formatData(format: Format, value: unknown, { stream = false, blocks = false } = {}): string[] {
  const text = format === 'json' ? toJson(value, stream ? 0 : 2) : toYaml(value, blocks);
  const lines = text.trimEnd().split('\n').map(escapeActive);
  return stream && format === 'yaml' ? ['---', ...lines] : lines;
}

/** JSON.stringify knows no 64-bit integers, so they pass through it as text with a mark that no data has. */
function toJson(value: unknown, indent: number): string {
  const mark = randomUUID();
  const text = JSON.stringify(value, (_, each: unknown) => (typeof each === 'bigint' ? mark + each : each), indent);
  return text.replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
}

function toYaml(value: unknown, blocks: boolean): string {
  // kubectl reads YAML 1.1, in which a bare `no` is not a name.
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      // Only double quotes have escapes.
      if (typeof scalar.value === 'string' && !isInert(blocks ? scalar.value.replaceAll('\n', '') : scalar.value))
        scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
}

const QUIET = 1000;
const CLEAR_LINE = '\r\x1b[K';

/**
 * Says on stderr what is being waited for, once that has taken a second. On a terminal it is one line that counts the
 * seconds and is wiped at the end, so `work` must print nothing. Elsewhere it is said once, and only if `logged`.
 */
export async function withProgress<T>(label: string, work: () => Promise<T>, { logged = false } = {}): Promise<T> {
  const { stderr } = process;
  const canRedraw = stderr.isTTY && process.env.TERM !== 'dumb';
  let seconds = 0;
  const ticker = setInterval(() => {
    seconds++;
    if (canRedraw) {
      const screen = screenOf(stderr);
      const [line = ''] = wrap(screen, { text: `${label} (${seconds}s)`, tone: 'faint' }, screen.columns - 1);
      stderr.write(CLEAR_LINE + line);
    } else if (logged && seconds === 1) note(`${label}.`);
  }, QUIET);
  try {
    return await work();
  } finally {
    clearInterval(ticker);
    if (canRedraw && seconds > 0) stderr.write(CLEAR_LINE);
  }
}
