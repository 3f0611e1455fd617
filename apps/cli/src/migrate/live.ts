import {
  convertHelmRelease,
  HelmReleases,
  referencesOf,
  SOURCE_API,
  type Conversion,
  type Reference,
} from '@belay/flux';
import { anyKind, type Client } from '@belay/k8s';
import type { Values } from '@belay/values';
import { ifReadable } from '../cluster';

/** HelmReleases with every field, where `HelmReleases` has only those that the controllers read. */
export const WholeHelmReleases = anyKind(HelmReleases.apiVersion, HelmReleases.kind);

const KINDS: Record<Reference['kind'], typeof WholeHelmReleases> = {
  HelmRepository: { ...anyKind(SOURCE_API, 'HelmRepository'), plural: 'helmrepositories' },
  Secret: anyKind('v1', 'Secret'),
  ConfigMap: anyKind('v1', 'ConfigMap'),
};

/** Converts a whole HelmRelease, with those of the objects that it names that the user may read. */
export async function convertLive(client: Client, helmRelease: Values): Promise<Conversion> {
  const known = await Promise.all(
    referencesOf(helmRelease).map(({ kind, ...key }) => ifReadable(client.get(KINDS[kind], key))),
  );
  return convertHelmRelease(
    helmRelease,
    known.filter((object) => object !== undefined),
  );
}
