import { DURATION, milliseconds } from '@belay/api';
import { checkNatsCredentials, natsUrlError, readNatsCredentials } from '@belay/events';
import { Command, InvalidArgumentError, Option } from 'commander';
import { withCluster, type ClusterOptions, type Session } from './cluster';
import { BELAY } from './invocation';
import { parseTarget } from './rollouts/target';

const LABEL = /^[a-z\d]([a-z\d-]*[a-z\d])?$/;
const DEFAULT_NAMESPACE = 'belay-system';
const DEFAULT_WAIT = '30m';
const ROLLOUTS = 'releaseset/NAME or catalogentry/NAME';

/** A command with what several commands share. A flag that kubectl has too means what it means there. */
export class BelayCommand extends Command {
  override createCommand(name?: string): BelayCommand {
    return new BelayCommand(name);
  }

  /** Ends the help with examples: what each is for, and its command line with `belay` in it. */
  examples(list: Record<string, string>): this {
    const shown = Object.entries(list).map(
      ([purpose, line]) => `  # ${purpose}\n  ${line.replace(/(?<=^|[ (])belay(?= )/g, BELAY)}`,
    );
    return this.addHelpText('after', `\nExamples:\n${shown.join('\n\n')}`);
  }

  /** Completion knows this argument by its name. */
  releaseArgument(usage: '<name>' | '[name]', description: string): this {
    return this.argument(usage, description, objectName);
  }

  /** As `releaseArgument`, and it also takes `releaseset/NAME` and `catalogentry/NAME`, which `parseTarget` reads. */
  targetArgument(usage: '<name>' | '[name]', description: string): this {
    return this.argument(usage, `${description}; or ${ROLLOUTS}`, targetName).hook('preAction', (command) => {
      if (parseTarget(command.args[0]) && command.opts<ClusterOptions>().allNamespaces)
        command.error(
          'error: -A does not go with a ReleaseSet or a CatalogEntry. Give the namespace of a set with -n.',
        );
    });
  }

  kubeconfigFlag(): this {
    return this.option('--kubeconfig <path>', 'the kubeconfig to use, in place of $KUBECONFIG', notEmpty);
  }

  clusterFlags(): this {
    return this.kubeconfigFlag().option('--context <name>', "the kubeconfig's context to use", notEmpty);
  }

  namespaceFlag(): this {
    return this.option('-n, --namespace <name>', "the namespace, in place of the context's", namespaceName);
  }

  scopeFlags(): this {
    return this.namespaceFlag().option('-A, --all-namespaces', 'look in every namespace');
  }

  /** For a command that takes either a name or many Releases. */
  selectionFlags(): this {
    return this.scopeFlags()
      .option('-l, --selector <labels>', 'only those with these labels, as in team=shop,tier!=db', notBlank)
      .addOption(new Option('--all', 'every one in the namespace').conflicts('selector'))
      .hook('preAction', (command) => {
        const { selector, all } = command.opts<{ selector?: string; all?: boolean }>();
        if (command.args.length > 0 && (selector ?? all))
          command.error('error: give a name, -l or --all, but only one.');
      });
  }

  waitFlags(): this {
    const timeout = new Option('--timeout <duration>', 'how long to wait; implies --wait');
    return this.option('--wait', 'show the progress, and exit with 0 only if it has worked').addOption(
      timeout.argParser(timeLimit).default(milliseconds(DEFAULT_WAIT), DEFAULT_WAIT).implies({ wait: true }),
    );
  }

  outputFlag(): this {
    return this.addOption(new Option('-o, --output <format>', 'print for a program to read').choices(['json', 'yaml']));
  }

  releaseFileFlags(): this {
    return this.option(
      '-f, --filename <path>',
      'a file or a folder of Releases, or - for stdin; can be repeated',
      collect,
    ).option('--show-secrets', "show Secrets' content, and values that came from Secrets or from lookup");
  }

  belayNamespaceFlag(flags = '--belay-namespace <name>'): this {
    // The apps, too, take an empty variable for an unset one.
    const parse = (value: string): string =>
      value === '' && process.env.BELAY_NAMESPACE === '' ? DEFAULT_NAMESPACE : namespaceName(value);
    const option = new Option(flags, 'the namespace that Belay runs in');
    return this.addOption(option.env('BELAY_NAMESPACE').default(DEFAULT_NAMESPACE).argParser(parse));
  }

  /** A hook checks the URL, because a parser's error would quote it, and the password in it. */
  natsUrlFlag(): this {
    const option = new Option('--nats-url <url>', "read events from Belay's stream, which keeps them for longer");
    return this.addOption(option.env('BELAY_NATS_URL')).hook('preAction', checkNatsUrl);
  }

  /** Adds the flags that choose a cluster, and runs a command that takes a name while connected to that. */
  clusterAction<N, O extends ClusterOptions>(run: (session: Session, name: N, options: O) => Promise<void>): this {
    return this.clusterFlags().action((name: N, options: O) =>
      withCluster(options, (session) => run(session, name, options)),
    );
  }
}

function checkNatsUrl(command: Command): void {
  const url = command.opts<{ natsUrl?: string }>().natsUrl;
  if (!url) return;
  const [problem] = checkNatsCredentials(readNatsCredentials(process.env), url);
  if (problem) command.error(`error: ${problem}.`);
  const error = natsUrlError(url);
  if (error) command.error(`error: ${error.message}`);
}

/** What passes is safe in a selector, a subject and a command line. */
export function objectName(value: string): string {
  if (value.length <= 253 && value.split('.').every((label) => LABEL.test(label))) return value;
  if (parseTarget(value))
    throw new InvalidArgumentError(
      'This takes no ReleaseSet or CatalogEntry. Name one of its Releases, which the command status lists.',
    );
  throw new InvalidArgumentError(
    value.includes('/')
      ? 'Give the name alone, and the namespace with -n.'
      : "A name has only lower-case letters, digits, '-' and '.'.",
  );
}

function targetName(value: string): string {
  const target = parseTarget(value);
  if (!target && value.includes('/'))
    throw new InvalidArgumentError(`Give the name alone, and the namespace with -n. Or give ${ROLLOUTS}.`);
  objectName(target?.name ?? value);
  return value;
}

function namespaceName(value: string): string {
  if (value.length <= 63 && LABEL.test(value)) return value;
  throw new InvalidArgumentError("A namespace's name has only lower-case letters, digits and '-'.");
}

export function timeLimit(value: string): number {
  const limit = DURATION.test(value) ? milliseconds(value) : 0;
  if (limit >= 1 && limit <= milliseconds('168h')) return limit;
  throw new InvalidArgumentError('Give a duration above 0 and up to 168h, such as 90s or 1h30m.');
}

/** A blank selector would select everything. */
function notBlank(value: string): string {
  return notEmpty(value.trim());
}

/** An unset shell variable must not quietly select a default. */
export function notEmpty(value: string): string {
  if (value === '') throw new InvalidArgumentError('It must not be empty.');
  return value;
}

/** The parser of a flag that can be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, notEmpty(value)];
}
