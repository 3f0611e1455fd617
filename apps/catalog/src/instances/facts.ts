import type { CatalogEntry, Instance, Release } from '@belay/api';
import type { CustomResourceDefinition } from '@belay/k8s';
import { linkOf, type Link } from '@belay/releases';

/** Names an instance, whether or not that exists. */
export interface InstanceAddress extends Link {
  namespace: string;
}

export interface Facts {
  address: InstanceAddress;
  /** The catalog's CRD for the kind, as cached. */
  crd: CustomResourceDefinition | undefined;
  /** The live state of that CRD, read after the instance. It is unknown if the CRD was made again, or is not served. */
  crdState: 'present' | 'deleted' | 'unknown';
  /** The entry that the CRD was made for, if it exists and still describes this kind. */
  entry: CatalogEntry | undefined;
  instance: Instance | undefined;
  /** The Release that has the name of the instance's, whoever made it. */
  release: Release | undefined;
  /** Why the API server has just refused to store the Release. */
  refusal?: string;
  now: number;
}

/** What a write has changed of the facts, or undefined if they must be read again. */
export type ChangedFacts = Partial<Facts> | undefined;

export interface InstanceWithCrd {
  crd: CustomResourceDefinition;
  instance: Instance;
}

export function kindKey({ kind, group }: Pick<Link, 'kind' | 'group'>): string {
  return `${kind}.${group}`;
}

/** The queue's key, such as `Postgres.apps.example.com/shop/orders`. */
export function formatAddress(address: InstanceAddress): string {
  return `${kindKey(address)}/${address.namespace}/${address.name}`;
}

export function parseAddress(key: string): InstanceAddress {
  const [type = '', namespace = '', name = ''] = key.split('/');
  const [kind = '', ...domain] = type.split('.');
  return { kind, group: domain.join('.'), namespace, name };
}

/** A Release's link to an instance is made of labels and annotations, so a linked Release has both. */
export type OwnRelease = Release & { metadata: Required<Pick<Release['metadata'], 'labels' | 'annotations'>> };

/** The Release, if the catalog made it for this instance or for one that had its kind and name. */
export function ownRelease({ address, release }: Facts): OwnRelease | undefined {
  return release && isLinkedTo(address, release) ? release : undefined;
}

function isLinkedTo(address: Facts['address'], release: Release): release is OwnRelease {
  const link = linkOf(release);
  return link !== undefined && formatAddress({ ...address, ...link }) === formatAddress(address);
}
