// The dry runs show what the user may do. What the Release's own identity may do takes other questions.
import type { Permission, Release } from '@belay/api';
import type { EngineFailure, Preview } from '@belay/engine';
import { groupOf } from '@belay/helm';
import type { Client, ObjectRef } from '@belay/k8s';
import { accessDenied } from '@belay/releases';
import pLimit from 'p-limit';
import { ifReadable } from '../cluster';

const PARALLEL_REQUESTS = 8;

/** What `user` lacks to make the changes. `unknown` if the client may not ask that. */
export async function missingPermissions(
  client: Client,
  user: string,
  release: Release,
  { summary, hooks }: Pick<Preview, 'summary' | 'hooks'>,
): Promise<EngineFailure | 'unknown' | undefined> {
  const VERBS = { Create: ['create', 'patch'], Change: ['patch'], TakeOver: ['patch'], Keep: [] };
  const needs: { object: ObjectRef; verbs: string[] }[] = [
    ...summary.changes.map(({ action, object }) => ({
      object,
      verbs: action === 'Delete' ? ['delete'] : action === 'Recreate' ? ['delete', 'create'] : VERBS[action],
    })),
    ...hooks.map(({ object }) => ({ object, verbs: VERBS.Create })),
  ];
  const asked = new Map<string, { permission: Permission; names: string[] }>();
  for (const { object, verbs } of needs) {
    const resource = client.cachedKind(object.apiVersion, object.kind)?.plural;
    // Without the permission to patch CRDs, the deployer only creates the missing ones.
    const needed = resource === 'customresourcedefinitions' ? verbs.filter((verb) => verb !== 'patch') : verbs;
    for (const verb of needed) {
      if (!resource) continue;
      const permission = {
        verb,
        group: groupOf(object),
        resource,
        ...(object.namespace && { namespace: object.namespace }),
      };
      const key = JSON.stringify(permission);
      asked.set(key, { permission, names: [...(asked.get(key)?.names ?? []), object.name] });
    }
  }
  const asking = pLimit(PARALLEL_REQUESTS).map(asked.values(), async ({ permission, names }) => {
    if (await client.allows(user, permission)) return [];
    // A role may list the names that it is for.
    for (const name of names) if (!(await client.allows(user, { ...permission, name }))) return [permission];
    return [];
  });
  const missing = (await ifReadable(asking))?.flat();
  if (!missing) return 'unknown';
  return missing[0] && accessDenied(user, missing[0], release, missing.length > 1 ? missing : undefined);
}
