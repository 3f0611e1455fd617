import { CatalogEntries, ReleaseSets, type CatalogEntry, type Release, type ReleaseSet } from '@belay/api';
import type { Key, Kind } from '@belay/k8s';
import { setLinkOf } from '@belay/rollout';
import { named } from '../command-lines';

/** An object whose changes are rolled out to many Releases. */
export type Owner = ReleaseSet | CatalogEntry;

/** What `releaseset/NAME` or `catalogentry/NAME` names. */
export interface Target {
  kind: Kind<Owner>;
  name: string;
}

export const ROLLOUT_KINDS: readonly Kind<Owner>[] = [ReleaseSets, CatalogEntries];

/** Takes a kind as kubectl does. Returns undefined for a plain name, and for any other kind. */
export function parseTarget(argument: string | undefined): Target | undefined {
  const [, type, name = ''] = /^([^/]+?)(?:\.belay\.dev)?\/(.*)$/s.exec(argument ?? '') ?? [];
  const kind = ROLLOUT_KINDS.find(({ kind, plural }) =>
    [kind.toLowerCase(), plural].includes(type?.toLowerCase() ?? ''),
  );
  return kind && { kind, name };
}

export function isSet(owner: Owner): owner is ReleaseSet {
  return 'clusters' in owner.spec;
}

export function kindOf(owner: Owner): Kind<Owner> {
  return isSet(owner) ? ReleaseSets : CatalogEntries;
}

export function keyOf({ kind, name }: Target, namespace: string): Key {
  return kind.namespaced ? { namespace, name } : { name };
}

/** What its members are called. */
export function nounOf(owner: Owner): string {
  return isSet(owner) ? 'cluster' : 'instance';
}

/** The words that name it on a command line of Belay's or of kubectl. */
export function wordsFor(owner: Owner): string[] {
  return wordsOf(kindOf(owner), owner.metadata);
}

/** Those for the ReleaseSet that made a Release, if one did. */
export function wordsForSetOf(release: Release): string[] | undefined {
  const name = setLinkOf(release)?.set;
  return name === undefined ? undefined : wordsOf(ReleaseSets, { namespace: release.metadata.namespace, name });
}

function wordsOf({ kind }: Kind, { namespace, name }: Key): string[] {
  return named({ namespace, name: `${kind.toLowerCase()}/${name}` });
}
