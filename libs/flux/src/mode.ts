import type { KubeObject } from '@belay/k8s';
import { MODE_ANNOTATION } from './names';

/** Lowest first. */
const MODES = ['off', 'observe', 'enforce'] as const;

export type FluxMode = (typeof MODES)[number];

type Annotated = { metadata: Pick<KubeObject['metadata'], 'annotations'> };

/**
 * The annotation on a namespace overrides the setting, because an administrator writes it. That on a HelmRelease can
 * only lower the mode, because a tenant may write it. An unknown value may be a misspelt `off`, so it never enforces.
 */
export function effectiveMode(setting: FluxMode, namespace: Annotated | undefined, release?: Annotated): FluxMode {
  const ofNamespace = annotatedMode(namespace, setting);
  return lower(ofNamespace, annotatedMode(release, ofNamespace));
}

function annotatedMode(object: Annotated | undefined, inherited: FluxMode): FluxMode {
  const value = object?.metadata.annotations?.[MODE_ANNOTATION];
  if (value === undefined) return inherited;
  return MODES.find((mode) => mode === value) ?? lower(inherited, 'observe');
}

function lower(a: FluxMode, b: FluxMode): FluxMode {
  return MODES.indexOf(a) < MODES.indexOf(b) ? a : b;
}
