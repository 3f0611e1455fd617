import type { Command } from 'commander';
// eslint-disable-next-line @nx/enforce-module-boundaries -- The page is the CLI's own help.
import { createProgram } from '../../../apps/cli/src/program';
import { code } from './markdown';

const WIDTH = 100;

export function commandReference(): string {
  const sections = createProgram().commands.flatMap((command) => [
    `## ${code(command.name())}`,
    `\`\`\`text\n${helpOf(command).trim()}\n\`\`\``,
  ]);
  const introduction =
    "What `--help` prints. [The CLI's output](cli.md) also has the exit statuses and the permissions.";
  return ['# Commands', introduction, ...sections].join('\n\n');
}

/** `helpInformation` would leave the examples out. */
function helpOf(command: Command): string {
  let text = '';
  command.configureOutput({ writeOut: (part) => (text += part), getOutHelpWidth: () => WIDTH }).outputHelp();
  return text;
}
