import type { Permission } from '@belay/api';
import { groupOf, isNeverDeleted, storageKey } from '@belay/helm';
import type { ObjectRef } from '@belay/k8s';
import { accessDenied } from '@belay/releases';
import type { ReleaseContext } from '../context';
import { StepFailed } from '../failure';
import { inParallel, kindOf } from '../objects/api';
import type { RevisionContents } from '../objects/manifest';
import { isDeletedBy, type HookStep } from '../rules/hooks';
import { at, typeOf, type ChartObject } from '../rules/object';
import { grantedBy, isRole, permissionToGrant } from '../rules/permissions';
import { definedBy } from '../rules/refusal';

/** What the release's identity must be able to do to one object. */
export interface Need {
  ref: ObjectRef;
  verbs: readonly string[];
}

export interface ReleaseNeeds extends RevisionContents {
  /** What is needed beside the objects and the hooks. */
  needs: readonly Need[];
  /** Those of `crds/`, whose kinds may not be served yet. */
  crds: readonly ChartObject[];
}

export const APPLY_VERBS = ['get', 'create', 'patch'];
const DELETE_POLICIES = ['before-hook-creation', 'hook-succeeded', 'hook-failed'] as const;

export function storageNeed({ release }: ReleaseContext, number: number): Need {
  return { ref: { apiVersion: 'v1', kind: 'Secret', ...storageKey({ release, number }) }, verbs: APPLY_VERBS };
}

export function hookNeed(hook: HookStep): Need {
  const isDeleted = DELETE_POLICIES.some((policy) => isDeletedBy(hook, policy));
  return { ref: hook.ref, verbs: isDeleted ? [...APPLY_VERBS, 'delete'] : APPLY_VERBS };
}

/** Fails with every one of these permissions that is missing, if any is. */
export async function checkPermissions(context: ReleaseContext, needs: readonly Need[]): Promise<void> {
  failIfMissing(context, await missingOf(context, await permissionsFor(context, needs, [])));
}

/**
 * If the error is a missing permission, throws one failure with all that the release will need, up to its uninstall.
 * Asking first would cost every deploy four requests for each kind.
 */
export async function rethrowWithAllPermissions(
  context: ReleaseContext,
  error: unknown,
  gather: () => Promise<ReleaseNeeds>,
): Promise<never> {
  if (!(error instanceof StepFailed) || error.failure.cause.type !== 'PermissionMissing') throw error;
  const { objects, hooks, needs, crds } = await gather();
  const ofObjects = objects.map(({ ref }) => ({
    ref,
    verbs: isNeverDeleted(ref) ? APPLY_VERBS : [...APPLY_VERBS, 'delete'],
  }));
  const all = [...objects, ...hooks];
  const asked = await permissionsFor(context, [...needs, ...ofObjects, ...hooks.map(hookNeed)], [...crds, ...all]);
  const ofRoles = await inParallel(all.filter(isRole), async (role) =>
    (await context.client.can(permissionToGrant(role), { signal: context.signal })) ? [] : grantedBy(role),
  );
  const missing = await missingOf(context, [...asked, ...ofRoles.flat()]);
  // Nothing above asks about a role that is bound and is not in the chart.
  const { permission } = error.failure.cause;
  failIfMissing(context, permission?.verb === 'bind' ? [...missing, permission] : missing);
  throw error;
}

/** A permission that is needed on these names or, with none, on every object. */
type Asked = ReturnType<typeof grantedBy>[number];

async function permissionsFor(
  context: ReleaseContext,
  needs: readonly Need[],
  crds: readonly ChartObject[],
): Promise<Asked[]> {
  const asked: Asked[] = [];
  const plurals = new Map(crds.toReversed().map((crd) => [definedBy(crd), at(crd.body, 'spec.names.plural')]));
  for (const { ref, verbs } of needs) {
    const resource = (await kindOf(context, ref))?.plural ?? plurals.get(typeOf(ref));
    if (typeof resource !== 'string') continue;
    const where = { group: groupOf(ref), resource, ...(ref.namespace && { namespace: ref.namespace }) };
    asked.push(...verbs.map((verb) => ({ permission: { verb, ...where }, names: [ref.name] })));
  }
  return asked;
}

async function missingOf({ client, signal }: ReleaseContext, asked: readonly Asked[]): Promise<Permission[]> {
  const distinct = new Map<string, Asked>();
  for (const { permission, names } of asked) {
    const key = JSON.stringify(permission);
    const entry = distinct.get(key) ?? { permission, names: [] };
    entry.names.push(...(names.length > 0 ? names : ['']));
    distinct.set(key, entry);
  }
  const missing = await inParallel([...distinct.values()], async ({ permission, names }) => {
    if (await client.can(permission, { signal })) return [];
    // A role may list the names that it is for.
    for (const name of names)
      if (!name || !(await client.can({ ...permission, name }, { signal }))) return [permission];
    return [];
  });
  return missing.flat();
}

function failIfMissing({ client }: ReleaseContext, permissions: Permission[]): void {
  const [permission] = permissions;
  if (!permission) return;
  const user = client.transport.options.impersonate;
  const { cause, message } = accessDenied(
    user,
    permission,
    undefined,
    permissions.length > 1 ? permissions : undefined,
  );
  throw new StepFailed({ cause, message });
}
