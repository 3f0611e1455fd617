import type { HelmRelease } from '../helm-release';

/** Flux uninstalls only the release that its status names. If that names none, it just removes its finalizer. */
export function canFluxUninstall({ status }: HelmRelease): boolean {
  return status.storageNamespace !== undefined && (status.history?.length ?? 0) > 0;
}

/** Flux has used the release's storage, but `status.history` is empty: Flux has cleared it, or is still installing. */
export function lacksHistory(release: HelmRelease): boolean {
  return release.status.storageNamespace !== undefined && !canFluxUninstall(release);
}

/** Whether Flux rendered a stored manifest for this HelmRelease, by the labels that it puts on every object. */
export function isRenderedFor({ metadata }: HelmRelease, manifest: string): boolean {
  const labelled = (key: string): string[] =>
    [...manifest.matchAll(new RegExp(`helm\\.toolkit\\.fluxcd\\.io/${key}["']?: *["']?([\\w.-]+)`, 'g'))].map(
      ([, value = '']) => value,
    );
  return labelled('name').includes(metadata.name) && labelled('namespace').includes(metadata.namespace);
}

/** Whether Belay last added Flux's finalizer. Our schema drops every other `managedFields` entry about metadata. */
export function hasRestoredFinalizer({ metadata: { managedFields = [] } }: HelmRelease): boolean {
  return managedFields.some(({ fieldsV1 }) => 'f:metadata' in fieldsV1);
}
