import { DEFAULT_HELM_ACCOUNT, type Access, type Release } from '@belay/api';

/** The settings that decide what a namespace may do. */
export interface Tenancy {
  /** Belay's own namespace. */
  namespace: string;
  trustedNamespaces: readonly string[] | '*';
  /** The account for a HelmRelease that names none. Without a namespace, it is in the HelmRelease's. */
  fluxAccount?: { namespace?: string; name: string };
}

export function isTrusted(namespace: string, { trustedNamespaces }: Tenancy): boolean {
  return trustedNamespaces === '*' || trustedNamespaces.includes(namespace);
}

/** Returns the identity that deploys the Release. In the local cluster that is never Belay itself. */
export function accessOf({ metadata: { namespace }, spec }: Release, tenancy: Tenancy): Access {
  const named = spec.serviceAccountName && serviceAccount(namespace, spec.serviceAccountName);
  if (spec.kubeConfig)
    return { kubeConfig: { namespace, ...spec.kubeConfig.secretRef }, ...(named && { user: named }) };
  if (named) return { user: named };
  return isTrusted(namespace, tenancy)
    ? { user: serviceAccount(tenancy.namespace, DEFAULT_HELM_ACCOUNT) }
    : { user: serviceAccount(namespace, 'default') };
}

/** A tenant's own API server can pose as any cluster, so a tenant's remote claims compete only within its namespace. */
export function scopeOf({ metadata: { namespace }, spec }: Release, tenancy: Tenancy): string | undefined {
  return spec.kubeConfig && !isTrusted(namespace, tenancy) ? namespace : undefined;
}

/** Why the Release may not have its target, if it may not. */
export function tenancyErrorOf({ metadata: { namespace }, spec }: Release, tenancy: Tenancy): string | undefined {
  const target = spec.targetNamespace ?? namespace;
  if (target === namespace || spec.kubeConfig || isTrusted(namespace, tenancy)) return undefined;
  return (
    `A Release in namespace ${namespace} may not deploy to namespace ${target}. ` +
    `Create it in ${target}, or have an administrator add ${namespace} to BELAY_TRUSTED_NAMESPACES.`
  );
}

export function serviceAccount(namespace: string, name: string): string {
  return `system:serviceaccount:${namespace}:${name}`;
}
