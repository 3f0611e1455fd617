import { crdName, Releases, type Release } from '@belay/api';
import type { Key, Kind, Selection } from '@belay/k8s';
import { storageOf } from '@belay/releases';
import { ifReadable, type Session } from '../cluster';
import { keyOf, ROLLOUT_KINDS, wordsFor } from '../rollouts/target';

/** `name` has passed `releaseArgument`, so it holds nothing that a selector would read. */
export function byName(name: string | undefined): Selection {
  return name === undefined ? {} : { fieldSelector: `metadata.name=${name}` };
}

export async function getRelease(session: Session, name: string): Promise<Release> {
  const key = { namespace: session.namespace, name };
  const release = await session.client.get(Releases, key);
  if (!release) throw await notFound(session, key);
  return release;
}

export function noCrd({ client }: Session, kind: Kind = Releases): string {
  return `The cluster at ${client.connection.server} has no CRD ${crdName(kind)}. Check the context, or install Belay there.`;
}

/** Why there is no such Release, and where the one that was meant may be. With no namespace, all were searched. */
export async function notFound(session: Session, { namespace, name }: Key): Promise<Error> {
  const { client, run } = session;
  const neighbours = await client.listIfServed(Releases, { namespace }).catch(() => []);
  if (!neighbours) return new Error(noCrd(session));

  const missing = `There is no Release ${name} in ${namespace ? `namespace ${namespace}` : 'any namespace'}.`;

  for (const kind of ROLLOUT_KINDS) {
    const owner = await ifReadable(client.get(kind, keyOf({ kind, name }, namespace ?? session.namespace)));
    if (owner)
      return new Error(`${missing} There is a ${kind.kind} of that name: ${run.belay('status', ...wordsFor(owner))}`);
  }
  const found = (await ifReadable(client.list(Releases, byName(name)))) ?? [];
  const elsewhere = found.map(({ metadata }) => metadata.namespace);
  if (elsewhere.length === 1) return new Error(`${missing} There is one in ${elsewhere[0]}: add -n ${elsewhere[0]}`);
  if (elsewhere.length > 1) {
    return new Error(`${missing} ${elsewhere.length} other namespaces have one: ${run.belay('status', name, '-A')}`);
  }
  const claimant = neighbours.find((release) => storageOf(release).name === name);
  if (claimant) return new Error(`${missing} Release ${claimant.metadata.name} names a Helm release of that name.`);
  return new Error(`${missing} To list them: ${run.belay('status', ...(namespace ? ['-n', namespace] : ['-A']))}`);
}
