import { isValues, type Values } from '@belay/values';
import { SOURCE_GROUP } from '../chart-source';
import { valueAt } from './reader';

/** An object that a HelmRelease names, and whose content can change its conversion. */
export interface Reference {
  kind: 'HelmRepository' | 'Secret' | 'ConfigMap';
  name: string;
  /** Undefined where a file leaves the namespace to kustomize. */
  namespace: string | undefined;
}

export function textAt(root: unknown, path: string): string | undefined {
  const value = valueAt(root, path);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** The objects worth passing to `convertHelmRelease`. It does without any of them. */
export function referencesOf(helmRelease: Values): Reference[] {
  const namespace = textAt(helmRelease, 'metadata.namespace');
  const source = valueAt(helmRelease, 'spec.chart.spec.sourceRef');
  const valuesFrom = valueAt(helmRelease, 'spec.valuesFrom');
  const kubeConfig = valueAt(helmRelease, 'spec.kubeConfig.secretRef');
  const reference = (kind: Reference['kind'], ref: unknown, where = namespace): Reference[] => {
    const name = textAt(ref, 'name');
    return name ? [{ kind, name, namespace: where }] : [];
  };
  return [
    ...(textAt(source, 'kind') === 'HelmRepository'
      ? reference('HelmRepository', source, textAt(source, 'namespace'))
      : []),
    ...(textAt(kubeConfig, 'key') ? [] : reference('Secret', kubeConfig)),
    ...(Array.isArray(valuesFrom) ? valuesFrom : [])
      .filter((entry) => textAt(entry, 'targetPath') && valueAt(entry, 'literal') !== true)
      .flatMap((entry) => reference(textAt(entry, 'kind') === 'Secret' ? 'Secret' : 'ConfigMap', entry)),
  ];
}

/**
 * The objects that a reference may mean. Files often leave the namespace to kustomize, so an object without one may be
 * meant too. Several are found if overlays differ.
 */
export function find(known: readonly Values[], { kind, name, namespace }: Reference): Values[] {
  return known.filter((object) => {
    const its = textAt(object, 'metadata.namespace');
    const isFlux = textAt(object, 'apiVersion')?.startsWith(`${SOURCE_GROUP}/`) ?? false;
    const isKind = object.kind === kind && isFlux === (kind === 'HelmRepository');
    return isKind && textAt(object, 'metadata.name') === name && (!its || !namespace || its === namespace);
  });
}

/** The text under a key of a Secret or a ConfigMap. */
export function contentOf(object: Values, key: string): string | undefined {
  const [encoded, plain] = object.kind === 'Secret' ? [object.data, object.stringData] : [undefined, object.data];
  const [base64, text] = [encoded, plain].map((data) => (isValues(data) ? data[key] : undefined));
  if (typeof text === 'string') return text;
  return typeof base64 === 'string' ? Buffer.from(base64, 'base64').toString() : undefined;
}
