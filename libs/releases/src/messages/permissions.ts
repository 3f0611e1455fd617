import { INSTANCE_LABEL, type Cause, type Permission, type Release } from '@belay/api';
import type { Failure } from '../attempts';
import { shellWord } from './shell';

/** The ServiceAccount that the docs set up for the Releases of a namespace. */
const TENANT_ACCOUNT = 'belay';

/** Whoever may not write Helm's storage may not claim a release. */
export function storagePermission(namespace: string): Permission {
  return { verb: 'create', group: '', resource: 'secrets', namespace };
}

export function accessDenied(user: string | undefined, permission: Permission, release?: Release): Failure {
  const cause = { type: 'PermissionMissing', ...(user !== undefined && { user }), permission } as const;
  return { reason: 'AccessDenied', cause, message: explainDenial(user, permission, release) };
}

/** The failure to report if the cause is a missing permission, whatever the operation was. */
export function asAccessDenied({ user, permission }: Cause, release?: Release): Failure | undefined {
  return permission && accessDenied(user, permission, release);
}

/**
 * Names a missing permission, and the commands that grant it. They never grant it to a `default` ServiceAccount, which
 * Pods run as: they make an account for Belay alone and, given the `release` that was refused, switch it to that.
 */
export function explainDenial(user: string | undefined, permission: Permission, release?: Release): string {
  const lack = `may not ${permission.verb} ${qualified(permission)} ${permission.namespace ? `in namespace ${permission.namespace}` : 'in the cluster'}.`;
  if (user === undefined) return `The kubeconfig's user ${lack} Grant it that permission in its cluster.`;
  const run = (commands: string[][]): string =>
    `To grant that, run: ${commands.map((words) => words.map(shellWord).join(' ')).join(' && ')}`;

  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user) ?? [];
  if (!namespace || !name) return `User ${user} ${lack} ${run(grant(permission, roleName(user), `--user=${user}`))}`;
  const subject = `ServiceAccount ${namespace}/${name}`;
  if (name !== 'default') return `${subject} ${lack} ${run(grantToAccount(permission, namespace, name))}`;

  const editable = release && canBeSwitched(release, namespace) ? release.metadata.name : undefined;
  // Each Release gets its own account, so that the commands for a second one do not fail on an account that exists.
  const account = editable ? `${TENANT_ACCOUNT}-${editable}` : TENANT_ACCOUNT;
  const kubectl = ['kubectl', '-n', namespace];
  const storage = storagePermission(namespace);
  const permissions =
    permission.namespace === namespace && qualified(permission) === 'secrets' ? [storage] : [storage, permission];
  const patch = JSON.stringify({ spec: { serviceAccountName: account } });
  const commands = [
    [...kubectl, 'create', 'serviceaccount', account],
    ...permissions.flatMap((each) => grantToAccount(each, namespace, account)),
    ...(editable ? [[...kubectl, 'patch', 'releases.belay.dev', editable, '--type=merge', '-p', patch]] : []),
  ];
  const where = release?.metadata.labels?.[INSTANCE_LABEL.kind] ? ' in the CatalogEntry' : '';
  const advice = `Pods run as that account, so give Belay its own, with serviceAccountName: ${account}${where}.`;
  return `${subject} ${lack} ${advice} ${run(commands)}`;
}

/** The catalog would undo the edit of an instance's Release, and a remote account is in another cluster than its Release. */
function canBeSwitched({ metadata, spec }: Release, namespace: string): boolean {
  return metadata.namespace === namespace && !spec.kubeConfig && !metadata.labels?.[INSTANCE_LABEL.kind];
}

function grantToAccount(permission: Permission, namespace: string, name: string): string[][] {
  return grant(permission, roleName(`${namespace}-${name}`), `--serviceaccount=${namespace}:${name}`);
}

function roleName(subject: string): string {
  return `belay-${subject}`.replace(/[^a-z0-9.-]/gi, '-');
}

function grant(permission: Permission, prefix: string, subject: string): string[][] {
  const kubectl = ['kubectl', ...(permission.namespace ? ['-n', permission.namespace] : []), 'create'];
  // Without Secrets helm can do nothing, and the chart's own objects would be the next to be refused.
  if (permission.namespace && qualified(permission) === 'secrets') {
    return [[...kubectl, 'rolebinding', prefix, '--clusterrole=admin', subject]];
  }
  const kind = permission.namespace ? 'role' : 'clusterrole';
  // Helm needs the same few verbs on every kind; granting one would only bring up the next.
  const usual = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'];
  const verbs = usual.includes(permission.verb) ? usual : [permission.verb];
  const name = [prefix, qualified(permission).replace('/', '-'), ...(verbs === usual ? [] : verbs)].join('-');
  return [
    [...kubectl, kind, name, `--verb=${verbs.join(',')}`, `--resource=${qualified(permission)}`],
    [...kubectl, `${kind}binding`, name, `--${kind}=${name}`, subject],
  ];
}

function qualified({ group, resource }: Permission): string {
  const [name, subresource] = resource.split('/');
  return [group ? `${name}.${group}` : name, subresource].filter(Boolean).join('/');
}
