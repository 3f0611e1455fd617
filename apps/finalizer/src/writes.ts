import {
  Ownerships,
  Releases,
  UNINSTALL_FINALIZER,
  WAITED_AS_ANNOTATION,
  type Ownership,
  type Release,
} from '@belay/api';
import type { App } from '@belay/controller';
import { addFinalizer, isTerminating, removeFinalizer, withAnnotations } from '@belay/k8s';
import { withSpec } from '@belay/releases';

/** Returns whether it wrote. */
export async function removeUninstallFinalizer({ client }: App, release: Release): Promise<boolean> {
  const { outcome } = await client.patch(Releases, release, (live) => removeFinalizer(live, UNINSTALL_FINALIZER));
  return outcome === 'written';
}

export async function clearIntent({ client }: App, record: Ownership): Promise<void> {
  await client.patch(Ownerships, record, (live) =>
    live.spec.owner.uid === record.spec.owner.uid ? withSpec(live, { intent: undefined }) : undefined,
  );
}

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
  await client.patch(Releases, release, (live) =>
    withAnnotations(live, { [WAITED_AS_ANNOTATION]: change === 'set' ? live.metadata.uid : undefined }),
  );
}
