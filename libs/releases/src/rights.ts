import type { Right } from '@belay/api';

/** Whoever may not write Helm's storage may not claim a release. */
export function storageRight(namespace: string): Right {
  return { verb: 'create', group: '', resource: 'secrets', namespace };
}

/** Names a missing right, and the command that grants it. */
export function explainDenial(user: string | undefined, right: Right): string {
  const resource = qualified(right);
  const where = right.namespace ? `in namespace ${right.namespace}` : 'in the cluster';
  if (user === undefined) {
    return `The kubeconfig's user may not ${right.verb} ${resource} ${where}. Grant it that right in its cluster.`;
  }
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user) ?? [];
  const subject = name
    ? { text: `ServiceAccount ${namespace}/${name}`, flag: `--serviceaccount=${namespace}:${name}` }
    : { text: `User ${user}`, flag: `--user=${user}` };
  const role = ['belay', ...(name ? [namespace, name] : [user])].join('-').replace(/[^a-z0-9.-]/gi, '-');
  const commands = grant(right, role, subject.flag).map((words) => words.map(quote).join(' '));
  return `${subject.text} may not ${right.verb} ${resource} ${where}. To grant that, run: ${commands.join(' && ')}`;
}

function grant(right: Right, prefix: string, subject: string): string[][] {
  const kubectl = ['kubectl', ...(right.namespace ? ['-n', right.namespace] : []), 'create'];
  // Without Secrets helm can do nothing, and the chart's own objects would be the next to be refused.
  if (right.namespace && qualified(right) === 'secrets') {
    return [[...kubectl, 'rolebinding', prefix, '--clusterrole=admin', subject]];
  }
  const kind = right.namespace ? 'role' : 'clusterrole';
  // Helm needs the same few verbs on every kind; granting one would only bring up the next.
  const usual = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'];
  const verbs = usual.includes(right.verb) ? usual : [right.verb];
  const name = [prefix, qualified(right).replace('/', '-'), ...(verbs === usual ? [] : verbs)].join('-');
  return [
    [...kubectl, kind, name, `--verb=${verbs.join(',')}`, `--resource=${qualified(right)}`],
    [...kubectl, `${kind}binding`, name, `--${kind}=${name}`, subject],
  ];
}

function qualified({ group, resource }: Right): string {
  const [name, subresource] = resource.split('/');
  return [group ? `${name}.${group}` : name, subresource].filter(Boolean).join('/');
}

/** The words come from an error message, which a chart can write, and an administrator will paste them. */
function quote(word: string): string {
  return /^[\w.,:=/@-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
