import { CHART_SOURCE_KINDS, SOURCE_GROUP } from '@belay/flux';
import type { ResourceAttributes } from '@belay/k8s';
import type { Failure } from '../attempts';
import { describeSource, type SourceKey } from '../chart-source';
import { describeUser, roleName } from './permissions';
import { shellWord } from './shell';

export function sourcePermission({ kind, namespace, name }: SourceKey): ResourceAttributes {
  return { verb: 'get', group: SOURCE_GROUP, resource: CHART_SOURCE_KINDS[kind].plural, namespace, name };
}

export function sourceForbidden(user: string, source: SourceKey): Failure {
  const summary = `${describeUser(user)} may not get ${describeSource(source)}, which is in another namespace.`;
  return {
    reason: 'AccessDenied',
    cause: { type: 'SourceForbidden', object: source, user, summary },
    message: `${summary} To grant that, run: ${shareCommands(user, source).join(' && ')}`,
  };
}

/** The command lines that let a user get one source, and nothing else in its namespace. */
export function shareCommands(user: string, source: SourceKey): string[] {
  const { resource, group, name } = sourcePermission(source);
  const create = ['kubectl', '-n', source.namespace, 'create'];
  const role = roleName(`${user.split(':').slice(-2).join('-')}-${resource}-${name}`);
  return [
    [...create, 'role', role, '--verb=get', `--resource=${resource}.${group}`, `--resource-name=${name}`],
    [...create, 'rolebinding', role, `--role=${role}`, `--user=${user}`],
  ].map((words) => words.map(shellWord).join(' '));
}
