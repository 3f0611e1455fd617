import { isDeepStrictEqual } from 'node:util';
import { CATALOG_CRD } from '@belay/api';
import { done, type Result } from '@belay/controller';
import {
  ClusterRoles,
  CustomResourceDefinitions,
  metadataOnly,
  objectMetaSchema,
  unlessChanged,
  type Client,
  type Kind,
  type KubeObject,
} from '@belay/k8s';
import * as z from 'zod';
import { rulesOf, type RoleName } from './decide';

const roleSchema = z.object({ metadata: objectMetaSchema, rules: z.array(z.unknown()).nullish() });

export const RolesWithRules: Kind<z.infer<typeof roleSchema>> = { ...ClusterRoles, schema: roleSchema };

export function checkCache(
  role: z.infer<typeof roleSchema> | undefined,
  name: RoleName,
  crds: KubeObject[],
): Result | undefined {
  return !role || isDeepStrictEqual(role.rules ?? [], rulesOf(name, crds)) ? done : undefined;
}

/** A role that does not exist is not created. */
export async function reconcile(client: Client, name: RoleName): Promise<Result> {
  const role = await client.get(RolesWithRules, { name });
  if (!role) return done;
  const crds = await client.list(metadataOnly(CustomResourceDefinitions), { labelSelector: CATALOG_CRD.entry });
  const rules = rulesOf(name, crds);
  // After a conflict the list may be older than the other writer's. That writer's change enqueues the role again.
  await client.patch(RolesWithRules, role, unlessChanged({ ...role, rules }));
  return done;
}
