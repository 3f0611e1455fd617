import { Releases } from '@belay/api';
import { formatKey, isForbidden, messageOf, Unreachable } from '@belay/k8s';
import { describeOwner } from '@belay/releases';
import { ifReadable, type Session } from '../cluster';
import { appliedOver, ownerAppliedOver, ReleaseFiles } from '../files/release-files';
import { notFound } from '../read/releases';
import { getOwner } from '../rollouts/read';
import { Forbidden, plannedReleases, type PlannedRelease } from '../rollouts/releases';
import { summarizeOwner } from '../rollouts/summary';
import { isSet, nounOf, parseTarget, type Owner } from '../rollouts/target';
import { warn } from '../terminal/output';

/** What is to be diffed, and the sets and entries among the files as the cluster would have them. */
export async function releasesToDiff(
  session: Session,
  name: string | undefined,
  files: ReleaseFiles | undefined,
): Promise<{ planned: PlannedRelease[]; owners: Owner[] }> {
  const { client, namespace } = session;
  const target = parseTarget(name);
  if (!files && target) return { planned: await membersOf(session, await getOwner(session, target), true), owners: [] };
  if (!files) {
    const key = { namespace, name: name ?? '' };
    const live = await client.get(Releases, key);
    if (!live) throw await notFound(session, key);
    return { planned: [{ type: 'release', key, release: live, live }], owners: [] };
  }

  const named = files.named(name);
  const planned: PlannedRelease[] = [];
  for (const given of named.releases) {
    const { metadata } = given.release;
    const live = await client.get(Releases, metadata).catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
      warn(`You may not read Release ${formatKey(metadata)}, so a suspension or a rollback of it is not seen.`);
      return undefined;
    });
    planned.push({ type: 'release', key: metadata, release: appliedOver(live, given), live });
  }
  const owners = [];
  for (const given of named.owners) {
    const admitted = given.admit();
    const owner = ownerAppliedOver(await ifReadable(client.get(given.kind, admitted.metadata)), given, admitted);
    // An entry may be in the files only as the source of a Release's chart.
    planned.push(...(await membersOf(session, owner, isSet(owner) || named.releases.length === 0)));
    owners.push(owner);
  }
  return { planned, owners };
}

async function membersOf({ client }: Session, owner: Owner, isNeeded: boolean): Promise<PlannedRelease[]> {
  const subject = describeOwner(summarizeOwner(owner));
  const planned = await plannedReleases(client, owner).catch((error: unknown) => {
    if (error instanceof Unreachable) throw error;
    if (isNeeded || !(error instanceof Forbidden)) throw new Error(`${subject}: ${messageOf(error)}`, { cause: error });
    warn(`${subject}: ${error.message}`);
    return [];
  });
  if (isNeeded && planned.length === 0) warn(`${subject} has no ${nounOf(owner)}, so there is nothing to compare.`);
  if (planned.length > 0 && owner.spec.suspend) warn(`${subject} is suspended, which holds its changes back.`);
  return planned;
}
