import type { CatalogEntry, Instance, Release } from '@belay/api';
import type { CustomResourceDefinition } from '@belay/k8s';
import { linkOf, type Link } from '@belay/releases';

/** Names an instance, whether or not that exists. */
export interface Address extends Link {
  namespace: string;
}

export interface Facts {
  address: Address;
  /** The catalog's CRD for the kind, as cached. */
  crd: CustomResourceDefinition | undefined;
  /** What has become of that CRD, read after the instance. `unclear`: it was made again, or is not being served. */
  fate: 'standing' | 'leaving' | 'unclear';
  /** The entry that the CRD was made for, if it exists and still describes this kind. */
  entry: CatalogEntry | undefined;
  instance: Instance | undefined;
  /** The Release that has the name of the instance's, whoever made it. */
  release: Release | undefined;
  /** Why the API server has just refused to store the Release. */
  refusal?: string;
  now: number;
}

export function kindKey({ kind, group }: Pick<Link, 'kind' | 'group'>): string {
  return `${kind}.${group}`;
}

/** As in `Postgres.apps.example.com/shop/orders`. */
export function formatAddress(address: Address): string {
  return `${kindKey(address)}/${address.namespace}/${address.name}`;
}

export function parseAddress(key: string): Address {
  const [type = '', namespace = '', name = ''] = key.split('/');
  const [kind = '', ...domain] = type.split('.');
  return { kind, group: domain.join('.'), namespace, name };
}

/** Its link to an instance is made of labels and annotations, so it has both. */
export type OwnRelease = Release & { metadata: Required<Pick<Release['metadata'], 'labels' | 'annotations'>> };

/** The Release, if the catalog made it for this instance or for one that had its kind and name. */
export function ownRelease({ address, release }: Facts): OwnRelease | undefined {
  return release && isLinkedTo(address, release) ? release : undefined;
}

function isLinkedTo(address: Facts['address'], release: Release): release is OwnRelease {
  const link = linkOf(release);
  return link !== undefined && formatAddress({ ...address, ...link }) === formatAddress(address);
}
