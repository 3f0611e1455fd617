import type { Chart } from '../archive/chart';
import { sha256 } from '../archive/digest';
import type { ArchiveSource } from '../cache/archives';
import type { ListingSource } from '../cache/listings';
import { ChartError, describeUrl, permanent, quote, transient } from '../error';
import { limits } from '../limits';
import { resolveIndexedReference } from '../registry/resolve';
import type { ListedChart, Lookup } from '../source';
import { isHttp, type HttpResponse } from '../transport/http-client';
import { PublishedVersions } from '../versions/published';
import type { Range } from '../versions/range';
import type { IndexEntry } from './index-entries';
import { readIndex } from './read-index';

/** A value with the headers of a conditional request, which asks whether it has changed. */
type Revalidated<T> = T & { conditions: Record<string, string> };

type Index = Revalidated<{ charts: Map<string, PublishedVersions<IndexEntry>>; size: number }>;

/** Finds a chart in an HTTP repository. */
export async function resolveInRepository(
  lookup: Lookup,
  repository: URL,
  name: string,
  range: Range,
): Promise<ListedChart> {
  const index = indexOf(lookup, repository);
  const { value: entry, listedAt } = await lookup.listings.find(
    index,
    lookup.notBefore,
    `${name} ${range.text}`,
    ({ charts }) => pickEntry(charts.get(name), describeUrl(repository), name, range),
  );

  const url = locate(repository, entry.url);
  if (url?.protocol === 'oci:') {
    const resolved = await resolveIndexedReference(lookup, url, entry, () => lookup.listings.expire(index));
    return { chart: resolved.chart, listedAt: Math.min(listedAt, resolved.listedAt) };
  }
  if (!url || !isHttp(url)) {
    throw permanent(`${index.what} gives ${name} ${entry.version} a URL that is not http, https or oci.`);
  }
  if (!entry.sha256) return resolveUnhashed(lookup, index, url, listedAt);
  return { chart: await lookup.archives.chart(archiveAt(lookup, index, url, entry.sha256)), listedAt };
}

function pickEntry(
  versions: PublishedVersions<IndexEntry> | undefined,
  repository: string,
  name: string,
  range: Range,
): IndexEntry | ChartError {
  if (!versions) return permanent(`Repository ${repository} has no chart ${quote(name)}. Check spec.chart.name.`);
  return (
    versions.best(range) ??
    permanent(`Chart ${name} in ${repository} has no version that matches ${quote(range.text)}. ${versions.hint()}`)
  );
}

/** As in Helm, a relative URL starts in the repository's folder and inherits its query, which may be a token. */
function locate(repository: URL, reference: string): URL | null {
  if (URL.canParse(reference)) return new URL(reference);
  const folder = new URL(repository);
  if (!folder.pathname.endsWith('/')) folder.pathname += '/';
  const url = URL.parse(reference, folder.href);
  if (url?.origin === repository.origin && repository.search) url.search = repository.search;
  return url;
}

function indexOf(lookup: Lookup, repository: URL): ListingSource<Index> {
  const url = new URL(repository);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/index.yaml`;
  const what = describeUrl(url);
  return {
    key: lookup.key('index', url.href),
    what,
    sizeOf: ({ size }) => size,
    fetch(previous, signal) {
      const headers = { 'accept-encoding': 'gzip', ...previous?.conditions };
      return lookup.http.fetch({ url, headers, authorization: lookup.http.login(url), signal }, async (response) => {
        if (response.status === 304 && previous) return previous;
        if (response.status === 404) throw lookup.http.errorFor(response, 'Check spec.chart.repository.');
        if (response.status !== 200) throw lookup.http.errorFor(response);
        const { charts, size } = await readIndex(response.body, what);
        return {
          charts: new Map(Array.from(charts, ([name, entries]) => [name, new PublishedVersions(entries)])),
          size,
          conditions: conditionsOf(response),
        };
      });
    },
  };
}

/** `listing` is what promised that `url` has this hash. */
function archiveAt(lookup: Lookup, listing: { key: string }, url: URL, hash: string): ArchiveSource {
  const what = describeUrl(url);
  return {
    // The key leaves out the URL, because some indexes sign their URLs anew each time.
    key: lookup.key('archive', listing.key, hash),
    what,
    download: (signal) =>
      lookup.http.fetch({ url, authorization: lookup.http.login(url), signal }, async (response) => {
        const archive = response.status === 200 ? await lookup.http.bodyOf(response, limits.packedChart) : undefined;
        if (archive && sha256(archive) === hash) return archive;
        // The version may have been republished, moved or signed anew since it was listed.
        if (response.status < 500) lookup.listings.expire(listing);
        if (!archive) throw lookup.http.errorFor(response);
        throw transient(`${what} does not have the digest that it was listed with. If this lasts, rebuild the index.`);
      }),
  };
}

/**
 * Without a digest in the index, only the archive shows a republished version, so it is revalidated as often as the
 * index.
 */
async function resolveUnhashed(
  lookup: Lookup,
  index: ListingSource<Index>,
  url: URL,
  listedAt: number,
): Promise<ListedChart> {
  const listing: ListingSource<Revalidated<{ hash: string }>> = {
    key: lookup.key('unhashed', index.key, url.href),
    what: describeUrl(url),
    fetch(previous, signal) {
      const request = { url, headers: previous?.conditions, authorization: lookup.http.login(url), signal };
      return lookup.http.fetch(request, async (response) => {
        if (response.status === 304 && previous) return previous;
        const archive = await lookup.http.bodyOf(response, limits.packedChart);
        const hash = sha256(archive);
        await chartOf(hash, { download: () => Promise.resolve(archive) });
        return { hash, conditions: conditionsOf(response) };
      });
    },
  };
  const chartOf = (hash: string, downloaded?: Pick<ArchiveSource, 'download'>): Promise<Chart> =>
    lookup.archives.chart({ ...archiveAt(lookup, listing, url, hash), ...downloaded });

  const { value } = await lookup.listings.get(listing, listedAt);
  return { chart: await chartOf(value.hash), listedAt };
}

function conditionsOf(response: HttpResponse): Record<string, string> {
  const etag = response.header('etag');
  if (etag) return { 'if-none-match': etag };
  const modified = response.header('last-modified');
  // Dates have whole seconds, so a file fetched in the second of its last change could change again unseen.
  const isSettled = Date.parse(response.header('date') ?? '') > Date.parse(modified ?? '');
  return modified && isSettled ? { 'if-modified-since': modified } : {};
}
