import { crdName, Releases } from '@belay/api';
import type { Key } from '@belay/k8s';
import { shellWord } from '@belay/releases';
import { BELAY } from './invocation';

/** Spells commands for the user to paste. They reach the cluster that this run was pointed at. */
export class CommandLines {
  constructor(private readonly flags: readonly string[]) {}

  belay(...words: string[]): string {
    return `${BELAY} ${quoted([...words, ...this.flags])}`;
  }

  kubectl(...words: string[]): string {
    return quoted(['kubectl', ...words, ...this.flags]);
  }

  flux(...words: string[]): string {
    return quoted(['flux', ...words, ...this.flags]);
  }

  helm(...words: string[]): string {
    const flags = this.flags.map((word, at) => (at % 2 === 0 && word === '--context' ? '--kube-context' : word));
    return quoted(['helm', ...words, ...flags]);
  }

  /** Uses the CRD's full name, because other projects have a kind called Release too. */
  onRelease(verb: string, key: Key, ...words: string[]): string {
    return this.kubectl(verb, crdName(Releases), ...named(key), ...words);
  }

  /** Adds this run's flags to a kubectl command that is quoted already. */
  aimed(command: string): string {
    return [command, ...this.flags.map(shellWord)].join(' ');
  }
}

export function named({ namespace, name }: Key): string[] {
  return namespace ? [name, '-n', namespace] : [name];
}

function quoted(words: readonly string[]): string {
  return words.map(shellWord).join(' ');
}
