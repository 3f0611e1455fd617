import { HelmReleases, type HelmRelease } from '@belay/flux';
import { ifReadable, type Session } from '../cluster';

/** The whole cluster's if the user may, even for one namespace: one in another may share a Helm release here. */
export async function listHelmReleases({ client, namespace }: Session): Promise<HelmRelease[]> {
  const visible =
    (await ifReadable(client.list(HelmReleases))) ?? (await ifReadable(client.list(HelmReleases, { namespace })));
  return visible ?? [];
}

/** Undefined if the user may watch none. */
export async function widestWatchOnHelmReleases(session: Session): Promise<{ namespace?: string } | undefined> {
  const right = { verb: 'watch', group: HelmReleases.apiVersion.replace(/\/.*/, ''), resource: HelmReleases.plural };
  for (const scope of [{}, { namespace: session.namespace }]) {
    if (await session.client.can({ ...right, ...scope })) return scope;
  }
  return undefined;
}
