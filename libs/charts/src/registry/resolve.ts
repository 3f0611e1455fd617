import type { ArchiveSource } from '../cache/archives';
import type { ListingSource } from '../cache/listings';
import { ChartError, describeUrl, permanent, quote, transient } from '../error';
import { limits } from '../limits';
import { IGNORING_INDEX, notThePinned, type ListedChart, type Lookup } from '../source';
import { satisfies, type Range } from '../versions/range';
import { isExactVersion, numbersOf } from '../versions/version';
import { manifestOf, matchesDigest, type OciChart } from './manifest';
import { RegistryClient } from './registry-client';
import { tagOf, tagsOf } from './tags';

interface Pull {
  /** Names the chart in messages. */
  what: string;
  /** The hex of the digest that the manifest or the archive must have. */
  hash?: string;
  /** Called when the registry contradicts the listing that led here. */
  onStale?: () => void;
}

/** Finds a chart below an oci:// URL. */
export async function resolveInRegistry(
  lookup: Lookup,
  repository: URL,
  name: string,
  range: Range,
): Promise<ListedChart> {
  const url = new URL(repository);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/${name}`;
  const registry = new RegistryClient(lookup, url, describeUrl(url));
  try {
    // The version goes first, because a digest may be an archive's, and a registry fails if asked for that as a manifest.
    return await pullVersion(lookup, registry, range);
  } catch (error) {
    if (!lookup.pin || !(error instanceof ChartError) || error.retryAfter !== undefined) throw error;
    const pinned = await pullPinned(lookup, registry, `sha256:${lookup.pin}`, range);
    if (!pinned) throw error;
    return pinned;
  }
}

async function pullVersion(lookup: Lookup, registry: RegistryClient, range: Range): Promise<ListedChart> {
  const { caller, notBefore, pin: hash } = lookup;
  if (isExactVersion(range.text)) {
    const tag = tagOf(range.text);
    return pull(lookup, registry, tag, { what: `${registry.what}:${tag}`, hash });
  }

  const tags = tagsOf(lookup, registry);
  const { value, listedAt } = await lookup.listings.find(tags, {
    caller,
    notBefore,
    wanted: range.text,
    pick: ({ versions }) =>
      versions.best(range) ??
      permanent(`Chart ${registry.what} has no version that matches ${quote(range.text)}. ${versions.hint()}`),
  });
  const what = `${registry.what} ${numbersOf(value.version)}`;
  const onStale = (): void => lookup.listings.expire(tags);
  const pulled = await pull(lookup, registry, tagOf(value.version), { what, hash, onStale });
  return { ...pulled, listedAt: Math.min(listedAt, pulled.listedAt) };
}

/** Finds the chart at oci://host/path that has any tag, or a manifest with this digest. */
export function resolveReference(lookup: Lookup, url: URL, reference: string): Promise<ListedChart> {
  const registry = new RegistryClient(lookup, url, describeUrl(url));
  return pull(lookup, registry, reference, { what: `${registry.what} ${quote(reference)}` });
}

/** Follows an index entry whose URL is oci://host/path, with or without a tag and a digest. */
export function resolveIndexedReference(lookup: Lookup, url: URL, version: string, how: Pull): Promise<ListedChart> {
  const [, path, tag, digest] = /^([^:@]+)(?::(\w[\w.+-]*))?(?:@(sha256:[0-9a-f]{64}))?$/.exec(url.pathname) ?? [];
  const repository = path && URL.parse(`oci://${url.host}${path}`);
  if (!repository) throw permanent(`Cannot fetch ${how.what}: its URL is not a valid reference to a chart.`);
  return pull(lookup, new RegistryClient(lookup, repository, how.what), digest ?? tagOf(tag ?? version), how);
}

/** Asks for the manifest by its digest, so that a tag that moves changes nothing. Undefined if there is none. */
async function pullPinned(
  lookup: Lookup,
  registry: RegistryClient,
  digest: string,
  range: Range,
): Promise<ListedChart | undefined> {
  const { caller, notBefore } = lookup;
  const listing = manifestOf(lookup, registry, digest, `${registry.what}@${digest}`);
  const { value, listedAt } = await lookup.listings.find(listing, {
    caller,
    notBefore,
    wanted: '',
    pick: (all) => all,
  });
  if (!value) {
    // It may be pushed at any moment.
    lookup.listings.expire(listing);
    return undefined;
  }
  const chart = await lookup.archives.chart(layerOf(lookup, registry, listing, value), caller);
  if (satisfies(chart.version, range.text)) return { chart, listedAt, manifest: digest };
  throw permanent(
    `${listing.what} is version ${numbersOf(chart.version)}, which does not match ${quote(range.text)}. Correct spec.chart.version or spec.chart.digest.`,
  );
}

async function pull(
  lookup: Lookup,
  registry: RegistryClient,
  reference: string,
  { what, hash, onStale }: Pull,
): Promise<ListedChart> {
  const { caller, notBefore, pin } = lookup;
  const listing = manifestOf(lookup, registry, reference, what);
  const { value, listedAt } = await lookup.listings.find(listing, {
    caller,
    notBefore,
    wanted: `${hash} ${pin}`,
    pick: (found) => {
      // Tools that write indexes with oci:// URLs disagree on whether the digest is the archive's or the manifest's.
      if (found && (!hash || [found.chartLayer, found.digest].includes(`sha256:${hash}`))) return found;
      onStale?.();
      if (!found) return permanent(`There is no chart at ${what}. Check spec.chart.name and spec.chart.version.`);
      if (pin) return notThePinned(what);
      return transient(`Cannot use ${what}: it does not have the digest that the index gives. ${IGNORING_INDEX}`);
    },
  });
  const chart = await lookup.archives.chart(layerOf(lookup, registry, listing, value), caller);
  return { chart, listedAt, manifest: value.digest };
}

function layerOf(
  lookup: Lookup,
  registry: RegistryClient,
  listing: ListingSource<unknown>,
  { chartLayer }: OciChart,
): ArchiveSource {
  const { what, host } = listing;
  const url = new URL(`blobs/${chartLayer}`, registry.base);
  return {
    key: lookup.key('blob', url.href),
    what,
    host,
    download: (download) =>
      registry.fetch({ url, what, download }, async (response) => {
        if (response.status === 404) lookup.listings.expire(listing);
        const archive = await lookup.http().bodyOf(response, limits.packedChart);
        if (matchesDigest(archive, chartLayer)) return archive;
        throw transient(`The archive of ${what} does not match its digest.`);
      }),
  };
}
