import { createHash } from 'node:crypto';
import type { HelmRelease } from './helm-release';

const LONGEST_NAME = 53;
const HASH_DIGITS = 12;

/** Unlike Helm's CLI, Flux can keep a release's storage apart from its objects. */
export interface FluxLocation {
  name: string;
  storageNamespace: string;
  targetNamespace: string;
}

/** Where the spec asks for the release to be. */
export function declaredLocation({ metadata, spec }: HelmRelease): FluxLocation {
  const name = spec.releaseName || (spec.targetNamespace ? `${spec.targetNamespace}-${metadata.name}` : metadata.name);
  return {
    name: releaseNameOf(name),
    // Flux's default is the HelmRelease's namespace, not the target namespace.
    storageNamespace: spec.storageNamespace || metadata.namespace,
    targetNamespace: spec.targetNamespace || metadata.namespace,
  };
}

/** Where the release is. After an edit that moves it, that is the old location until Flux has uninstalled it there. */
export function locationOf(release: HelmRelease): FluxLocation {
  const declared = declaredLocation(release);
  const latest = release.status.history?.[0];
  return {
    name: latest?.name ?? declared.name,
    storageNamespace: release.status.storageNamespace ?? declared.storageNamespace,
    targetNamespace: latest?.namespace ?? declared.targetNamespace,
  };
}

/** The cluster that holds both the storage and the objects. */
export type Destination =
  | { cluster: 'local' }
  /** The Secret is in the HelmRelease's namespace, and the first of `keys` that it has counts. */
  | { cluster: 'remote'; secret: { namespace: string; name: string }; keys: readonly [string, ...string[]] }
  /** Flux signs in with its own cloud identity, which nobody else has. */
  | { cluster: 'out of reach' };

export function destinationOf({ metadata: { namespace }, spec: { kubeConfig } }: HelmRelease): Destination {
  if (!kubeConfig) return { cluster: 'local' };
  if (!kubeConfig.secretRef) return { cluster: 'out of reach' };
  const { name, key } = kubeConfig.secretRef;
  return { cluster: 'remote', secret: { namespace, name }, keys: key ? [key] : ['value', 'value.yaml'] };
}

/** Flux shortens a name that is too long for Helm. */
export function releaseNameOf(name: string): string {
  if (name.length <= LONGEST_NAME) return name;
  const digits = createHash('sha256').update(name).digest('hex').slice(0, HASH_DIGITS);
  return `${name.slice(0, LONGEST_NAME - HASH_DIGITS - 1)}-${digits}`;
}
