import { Releases, UNINSTALL_FINALIZER, WAITED_AS_ANNOTATION, type Release } from '@belay/api';
import type { App } from '@belay/controller';
import { addFinalizer, isTerminating, removeFinalizer, withMetadata } from '@belay/k8s';

/** Returns whether it wrote. */
export async function addUninstallFinalizer({ client }: App, release: Release): Promise<boolean> {
  const { outcome } = await client.patch(Releases, release, (live) =>
    isTerminating(live) ? undefined : addFinalizer(live, UNINSTALL_FINALIZER),
  );
  return outcome === 'written';
}

/** A Release that has been deleted meanwhile keeps the finalizer, because `deletion/` now decides about it. */
export async function removeFinalizerUnlessTerminating({ client }: App, release: Release): Promise<void> {
  await client.patch(Releases, release, (live) =>
    isTerminating(live) ? undefined : removeFinalizer(live, UNINSTALL_FINALIZER),
  );
}

export async function annotateWaitedAs({ client }: App, release: Release, change: 'set' | 'remove'): Promise<void> {
  await client.patch(Releases, release, (live) => {
    const { [WAITED_AS_ANNOTATION]: _, ...others } = live.metadata.annotations ?? {};
    return withMetadata(live, {
      annotations: change === 'set' ? { ...others, [WAITED_AS_ANNOTATION]: live.metadata.uid } : others,
    });
  });
}
