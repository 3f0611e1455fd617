import { InvalidArgumentError, Option } from 'commander';

// Flags that mean here what they mean to kubectl. A command adds those that it obeys.

export const kubeconfigFlag = (): Option =>
  new Option('--kubeconfig <path>', 'the kubeconfig to use, in place of $KUBECONFIG').argParser(notEmpty);

export const contextFlag = (): Option =>
  new Option('--context <name>', "the kubeconfig's context to use").argParser(notEmpty);

export const namespaceFlag = (): Option =>
  new Option('-n, --namespace <name>', "the namespace, in place of the context's").argParser(notEmpty);

export const allNamespacesFlag = (): Option => new Option('-A, --all-namespaces', 'look in every namespace');

export const outputFlag = (): Option =>
  new Option('-o, --output <format>', 'print for a program to read').choices(['json', 'yaml']);

/** An unset shell variable must not quietly select a default. */
export function notEmpty(value: string): string {
  if (value === '') throw new InvalidArgumentError('It must not be empty.');
  return value;
}
