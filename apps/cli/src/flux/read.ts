import { HelmReleases, type HelmRelease } from '@belay/flux';
import { ifReadable, type Session } from '../cluster';

/**
 * Lists the whole cluster if the user may, because a HelmRelease in another namespace may share a Helm release here.
 */
export async function listHelmReleases({ client, namespace }: Session): Promise<HelmRelease[]> {
  const visible =
    (await ifReadable(client.list(HelmReleases))) ?? (await ifReadable(client.list(HelmReleases, { namespace })));
  return visible ?? [];
}

/** Returns undefined if the user may not watch HelmReleases at all. */
export async function widestWatchOnHelmReleases(session: Session): Promise<{ namespace?: string } | undefined> {
  const permission = {
    verb: 'watch',
    group: HelmReleases.apiVersion.replace(/\/.*/, ''),
    resource: HelmReleases.plural,
  };
  for (const scope of [{}, { namespace: session.namespace }]) {
    if (await session.client.can({ ...permission, ...scope })) return scope;
  }
  return undefined;
}
