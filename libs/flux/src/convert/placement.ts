// The fields that say where the release is, who deploys it, and after what.
import type { Values } from '@belay/values';
import * as z from 'zod';
import { releaseNameOf } from '../location';
import { compact, type Manifest } from './conversion';
import { contentOf, find, textAt } from './known';
import { hasVariable, valueAt, type SpecReader } from './reader';

type Metadata = Manifest['metadata'];

export function convertPlacement(
  spec: SpecReader,
  metadata: Metadata,
  status: unknown,
  known: readonly Values[],
): Values {
  const [given, targetNamespace] = [spec.text('releaseName'), spec.text('targetNamespace')];
  const whole = given ?? (targetNamespace ? `${targetNamespace}-${metadata.name}` : metadata.name);
  // A name with a variable cannot be shortened. If it turns out too long, the API server refuses the Release.
  const releaseName = hasVariable(whole) ? whole : releaseNameOf(whole);

  const target = targetNamespace ?? metadata.namespace;
  const history = valueAt(status, 'history');
  const latest: unknown = Array.isArray(history) ? history[0] : undefined;
  if (latest && (textAt(latest, 'name') !== releaseName || (textAt(latest, 'namespace') ?? target) !== target))
    spec.lose('releaseName', 'Flux has not yet moved the release to the name and namespace in the spec.', 'Invalid');
  if ((spec.text('storageNamespace') ?? metadata.namespace) !== target)
    spec.note(
      'Storage',
      'storageNamespace',
      "Belay keeps Helm's storage in the target namespace. Adoption copies the history there, without its values.",
    );

  const serviceAccountName = spec.text('serviceAccountName');
  const kubeConfig = convertKubeConfig(spec, metadata, known);
  if (!kubeConfig && (!serviceAccountName || target !== metadata.namespace))
    spec.note(
      'Identity',
      serviceAccountName ? 'targetNamespace' : 'serviceAccountName',
      target === metadata.namespace
        ? "Flux deploys it as a cluster administrator, unless it has a default ServiceAccount. Add the namespace to Belay's settings.trustedNamespaces, or set serviceAccountName."
        : "A Release deploys to another namespace only from a trusted one. Add its own to Belay's settings.trustedNamespaces.",
    );
  // Flux creates only a target namespace that is named.
  const createNamespace = spec.copy('install.createNamespace');
  return {
    releaseName: given || status || releaseName !== metadata.name ? releaseName : undefined,
    targetNamespace,
    createNamespace: targetNamespace ? createNamespace || undefined : undefined,
    kubeConfig,
    serviceAccountName,
    dependsOn: convertDependencies(spec),
  };
}

function convertKubeConfig(spec: SpecReader, { namespace }: Metadata, known: readonly Values[]): Values | undefined {
  const [name, key] = [spec.text('kubeConfig.secretRef.name'), spec.text('kubeConfig.secretRef.key')];
  const configMap = spec.text('kubeConfig.configMapRef.name');
  if (configMap) {
    spec.lose(
      'kubeConfig.configMapRef',
      "Belay has no cloud identity. The Release names a Secret of the ConfigMap's name: create that, with a kubeconfig.",
    );
    // Without a kubeConfig the Release would deploy to the local cluster.
    return { secretRef: { name: configMap } };
  }
  if (!name) return undefined;
  const [secret] = find(known, { kind: 'Secret', name, namespace });
  const usesOtherKey = secret && !contentOf(secret, 'value') && contentOf(secret, 'value.yaml');
  return { secretRef: compact({ name, key: key ?? (usesOtherKey ? 'value.yaml' : undefined) }) };
}

function convertDependencies(spec: SpecReader): Values[] | undefined {
  const dependencies = spec.parse('dependsOn', z.array(z.record(z.string(), z.unknown())));
  if (dependencies?.length)
    spec.note('Dependencies', 'dependsOn', 'It now names Releases, so move the HelmReleases of those names too.');
  return dependencies?.map(({ readyExpr, ...dependency }, index) => {
    if (readyExpr) spec.lose(`dependsOn[${index}].readyExpr`, 'The dependency counts once it is Ready.');
    return { ...compact({ ...dependency, namespace: dependency.namespace || undefined }) };
  });
}
