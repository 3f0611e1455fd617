import { checkNatsCredentials, InvalidNatsUrl, parseNatsUrl, readNatsCredentials } from '@belay/events';
import { Argument, InvalidArgumentError, Option, type Command } from 'commander';

const LABEL = /^[a-z\d]([a-z\d-]*[a-z\d])?$/;
const DEFAULT_NAMESPACE = 'belay-system';

// Flags that mean here what they mean to kubectl. A command adds those that it obeys.

export const kubeconfigFlag = (): Option =>
  new Option('--kubeconfig <path>', 'the kubeconfig to use, in place of $KUBECONFIG').argParser(notEmpty);

export const contextFlag = (): Option =>
  new Option('--context <name>', "the kubeconfig's context to use").argParser(notEmpty);

export const namespaceFlag = (): Option =>
  new Option('-n, --namespace <name>', "the namespace, in place of the context's").argParser(namespaceName);

export const allNamespacesFlag = (): Option => new Option('-A, --all-namespaces', 'look in every namespace');

export const outputFlag = (): Option =>
  new Option('-o, --output <format>', 'print for a program to read').choices(['json', 'yaml']);

// Belay's own flags.

export const belayNamespaceFlag = (flags = '--belay-namespace <name>'): Option =>
  new Option(flags, 'the namespace that Belay runs in')
    .env('BELAY_NAMESPACE')
    .default(DEFAULT_NAMESPACE)
    // The apps, too, take an empty variable for an unset one.
    .argParser((value) =>
      value === '' && process.env.BELAY_NAMESPACE === '' ? DEFAULT_NAMESPACE : namespaceName(value),
    );

/** Check it with `checkNatsUrl`: a parser's error would quote the URL, and the password in it. */
export const natsUrlFlag = (): Option =>
  new Option('--nats-url <url>', "read events from Belay's stream, which keeps them for longer").env('BELAY_NATS_URL');

export function checkNatsUrl(command: Command, url: string | undefined): void {
  if (!url) return;
  const [problem] = checkNatsCredentials(readNatsCredentials(process.env), url);
  if (problem) command.error(`error: ${problem}.`);
  try {
    parseNatsUrl(url);
  } catch (error) {
    if (!(error instanceof InvalidNatsUrl)) throw error;
    command.error(`error: ${error.message}`);
  }
}

/** `<name>` or `[name]`. Completion knows it by that name. */
export const releaseArgument = (usage: '<name>' | '[name]', description: string): Argument =>
  new Argument(usage, description).argParser(objectName);

/** What passes is safe in a selector, a subject and a command line. */
function objectName(value: string): string {
  if (value.length <= 253 && value.split('.').every((label) => LABEL.test(label))) return value;
  throw new InvalidArgumentError(
    value.includes('/')
      ? 'Give the name alone, and the namespace with -n.'
      : "A name has only lower-case letters, digits, '-' and '.'.",
  );
}

function namespaceName(value: string): string {
  if (value.length <= 63 && LABEL.test(value)) return value;
  throw new InvalidArgumentError("A namespace's name has only lower-case letters, digits and '-'.");
}

/** An unset shell variable must not quietly select a default. */
export function notEmpty(value: string): string {
  if (value === '') throw new InvalidArgumentError('It must not be empty.');
  return value;
}
