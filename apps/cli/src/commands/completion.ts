import { homedir } from 'node:os';
import { Releases } from '@belay/api';
import { metadataOnly, Namespaces, type Kind } from '@belay/k8s';
import { Argument, type Command } from 'commander';
import { withCluster } from '../cluster';
import type { BelayCommand } from '../command';
import { continuationOf, type Completion, type Continuation } from '../completion/candidates';
import { SCRIPTS } from '../completion/scripts';
import { parseTarget } from '../rollouts/target';
import { print } from '../terminal/output';

/** Starts a command line that is to be completed, not run. */
export const COMPLETE = '__complete';

/** The shell hangs while names are listed, so the request is cut short. */
const LIST_TIMEOUT = 3000;
const [FILES, NO_FILES] = [':0', ':4'];

export function addCompletion(program: BelayCommand): void {
  program
    .command('completion')
    .description('print the script that completes commands, flags and names in a shell')
    .addArgument(new Argument('<shell>', 'the shell').choices(Object.keys(SCRIPTS)))
    .examples({
      'In ~/.bashrc': 'source <(belay completion bash)',
      'In ~/.zshrc, after compinit': 'source <(belay completion zsh)',
      'In ~/.config/fish/config.fish': 'belay completion fish | source',
      "For the kubectl plugin, kubectl's own is enough": 'source <(kubectl completion bash)',
    })
    .action((shell: keyof typeof SCRIPTS) => print([SCRIPTS[shell]]));
}

/** Answers in the protocol that kubectl expects of a plugin, which the shells' scripts read too. */
export async function complete(program: Command, words: readonly string[]): Promise<void> {
  const continuation = continuationOf(program, words);
  if (continuation.from === 'files') return print([FILES]);
  const candidates = continuation.from === 'list' ? continuation.candidates : await namesInCluster(continuation);
  print([...candidates.map(({ value, description }) => (description ? `${value}\t${description}` : value)), NO_FILES]);
}

async function namesInCluster({
  from,
  prefix,
  flags,
}: Extract<Continuation, { flags: unknown }>): Promise<Completion[]> {
  const { context, namespace } = flags;
  const kubeconfig = flags.kubeconfig?.replace(/^~(?=\/)/, homedir);
  const target = from === 'releases' ? parseTarget(prefix) : undefined;
  const kind: Kind = target?.kind ?? (from === 'releases' ? Releases : Namespaces);
  const objects = await withCluster(
    { kubeconfig, context, namespace, unattended: true },
    ({ client, namespace }) =>
      client.list(metadataOnly(kind), {
        namespace,
        signal: AbortSignal.timeout(LIST_TIMEOUT),
      }),
    // An error in the middle of a command line helps nobody. Running the command gives it.
  ).catch(() => []);
  // The shell inserts what it is given as it is.
  const names = objects.map(({ metadata }) => metadata.name).filter((name) => /^[a-z\d][a-z\d.-]*$/.test(name));
  const typed = target ? prefix.slice(0, prefix.indexOf('/') + 1) : '';
  return names.flatMap((name) => ((typed + name).startsWith(prefix) ? { value: typed + name } : []));
}
