// What the commands that ask something of a Release share.
import { Approvals, Releases, type Release } from '@belay/api';
import {
  formatKey,
  isForbidden,
  isTerminating,
  messageOf,
  withMetadata,
  type Key,
  type Kind,
  type KubeObject,
} from '@belay/k8s';
import { describeOwner, linkOf } from '@belay/releases';
import { describeScope, ifReadable, mayWatch, type ClusterOptions, type Session } from '../cluster';
import { named } from '../command-lines';
import { describeOutage, findBelay } from '../read/liveness';
import { releaseRef, summarizeRelease, writerOf } from '../status/summary';
import { warn } from '../terminal/output';

/** Follows the warning that an app is down. */
export const STORED_FOR_LATER = 'The change is stored, and takes effect when it is back.';

export interface RequestOptions extends ClusterOptions {
  belayNamespace: string;
  wait?: boolean;
  timeout: number;
}

export interface Patched {
  /** The version that the change was made to. */
  before: Release;
  after: Release;
  isWritten: boolean;
}

export function nameOf(release: Release): string {
  return describeOwner(releaseRef(release));
}

/** A command of Belay's about the Release, to paste. */
export function commandOn({ run }: Session, verb: string, { metadata }: Release): string {
  return run.belay(verb, ...named(metadata));
}

/** Asked before anything is written, so that a refusal changes nothing. */
export async function assertMayWait(session: Session, { wait }: RequestOptions): Promise<void> {
  if (wait && !(await mayWatch(session, Releases, session.scope)))
    throw new Error(`You may not watch Releases in ${describeScope(session)}. Leave out --wait and --timeout.`);
}

export function assertNotDeleted(release: Release): void {
  if (isTerminating(release)) throw new Error(`${nameOf(release)} is being deleted. Nothing was changed.`);
}

/** The change is made to the live object, so whatever else is on that stays. It may throw, and then nothing is written. */
export async function patchRelease(
  { client }: Session,
  release: Release,
  change: (live: Release) => Release | undefined,
): Promise<Patched> {
  let before = release;
  const written = await client.patch(Releases, release, (live) => {
    before = live;
    return change(live);
  });
  if (written.outcome === 'gone') throw new Error(`${nameOf(release)} was deleted meanwhile. Nothing was changed.`);
  return { before, after: written.object, isWritten: written.outcome === 'written' };
}

/** An annotation that is given as undefined is removed. */
export function annotated(release: Release, changes: Record<string, string | undefined>): Release {
  const { annotations } = release.metadata;
  const entries = Object.entries({ ...annotations, ...changes }).flatMap(([key, value]) =>
    value === undefined ? [] : [[key, value] as const],
  );
  return annotations || entries.length > 0
    ? withMetadata(release, { annotations: Object.fromEntries(entries) })
    : release;
}

export async function warnOfOutage(
  { client }: Session,
  { belayNamespace }: RequestOptions,
  releases: readonly Release[],
): Promise<void> {
  const liveness = await ifReadable(findBelay(client, belayNamespace));
  const outage = describeOutage(liveness, releases.map(summarizeRelease).map(writerOf));
  if (outage) warn(`${outage} ${STORED_FOR_LATER}`);
}

/** Ends a sentence about a rollback. The catalog undoes an edit of a Release that it made, so that is not advised. */
export function untilRollbackEnds(session: Session, release: Release): string {
  const link = linkOf(release);
  const edited = link ? `${link.kind} ${link.name}` : 'its spec';
  const resume = `you run: ${commandOn(session, 'resume', release)}`;
  return release.spec.suspend ? `until ${resume}` : `until ${edited} is edited, or ${resume}`;
}

/** The id stands for the inputs that the plan was made from, so a change that comes in between is not covered. */
export async function writeApproval(
  { client }: Session,
  { namespace, name }: Required<Key>,
  { kind, metadata }: { kind: Kind; metadata: KubeObject['metadata'] },
  plan: string,
): Promise<void> {
  const ownerReferences = [{ apiVersion: kind.apiVersion, kind: kind.kind, name: metadata.name, uid: metadata.uid }];
  try {
    await client.apply(Approvals, { metadata: { namespace, name, ownerReferences }, spec: { plan } }, { force: true });
  } catch (error) {
    if (!isForbidden(error)) throw error;
    const where = kind.namespaced ? '' : ` in ${namespace}`;
    throw new Error(
      `You may not approve ${kind.kind} ${formatKey(metadata)}. Ask for the role belay-releases-approve${where}. The API server says: ${messageOf(error)}`,
      { cause: error },
    );
  }
}
