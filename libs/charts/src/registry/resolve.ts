import { sha256 } from '../archive/digest';
import { describeUrl, permanent, quote, transient } from '../error';
import { limits } from '../limits';
import type { ListedChart, Lookup } from '../source';
import type { Range } from '../versions/range';
import { isExactVersion } from '../versions/version';
import { manifestOf, type OciManifest } from './manifest';
import { RegistryClient } from './registry-client';
import { tagOf, tagsOf } from './tags';

/** Finds a chart below an oci:// URL. */
export async function resolveInRegistry(
  lookup: Lookup,
  repository: URL,
  name: string,
  range: Range,
): Promise<ListedChart> {
  const url = new URL(repository);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/${name}`;
  const registry = new RegistryClient(lookup, url);
  if (isExactVersion(range.text)) return pull(lookup, registry, tagOf(range.text), { onStale: () => undefined });

  const tags = tagsOf(lookup, registry);
  const { value, listedAt } = await lookup.listings.find(
    tags,
    lookup.notBefore,
    range.text,
    ({ versions }) =>
      versions.best(range) ??
      permanent(`Chart ${registry.what} has no version that matches ${quote(range.text)}. ${versions.hint()}`),
  );
  const pulled = await pull(lookup, registry, tagOf(value.version), { onStale: () => lookup.listings.expire(tags) });
  return { chart: pulled.chart, listedAt: Math.min(listedAt, pulled.listedAt) };
}

/** Follows an index entry whose URL is oci://host/path, with or without a tag and a digest. */
export function resolveIndexedReference(
  lookup: Lookup,
  url: URL,
  entry: { version: string; sha256?: string },
  onStale: () => void,
): Promise<ListedChart> {
  const [, path, tag, digest] = /^([^:@]+)(?::(\w[\w.+-]*))?(?:@(sha256:[0-9a-f]{64}))?$/.exec(url.pathname) ?? [];
  if (!path) throw permanent(`The index names ${describeUrl(url)}, which is not a valid reference to a chart.`);
  const registry = new RegistryClient(lookup, new URL(`oci://${url.host}${path}`));
  return pull(lookup, registry, digest ?? tagOf(tag ?? entry.version), { onStale, listedHash: entry.sha256 });
}

/** `onStale` is called when the registry contradicts the listing that led here. */
async function pull(
  lookup: Lookup,
  registry: RegistryClient,
  reference: string,
  { onStale, listedHash }: { onStale: () => void; listedHash?: string },
): Promise<ListedChart> {
  const listing = manifestOf(lookup, registry, reference, onStale);
  const { value: manifest, listedAt } = await lookup.listings.find(
    listing,
    lookup.notBefore,
    listedHash ?? '',
    (found) => {
      if (!listedHash || hasHash(found, listedHash)) return found;
      onStale();
      return transient(
        `${listing.what} does not have the digest that the index gives. If this lasts, rebuild the index.`,
      );
    },
  );

  const url = new URL(`blobs/${manifest.chartLayer}`, registry.base);
  const chart = await lookup.archives.chart({
    key: lookup.key('blob', url.href),
    what: listing.what,
    download: (signal) =>
      registry.fetch({ url, signal }, async (response) => {
        if (response.status === 404) lookup.listings.expire(listing);
        const archive = await lookup.http.bodyOf(response, limits.packedChart);
        if (`sha256:${sha256(archive)}` === manifest.chartLayer) return archive;
        throw transient(`The archive of ${listing.what} does not match its digest.`);
      }),
  });
  return { chart, listedAt };
}

/** Tools that write indexes with oci:// URLs disagree on whether the digest is the archive's or the manifest's. */
function hasHash(manifest: OciManifest, hash: string): boolean {
  return [manifest.chartLayer, manifest.digest].includes(`sha256:${hash}`);
}
