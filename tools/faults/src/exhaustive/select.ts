import { createHash } from 'node:crypto';
import { isCrash, nameOf, parseFault, type Fault } from './fault';

export interface FaultSelection {
  /** Whole names of faults, or their first parts. */
  names: readonly string[];
  /** If set, this seed draws one of the named faults of each kind. */
  sample?: number;
}

export function select(all: readonly Fault[], { names, sample }: FaultSelection): Fault[] {
  const chosen = names.flatMap((name) => {
    // A whole name is taken as given, because this clean run may happen not to have made that write.
    const whole = parseFault(name);
    const matching = whole ? [whole] : all.filter((fault) => isPartOf(name, nameOf(fault)));
    if (matching.length === 0) throw new Error(`No fault of this clean run has a name that begins with ${name}.`);
    return matching;
  });
  const faults = [...new Map(chosen.map((fault) => [nameOf(fault), fault])).values()];
  if (sample === undefined) return faults;

  // The order depends only on names, so that one more write in a clean run does not change the whole sample.
  const rankOf = (fault: Fault): string =>
    createHash('sha256')
      .update(`${sample} ${nameOf(fault)}`)
      .digest('hex');
  const drawn = faults.toSorted((a, b) => rankOf(a).localeCompare(rankOf(b)));
  // The sample crashes only one app, because crashes of one app share a restart.
  const victim = drawn.find(isCrash)?.app;
  const cheap = drawn.filter((fault) => !isCrash(fault) || fault.app === victim);
  const kinds = [...new Set(cheap.map(({ kind }) => kind))];
  return kinds.flatMap((kind) => cheap.find((fault) => fault.kind === kind) ?? []);
}

export function isPartOf(first: string, name: string): boolean {
  return `${name}/`.startsWith(`${first}/`);
}
