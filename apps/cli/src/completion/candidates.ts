import type { Command, Option } from 'commander';

export interface Completion {
  value: string;
  description?: string;
}

/** How a command line may go on. */
export type Continuation =
  | { from: 'list'; candidates: Completion[] }
  | { from: 'files' }
  /** `flags` are the values typed so far, by their attribute names. */
  | { from: 'releases' | 'namespaces'; prefix: string; flags: Record<string, string> };

/** `words` follow the program's name, and the last one, perhaps empty, is being typed. */
export function continuationOf(program: Command, words: readonly string[]): Continuation {
  const typed = words.at(-1) ?? '';
  const flags: Record<string, string> = {};
  let command = program;
  let operands = 0;
  let awaiting: Option | undefined;

  for (const word of words.slice(0, -1)) {
    const { option, value } = parseFlag(command, word);
    const subcommand = command.commands.find((each) => each.name() === word);
    if (awaiting) [flags[awaiting.attributeName()], awaiting] = [word, undefined];
    else if (option && value !== undefined) flags[option.attributeName()] = value;
    else if (option?.required) awaiting = option;
    else if (subcommand) command = subcommand;
    else if (!word.startsWith('-') && !(command === program && word === 'help')) operands++;
  }

  const help = command.createHelp();
  if (awaiting) return valuesOf(awaiting, typed, flags);
  if (typed.startsWith('-')) {
    const { option, value } = parseFlag(command, typed);
    if (option && value !== undefined) return valuesOf(option, value, flags);
    const options = help.visibleOptions(command);
    return matching(
      typed,
      options.map(({ long = '', description }) => ({ value: long, description })),
    );
  }
  if (command.commands.length > 0 && operands === 0) {
    const commands = help.visibleCommands(command);
    return matching(
      typed,
      commands.map((each) => ({ value: each.name(), description: help.subcommandDescription(each) })),
    );
  }
  const argument = command.registeredArguments[operands];
  if (argument?.name() === 'name') return { from: 'releases', prefix: typed, flags };
  return matching(typed, argument?.argChoices?.map((value) => ({ value })) ?? []);
}

function parseFlag(command: Command, word: string): { option?: Option; value?: string } {
  const [, name = word, value] = /^(--[^=]+)=(.*)$/s.exec(word) ?? [];
  return { option: command.options.find(({ long, short }) => name === long || name === short), value };
}

function valuesOf(option: Option, prefix: string, flags: Record<string, string>): Continuation {
  if (/<(path|dir)>/.test(option.flags)) return { from: 'files' };
  if (option.long?.endsWith('namespace')) return { from: 'namespaces', prefix, flags };
  return matching(prefix, option.argChoices?.map((value) => ({ value })) ?? []);
}

function matching(prefix: string, all: Completion[]): Continuation {
  return { from: 'list', candidates: all.filter(({ value }) => value.startsWith(prefix)) };
}
