import type { MutantResult } from '@stryker-mutator/api/core';
import { guardTest, parse } from './guards';

const REQUIRED_SHARE = 0.9;

export type Mutant = Pick<
  MutantResult,
  'fileName' | 'location' | 'mutatorName' | 'replacement' | 'status' | 'statusReason'
>;

export interface Score {
  hasPassed: boolean;
  lines: string[];
}

/** Stryker's own score counts every timeout as a kill, so it rises on a busy machine. This one does not. */
function isKilled({ status, statusReason }: Mutant): boolean {
  return status === 'Killed' || (status === 'Timeout' && statusReason?.startsWith('Hit limit reached') === true);
}

export function score(mutants: Mutant[], read: (file: string) => string): Score {
  const classified = [...new Set(mutants.map(({ fileName }) => fileName))].sort().flatMap((file) => {
    const source = parse(read(file));
    const isInGuard = guardTest(source);
    return mutants
      .filter(({ fileName }) => fileName === file)
      .map((mutant) => {
        const offset = (edge: 'start' | 'end'): number =>
          source.getPositionOfLineAndCharacter(mutant.location[edge].line - 1, mutant.location[edge].column - 1);
        const [start, end] = [offset('start'), offset('end')];
        const inGuard = isInGuard({ mutatorName: mutant.mutatorName, start, end });
        return { ...mutant, start, inGuard, original: source.text.slice(start, end) };
      })
      .sort((a, b) => a.start - b.start);
  });
  const survivors = classified.filter((mutant) => !isKilled(mutant));
  const inGuards = survivors.filter(({ inGuard }) => inGuard);
  const killed = classified.length - survivors.length;
  const share = killed / classified.length;
  const hasPassed = share >= REQUIRED_SHARE && inGuards.length === 0;
  return {
    hasPassed,
    lines: [
      ...survivors.map(
        ({ fileName, location: { start }, status, inGuard, original, replacement }) =>
          `${fileName}:${start.line}:${start.column} ${status}${inGuard ? ' in a guard' : ''}: ` +
          `${excerpt(original)} → ${excerpt(replacement)}`,
      ),
      `${killed} of ${classified.length} mutants killed (${Math.floor((share || 0) * 1000) / 10}%). ` +
        `${classified.filter(({ inGuard }) => inGuard).length} are in guards, of which ${inGuards.length} survived.`,
      hasPassed ? 'Passed.' : `Failed: ${REQUIRED_SHARE * 100}% must be killed, and none may survive in a guard.`,
    ],
  };
}

function excerpt(code: string): string {
  const line = code.replace(/\s+/g, ' ');
  return line.length > 70 ? `${line.slice(0, 69)}…` : line;
}
