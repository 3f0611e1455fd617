import type { ResourceAttributes } from '@belay/k8s';
import * as z from 'zod';
import type { RenderedObject } from './render';

const names = z.array(z.string());
const ruleSchema = z.object({ apiGroups: names, resources: names, verbs: names, resourceNames: names.optional() });
const roleSchema = z.object({ rules: z.array(ruleSchema).nullish() });
const bindingSchema = z.object({
  roleRef: z.object({ kind: z.string(), name: z.string() }),
  subjects: z.array(z.object({ namespace: z.string(), name: z.string() })),
});

/** One verb on one resource, for one ServiceAccount. Without a namespace or a name, it holds for all. */
export interface Grant extends ResourceAttributes {
  user: string;
}

export function accountUser({ namespace, name }: { namespace: string; name: string }): string {
  return `system:serviceaccount:${namespace}:${name}`;
}

/** What the manifests' bindings grant through the manifests' own roles. */
export function grantsIn(manifests: readonly RenderedObject[]): Grant[] {
  return manifests
    .filter(({ kind }) => kind === 'RoleBinding' || kind === 'ClusterRoleBinding')
    .flatMap((binding) => {
      const { roleRef, subjects } = bindingSchema.parse(binding);
      const role = manifests.find(({ kind, metadata }) => kind === roleRef.kind && metadata.name === roleRef.name);
      const permissions = (roleSchema.parse(role ?? {}).rules ?? []).flatMap(toPermissions);
      const { namespace } = binding.metadata;
      return subjects.flatMap((subject) =>
        permissions.map((permission) => ({ ...permission, namespace, user: accountUser(subject) })),
      );
    });
}

function toPermissions(rule: z.infer<typeof ruleSchema>): ResourceAttributes[] {
  const { apiGroups, resources, verbs, resourceNames } = rule;
  return apiGroups.flatMap((group) =>
    resources.flatMap((path) => {
      const [resource = path, subresource] = path.split('/');
      return (resourceNames ?? [undefined]).flatMap((name) =>
        verbs.map((verb) => ({ verb, group, resource, subresource, name })),
      );
    }),
  );
}
