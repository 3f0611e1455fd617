import stringWidth from 'fast-string-width';
import { paint, textOf, toneOf, wrap, type Screen, type TextSpan } from './screen';

const GAP = 2;
/** Prose in a column narrower than this is hard to read. */
const NARROWEST = 36;
const INDENT = 2;

/**
 * Lays rows out in columns. The last column is for prose: it wraps in what the others leave of the screen, or goes
 * below its row if that is too little. Nothing is cut, and in a pipe each row is one line.
 */
export class Table {
  readonly #widths: number[] = [];

  constructor(
    private readonly screen: Screen,
    private readonly headers: readonly string[] = [],
  ) {}

  /** The header, if there is one, and the rows. */
  render(rows: readonly TextSpan[][]): string[] {
    this.#measure([this.headers, ...rows]);
    const headers = this.headers.map((text, at): TextSpan => {
      const isBelow = at === this.headers.length - 1 && this.#room() < NARROWEST;
      return { text: isBelow ? '' : text, tone: 'strong' };
    });
    return this.extend(headers.length > 0 ? [headers, ...rows] : rows);
  }

  /** More rows under those already printed. A column grows if it must, and never shrinks. */
  extend(rows: readonly TextSpan[][]): string[] {
    this.#measure(rows);
    return rows.flatMap((row) => this.#lines(row));
  }

  #measure(rows: readonly (readonly TextSpan[])[]): void {
    for (const row of rows) {
      for (const [at, cell] of row.slice(0, -1).entries()) {
        this.#widths[at] = Math.max(this.#widths[at] ?? 0, stringWidth(textOf(cell)) + GAP);
      }
    }
  }

  #used(): number {
    return this.#widths.reduce((sum, width) => sum + width, 0);
  }

  #room(): number {
    return this.screen.columns - this.#used();
  }

  #lines(row: readonly TextSpan[]): string[] {
    const { screen } = this;
    const pad = (cell: TextSpan, at: number): string =>
      paint(screen, cell) + ' '.repeat((this.#widths[at] ?? 0) - stringWidth(textOf(cell)));
    const start = row.slice(0, -1).map(pad).join('');
    const prose = row.at(-1) ?? '';
    if (!textOf(prose)) return [start.trimEnd()];
    if (this.#room() < NARROWEST) {
      const below = wrap(
        screen,
        { text: textOf(prose), tone: toneOf(prose) ?? 'faint' },
        Math.max(1, screen.columns - INDENT),
      );
      return [start.trimEnd(), ...below.map((line) => ' '.repeat(INDENT) + line)];
    }
    return wrap(screen, prose, this.#room()).map((line, at) => (at === 0 ? start : ' '.repeat(this.#used())) + line);
  }
}
