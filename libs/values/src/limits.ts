import { ValuesError } from './error';
import { isValues } from './values';

const MiB = 2 ** 20;

// docs/reference/limits.md lists these for users.
/** Helm's own limit for a file in a chart. Kubernetes holds a Secret or a ConfigMap to less. */
export const MAX_FILE_BYTES = 5 * MiB;
export const MAX_DEPTH = 100;
const MAX_ITEMS = 250_000;
const MAX_TEXT = 8 * MiB;
const ITEM_BYTES = 100;

export function tooDeep(line?: number): ValuesError {
  return new ValuesError(`the values nest more than ${MAX_DEPTH} levels deep, or an anchor contains itself`, line);
}

/**
 * Counts values as they are visited. An alias counts each time, so an alias bomb is refused before it has been
 * expanded.
 */
export class Budget {
  private items: number;
  private text: number;

  /** Both limits are raised by `extra`. */
  constructor(extra = 0) {
    this.items = this.text = -extra;
  }

  spend(depth: number, characters: number, line?: number): void {
    if (depth > MAX_DEPTH) throw tooDeep(line);
    if (++this.items > MAX_ITEMS) throw tooLarge(`${MAX_ITEMS} items`, line);
    this.spendText(characters, line);
  }

  spendText(characters: number, line?: number): void {
    if ((this.text += characters) > MAX_TEXT) throw tooLarge(`${MAX_TEXT / MiB} MiB of text`, line);
  }
}

/** Returns the values, from however many sources, or throws a ValuesError if they are past a limit. */
export function checkLimits<T>(values: T): T {
  sizeOf(values);
  return values;
}

/** Roughly the bytes that the values take in memory. Throws a ValuesError if they are past a limit. */
export function sizeOf(values: unknown): number {
  const budget = new Budget();
  let size = 0;
  const visit = (value: unknown, key: string, depth: number): void => {
    const characters = key.length + (typeof value === 'string' || Buffer.isBuffer(value) ? value.length : 0);
    budget.spend(depth, characters);
    size += ITEM_BYTES + characters;
    if (Array.isArray(value)) for (const item of value) visit(item, '', depth + 1);
    else if (isValues(value)) for (const [name, child] of Object.entries(value)) visit(child, name, depth + 1);
  };
  visit(values, '', 0);
  return size;
}

function tooLarge(limit: string, line: number | undefined): ValuesError {
  return new ValuesError(`the values hold more than ${limit}, counting each alias as what it stands for`, line);
}
