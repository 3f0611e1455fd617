import { HelmReleases, type HelmRelease } from './helm-release';

/** For tests: the HelmRelease shop/web with these fields, as it would come from the API server. */
export function sampleHelmRelease(fields: { metadata?: object; spec?: object; status?: object } = {}): HelmRelease {
  const metadata = {
    namespace: 'shop',
    name: 'web',
    uid: 'uid-1',
    resourceVersion: '1',
    generation: 1,
    creationTimestamp: '2026-01-01T00:00:00Z',
    ...fields.metadata,
  };
  return HelmReleases.schema.parse({ ...fields, metadata });
}

/** For tests: the `managedFields` that give `spec.suspend` to these managers. */
export function suspendedBy(...managers: string[]): object[] {
  return managers.map((manager) => ({ manager, fieldsV1: { 'f:spec': { 'f:suspend': {} } } }));
}
