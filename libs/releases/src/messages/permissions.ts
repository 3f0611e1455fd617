import { INSTANCE_LABEL, type Cause, type Permission, type Release } from '@belay/api';
import type { Failure } from '../attempts';
import { shellWord } from './shell';

/** The ServiceAccount that the docs set up for the Releases of a namespace. */
const TENANT_ACCOUNT = 'belay';
const SERVICE_ACCOUNT = /^system:serviceaccount:([^:]+):([^:]+)$/;

/** Whoever may not write Helm's storage may not claim a release. */
export function storagePermission(namespace: string): Permission {
  return { verb: 'create', group: '', resource: 'secrets', namespace };
}

/** A message that ends in more commands than this is of no use to anybody. */
const MAX_COMMANDS = 24;

/** `permissions` are all that are missing, if `permission` is only the first. */
export function accessDenied(
  user: string | undefined,
  permission: Permission,
  release?: Release,
  permissions?: Permission[],
): Failure {
  const summary = describeDenial(user, permission, release) + describeAll(permissions ?? [permission]);
  const commands = user === undefined ? [] : grantCommands(user, permissions ?? [permission], release);
  const fix =
    commands.length > 0 && commands.length <= MAX_COMMANDS
      ? `To grant that, run: ${commands.join(' && ')}`
      : `Grant it ${permissions ? 'those permissions' : 'that permission'} in its cluster.`;
  const details = { ...(user !== undefined && { user, summary }), permission, ...(permissions && { permissions }) };
  return { reason: 'AccessDenied', cause: { type: 'PermissionMissing', ...details }, message: `${summary} ${fix}` };
}

/** The failure to report if the cause is a missing permission, whatever the operation was. */
export function asAccessDenied({ user, permission, permissions }: Cause, release?: Release): Failure | undefined {
  return permission && accessDenied(user, permission, release, permissions);
}

/** The advice comes before the list, because an Event is cut at its limit. */
function describeAll(permissions: readonly Permission[]): string {
  if (permissions.length === 1) return '';
  const verbsOf = new Map<string, string[]>();
  for (const permission of permissions) {
    const where = `${qualified(permission)} in ${permission.namespace ? `namespace ${permission.namespace}` : 'the cluster'}`;
    verbsOf.set(where, [...(verbsOf.get(where) ?? []), permission.verb]);
  }
  const list = [...verbsOf].map(([where, verbs]) => `${verbs.join(', ')} on ${where}`).join('; ');
  const advice = permissions.every(({ namespace }) => namespace)
    ? ''
    : ' A chart with cluster-wide objects belongs in a trusted namespace.';
  return `${advice} In all, it lacks: ${list}.`;
}

export function describeUser(user: string): string {
  const [, namespace, name] = SERVICE_ACCOUNT.exec(user) ?? [];
  return namespace && name ? `ServiceAccount ${namespace}/${name}` : `User ${user}`;
}

function describeDenial(user: string | undefined, permission: Permission, release?: Release): string {
  const lack = `may not ${permission.verb} ${qualified(permission)} ${permission.namespace ? `in namespace ${permission.namespace}` : 'in the cluster'}.`;
  if (user === undefined) return `The kubeconfig's user ${lack}`;
  const [, namespace, name] = SERVICE_ACCOUNT.exec(user) ?? [];
  const denial = `${describeUser(user)} ${lack}`;
  if (!namespace || name !== 'default') return denial;
  const where = release?.metadata.labels?.[INSTANCE_LABEL.kind] ? ' in the CatalogEntry' : '';
  return `${denial} Pods run as that account, so give Belay its own, with serviceAccountName: ${newAccount(namespace, release)}${where}.`;
}

/**
 * The command lines that grant a permission, with every word quoted. They never grant it to a `default` ServiceAccount,
 * which Pods run as: they make an account for Belay alone and, given the `release` that was refused, switch it to that.
 */
export function grantCommands(user: string, permissions: readonly Permission[], release?: Release): string[] {
  const [, namespace, name] = SERVICE_ACCOUNT.exec(user) ?? [];
  const commands =
    !namespace || !name
      ? permissions.flatMap((each) => grant(each, roleName(user), `--user=${user}`))
      : name === 'default'
        ? grantToNewAccount(permissions, namespace, release)
        : permissions.flatMap((each) => grantToAccount(each, namespace, name));
  return [...new Set(commands.map((words) => words.map(shellWord).join(' ')))];
}

function grantToNewAccount(missing: readonly Permission[], namespace: string, release?: Release): string[][] {
  const account = newAccount(namespace, release);
  const kubectl = ['kubectl', '-n', namespace];
  const permissions = [storagePermission(namespace), ...missing];
  const patch = JSON.stringify({ spec: { serviceAccountName: account } });
  return [
    [...kubectl, 'create', 'serviceaccount', account],
    ...permissions.flatMap((each) => grantToAccount(each, namespace, account)),
    ...(release && canBeSwitched(release, namespace)
      ? [[...kubectl, 'patch', 'releases.belay.dev', release.metadata.name, '--type=merge', '-p', patch]]
      : []),
  ];
}

/** Each Release gets its own account, so that the commands for a second Release do not stop at one that exists. */
function newAccount(namespace: string, release?: Release): string {
  return release && canBeSwitched(release, namespace) ? `${TENANT_ACCOUNT}-${release.metadata.name}` : TENANT_ACCOUNT;
}

/** The catalog would undo the edit of an instance's Release, and a remote account is in another cluster than its Release. */
function canBeSwitched({ metadata, spec }: Release, namespace: string): boolean {
  return metadata.namespace === namespace && !spec.kubeConfig && !metadata.labels?.[INSTANCE_LABEL.kind];
}

function grantToAccount(permission: Permission, namespace: string, name: string): string[][] {
  return grant(permission, roleName(`${namespace}-${name}`), `--serviceaccount=${namespace}:${name}`);
}

export function roleName(subject: string): string {
  return `belay-${subject}`.replace(/[^a-z0-9.-]/gi, '-');
}

function grant(permission: Permission, prefix: string, subject: string): string[][] {
  const kubectl = ['kubectl', ...(permission.namespace ? ['-n', permission.namespace] : []), 'create'];
  // Without Secrets no revision can be stored, and the chart's own objects would be the next to be refused.
  if (permission.namespace && qualified(permission) === 'secrets') {
    return [[...kubectl, 'rolebinding', prefix, '--clusterrole=admin', subject]];
  }
  const kind = permission.namespace ? 'role' : 'clusterrole';
  // A release needs the same few verbs on every kind; granting one would only bring up the next.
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
