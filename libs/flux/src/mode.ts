import type { KubeObject } from '@belay/k8s';
import { MODE_ANNOTATION } from './names';

/** Lowest first. */
const MODES = ['off', 'observe', 'enforce'] as const;

export type FluxMode = (typeof MODES)[number];

type Annotated = { metadata: Pick<KubeObject['metadata'], 'annotations'> };

/**
 * A namespace is an administrator's, and overrides the setting. A HelmRelease may be a tenant's, and can only
 * lower it. A value that is no mode may be a misspelt `off`, so it stops Belay from acting.
 */
export function effectiveMode(setting: FluxMode, namespace: Annotated | undefined, release?: Annotated): FluxMode {
  const ofNamespace = wish(namespace, setting);
  return lower(ofNamespace, wish(release, ofNamespace));
}

function wish(object: Annotated | undefined, inherited: FluxMode): FluxMode {
  const value = object?.metadata.annotations?.[MODE_ANNOTATION];
  if (value === undefined) return inherited;
  return MODES.find((mode) => mode === value) ?? lower(inherited, 'observe');
}

function lower(a: FluxMode, b: FluxMode): FluxMode {
  return MODES.indexOf(a) < MODES.indexOf(b) ? a : b;
}
