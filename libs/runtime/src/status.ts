import { Releases, type Release } from '@belay/api';
import { isTerminating, type Client } from '@belay/k8s';
import { statusFor, type StatusUpdate } from '@belay/releases';

/** Returns whether it wrote. A report is about one generation, and deletion starts a new one. */
export async function writeStatus(
  client: Client,
  release: Release,
  report: StatusUpdate,
  now: number,
): Promise<boolean> {
  const { outcome } = await client.patchStatus(Releases, release, (live) =>
    live.metadata.generation === release.metadata.generation && isTerminating(live) === isTerminating(release)
      ? { ...live, status: statusFor(live, report, now) }
      : undefined,
  );
  return outcome === 'written';
}
