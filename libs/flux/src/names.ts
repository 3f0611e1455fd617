// Names that are stored on users' objects. They never change.

/** This finalizer is on a HelmRelease for as long as Flux would skip the uninstall if it were deleted. */
export const REPAIR_FINALIZER = 'belay.dev/repair';
/** `"true"` while the plunger has a HelmRelease suspended. */
export const SUSPENDED_MARKER = 'belay.dev/suspended';
/** The revision that the plunger last set out to delete. */
export const PROCESSED_REVISION = 'belay.dev/last-processed-revision';
/** How far a repair has got, as JSON. */
export const PROGRESS_ANNOTATION = 'belay.dev/repair';
/** The objects that only a deleted revision listed, as JSON. */
export const TO_PRUNE_ANNOTATION = 'belay.dev/unlisted';
/** Sets the mode for a namespace or for one HelmRelease. */
export const MODE_ANNOTATION = 'belay.dev/flux-mode';
export const PLUNGER_MANAGER = 'belay-plunger';
export const FINALIZER_MANAGER = 'belay-finalizer';

/** The annotations that Cozystack's flux-plunger leaves on a HelmRelease. Belay reads them, and writes its own. */
export const COZYSTACK = {
  suspended: 'flux-plunger.cozystack.io/suspended',
  processed: 'flux-plunger.cozystack.io/last-processed-version',
} as const;

export const FLUX_FINALIZER = 'finalizers.fluxcd.io';
/** Flux labels each object that it renders with its HelmRelease. */
export const NAME_LABEL = 'helm.toolkit.fluxcd.io/name';
export const NAMESPACE_LABEL = 'helm.toolkit.fluxcd.io/namespace';
export const REQUESTED_AT = 'reconcile.fluxcd.io/requestedAt';
export const RESET_AT = 'reconcile.fluxcd.io/resetAt';
