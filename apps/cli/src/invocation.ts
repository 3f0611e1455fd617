import { basename } from 'node:path';

const startedAs = basename(process.argv[1] ?? '');

/** What the user types to run this program. kubectl starts its plugins, and their completion, by these file names. */
export const BELAY = /^kubectl(_complete)?-belay\b/.test(startedAs) ? 'kubectl belay' : 'belay';

/** kubectl started this program only to ask how the words so far go on. */
export const IS_KUBECTL_COMPLETION = startedAs.startsWith('kubectl_complete-');

/** For `addHelpText('after', …)`: what each example is for, and its command line with `belay` in it. */
export function examples(list: Record<string, string>): string {
  const shown = Object.entries(list).map(
    ([purpose, line]) => `  # ${purpose}\n  ${line.replace(/(?<=^|[ (])belay(?= )/g, BELAY)}`,
  );
  return `\nExamples:\n${shown.join('\n\n')}`;
}
