import { Ownerships, Releases, UNINSTALL_FINALIZER, type Ownership, type Release } from '@belay/api';
import type { App } from '@belay/controller';
import { removeFinalizer } from '@belay/k8s';
import { withSpec } from '@belay/releases';

export async function removeUninstallFinalizer({ client }: App, release: Release): Promise<void> {
  await client.patch(Releases, release, (live) => removeFinalizer(live, UNINSTALL_FINALIZER));
}

export async function clearIntent({ client }: App, record: Ownership): Promise<void> {
  await client.patch(Ownerships, record, (live) =>
    live.spec.owner.uid === record.spec.owner.uid ? withSpec(live, { intent: undefined }) : undefined,
  );
}
