import type { HelmRelease } from './helm-release';

/** Flux uninstalls only the release that its status names. Without that it lets a HelmRelease go, and calls it done. */
export function canFluxUninstall({ status }: HelmRelease): boolean {
  return status.storageNamespace !== undefined && (status.history?.length ?? 0) > 0;
}

/** Flux has been at its storage, and its history no longer names a revision, or has yet to. */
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

/** It was Belay that last added Flux's finalizer: the schema keeps no other manager's entry about metadata. */
export function hasRestoredFinalizer({ metadata: { managedFields = [] } }: HelmRelease): boolean {
  return managedFields.some(({ fieldsV1 }) => 'f:metadata' in fieldsV1);
}
