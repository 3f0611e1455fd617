import type { Release } from '@belay/api';
import type { App } from '@belay/controller';
import { ConfigMaps, formatKey, metadataOnly, Secrets } from '@belay/k8s';
import type { Cache, KubeObject } from '@belay/k8s';
import { describeReference, versionOf, type Reference, type ReadFrom } from '@belay/releases';
import type { Origins } from './origins';

const KINDS = { ConfigMap: metadataOnly(ConfigMaps), Secret: metadataOnly(Secrets) };

function referencesOf({ metadata: { namespace }, spec }: Release): Reference[] {
  const named: [Reference['kind'], string | undefined][] = [
    ['ConfigMap', spec.chart.configMapRef?.name],
    ['Secret', spec.chart.secretRef?.name],
    ['Secret', spec.kubeConfig?.secretRef.name],
    ...(spec.valuesFrom ?? []).map(({ kind, name }): [Reference['kind'], string] => [kind, name]),
  ];
  return named.flatMap(([kind, name]) => (name === undefined ? [] : { kind, namespace, name }));
}

/** Tells when a ConfigMap or Secret that a Release names has changed. It holds their versions, never their data. */
export class References {
  private readonly caches: Record<Reference['kind'], Cache<KubeObject>>;
  private readonly usersOf: (reference: string) => Release[];

  constructor(
    private readonly app: App,
    releases: Cache<Release>,
    private readonly origins: Pick<Origins, 'usersThroughEntries'>,
  ) {
    this.caches = {
      ConfigMap: app.watch(KINDS.ConfigMap, { trim: onlyVersion }),
      Secret: app.watch(KINDS.Secret, { trim: onlyVersion, fieldSelector: 'type!=helm.sh/release.v1' }),
    };
    this.usersOf = releases.index((release) => referencesOf(release).map(describeReference));
  }

  onChange(listener: (releaseKey: string) => void): void {
    for (const kind of ['ConfigMap', 'Secret'] as const) {
      this.caches[kind].onChange(({ object: { metadata } }) => {
        const reference = describeReference({ ...metadata, kind });
        const users = [...this.usersOf(reference), ...this.origins.usersThroughEntries(reference)];
        for (const user of users) listener(formatKey(user.metadata));
      });
    }
  }

  /** Changes whenever the content may have; undefined if the object does not exist. */
  async version(source: ReadFrom, reference: Reference): Promise<string | undefined> {
    const object =
      source === 'live'
        ? await this.app.client.get(KINDS[reference.kind], reference)
        : this.caches[reference.kind].cached(reference);
    return object && versionOf(object);
  }
}

function onlyVersion({
  metadata: { namespace, name, uid, resourceVersion, creationTimestamp },
}: KubeObject): KubeObject {
  return { metadata: { namespace, name, uid, resourceVersion, creationTimestamp } };
}
