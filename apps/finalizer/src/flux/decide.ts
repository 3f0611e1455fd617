export type Facts =
  | { finalizer: 'lost'; mode: 'off' | 'observe' | 'enforce'; wasReported: boolean }
  /** The HelmRelease is terminating, and is held by a finalizer that Belay put back. */
  | { finalizer: 'restored'; isFluxBeingRemoved: boolean };

export type Decision = 'restore' | 'report' | 'remove' | 'wait' | 'none';

/**
 * `flux uninstall` strips the finalizers and then deletes the CRD, which would wait for ever for those that Belay has
 * put back. So Belay removes them again. It must poll for that, because the HelmRelease does not change.
 */
export function decideFluxFinalizer(facts: Facts): Decision {
  if (facts.finalizer === 'restored') return facts.isFluxBeingRemoved ? 'remove' : 'wait';
  if (facts.mode === 'enforce') return 'restore';
  return facts.mode === 'observe' && !facts.wasReported ? 'report' : 'none';
}
