import type { Access } from '@belay/api';
import { groupOf } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { describeObjects } from './describe';
import { shellWord } from './shell';

/** Commands are given for as many objects as `describeObjects` names. */
const NAMED = 5;

/** The arguments with which kubectl deletes an object. The group tells kinds of one name apart. */
export function deleteArguments(ref: ObjectRef): string[] {
  const type = [ref.kind.toLowerCase(), groupOf(ref)].filter(Boolean).join('.');
  // kubectl would read such a name as a flag.
  const name = ref.name.startsWith('-') ? [`${type}/${ref.name}`] : [type, ref.name];
  return [...(ref.namespace ? ['-n', ref.namespace] : []), 'delete', ...name];
}

/** The text ends with commands to paste, so nothing may follow it in a message. */
export function describeKept(kept: readonly ObjectRef[], { kubeConfig }: Pick<Access, 'kubeConfig'>): string {
  const commands = kept.slice(0, NAMED).map((ref) => ['kubectl', ...deleteArguments(ref)].map(shellWord).join(' '));
  const them = kept.length === 1 ? 'it with all that it holds' : 'them with all that they hold';
  // The reader's kubectl points at the Release's cluster, which may have a Namespace or a CRD of the same name.
  const where = kubeConfig ? " in the kubeconfig's cluster, not in this one" : '';
  return `Kept on purpose: ${describeObjects(kept)}. To remove ${them}, run${where}: ${commands.join('; ')}`;
}
