import { isDeepStrictEqual } from 'node:util';
import { Releases, type Release } from '@belay/api';
import { isTerminating, type Client } from '@belay/k8s';
import { statusFor, type StatusUpdate } from '@belay/releases';

/**
 * Returns the Release if it wrote. A report is about one generation, and deletion starts a new one. It also follows from the
 * health that was reported before, so of two replicas only one makes each transition, and publishes it.
 */
export async function writeStatus(
  client: Client,
  release: Release,
  report: StatusUpdate,
  now: number,
): Promise<Release | undefined> {
  const written = await client.patchStatus(Releases, release, (live) =>
    live.metadata.generation === release.metadata.generation &&
    isTerminating(live) === isTerminating(release) &&
    isDeepStrictEqual(live.status.health, release.status.health)
      ? { ...live, status: statusFor(live, report, now) }
      : undefined,
  );
  return written.outcome === 'written' ? written.object : undefined;
}
