import { sha256 } from '../archive/digest';
import type { ArchiveSource } from '../cache/archives';
import type { Download } from '../cache/budget';
import type { ListingSource } from '../cache/listings';
import { ChartError, describeUrl, permanent, quote, transient } from '../error';
import { limits } from '../limits';
import { resolveIndexedReference } from '../registry/resolve';
import { IGNORING_INDEX, notThePinned, type ListedChart, type Lookup } from '../source';
import { isHttp, type HttpRequest, type HttpResponse } from '../transport/http-client';
import { PublishedVersions } from '../versions/published';
import type { Range } from '../versions/range';
import { numbersOf } from '../versions/version';
import type { IndexEntry } from './index-entries';
import { readIndex } from './read-index';

/** A value with the headers of a conditional request, which asks whether it has changed. */
type Revalidated<T> = T & { conditions: Record<string, string> };

type Index = Revalidated<{ charts: Map<string, PublishedVersions<IndexEntry>>; size: number }>;

/** An archive's URL, which the index chose, and how messages name it. */
type Located = Pick<HttpRequest, 'url' | 'what'>;

/** As Helm asks. Some hosts, such as GitHub's API, answer any other request with a description of the file. */
const ACCEPT_ARCHIVE = { accept: 'application/gzip,application/octet-stream' };

/** Finds a chart in an HTTP repository. */
export async function resolveInRepository(
  lookup: Lookup,
  repository: URL,
  name: string,
  range: Range,
): Promise<ListedChart> {
  const { caller, notBefore, pin } = lookup;
  const index = indexOf(lookup, repository);
  const { value: entry, listedAt } = await lookup.listings.find(index, {
    caller,
    notBefore,
    wanted: `${name} ${range.text} ${pin}`,
    pick: ({ charts }) =>
      (pin &&
        charts
          .get(name)
          ?.where(({ sha256 }) => sha256 === pin)
          .best(range)) ||
      pickEntry(charts.get(name), describeUrl(repository), name, range),
  });

  const url = locate(repository, entry.url);
  const version = entry.version === range.text ? range.text : numbersOf(entry.version);
  const where = url?.origin === repository.origin ? '' : ' on another host';
  const what = `the archive of ${name} ${version} that ${index.what} lists${where}`;
  const hash = pin ?? (lookup.ignoreIndexDigest ? undefined : entry.sha256);
  if (url?.protocol === 'oci:') {
    const onStale = (): void => lookup.listings.expire(index);
    const resolved = await resolveIndexedReference(lookup, url, entry.version, { what, hash, onStale });
    return { chart: resolved.chart, listedAt: Math.min(listedAt, resolved.listedAt) };
  }
  if (!url || !isHttp(url)) {
    throw permanent(`${index.what} gives ${name} ${version} a URL that is not http, https or oci.`);
  }
  if (!hash) return resolveUnhashed(lookup, index, { url, what }, listedAt);
  const mismatch = (): ChartError =>
    pin
      ? notThePinned(what)
      : transient(`Cannot use ${what}: it has another digest than the index says. ${IGNORING_INDEX}`);
  const source = archiveAt(lookup, index, { url, what }, hash, mismatch);
  return { chart: await lookup.archives.chart(source, caller), listedAt };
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
    host: lookup.host,
    sizeOf: ({ size, conditions }) => size + JSON.stringify(conditions).length,
    fetch: (previous, download) =>
      revalidate(
        lookup,
        { url, what, headers: { 'accept-encoding': 'gzip' }, download },
        previous,
        async (response) => {
          if (response.status === 404) throw lookup.http().errorFor(response, 'Check spec.chart.repository.');
          if (response.status !== 200) throw lookup.http().errorFor(response);
          const { charts, size } = await readIndex(response.body, what, download);
          return {
            charts: new Map(Array.from(charts, ([name, entries]) => [name, new PublishedVersions(entries)])),
            size,
          };
        },
      ),
  };
}

/** `listing` is what promised that the archive has this hash. */
function archiveAt(
  lookup: Lookup,
  listing: { key: string },
  { url, what }: Located,
  hash: string,
  mismatch: () => ChartError,
): ArchiveSource {
  return {
    // The key leaves out the URL, because some indexes sign their URLs anew each time. A pinned archive must not
    // be found in the cache under a version that it is not.
    key: lookup.key('archive', listing.key, hash, lookup.pin ? what : ''),
    what,
    host: lookup.host,
    download(download: Download) {
      const http = lookup.http();
      const request = { url, what, headers: ACCEPT_ARCHIVE, authorization: http.login(url), download };
      return http.fetch(request, async (response) => {
        const archive = response.status === 200 ? await http.bodyOf(response, limits.packedChart) : undefined;
        if (archive && sha256(archive) === hash) return archive;
        // The version may have been republished, moved or signed anew since it was listed.
        if (response.status < 500) lookup.listings.expire(listing);
        throw archive ? mismatch() : http.errorFor(response);
      });
    },
  };
}

/**
 * Without a digest in the index, only the archive shows a republished version, so it is revalidated as often as the
 * index.
 */
async function resolveUnhashed(
  lookup: Lookup,
  index: ListingSource<Index>,
  located: Located,
  listedAt: number,
): Promise<ListedChart> {
  const { caller, archives } = lookup;
  const changed = (): ChartError => transient(`Cannot use ${located.what}: it has just changed.`);
  const sourceOf = (hash: string): ArchiveSource => archiveAt(lookup, listing, located, hash, changed);
  const listing: ListingSource<Revalidated<{ hash: string }>> = {
    key: lookup.key('unhashed', index.key, located.url.href),
    what: located.what,
    host: lookup.host,
    sizeOf: ({ conditions }) => JSON.stringify(conditions).length,
    fetch: (previous, download) =>
      revalidate(lookup, { ...located, headers: ACCEPT_ARCHIVE, download }, previous, async (response) => {
        const archive = await lookup.http().bodyOf(response, limits.packedChart);
        const hash = sha256(archive);
        if (!archives.cached(sourceOf(hash).key)) await archives.add(sourceOf(hash), archive, download);
        return { hash };
      }),
  };

  const search = { caller, notBefore: listedAt, wanted: '', pick: ({ hash }: { hash: string }) => hash };
  const { value: hash } = await lookup.listings.find(listing, search);
  return { chart: await archives.chart(sourceOf(hash), caller), listedAt };
}

/** Fetches a file unless it is as it was. If the previous value has left the cache meanwhile, it asks a second time. */
async function revalidate<T>(
  lookup: Lookup,
  request: HttpRequest,
  previous: () => Revalidated<T> | undefined,
  read: (response: HttpResponse) => Promise<T>,
): Promise<Revalidated<T>> {
  const http = lookup.http();
  const authorization = http.login(request.url);
  const readAll = async (response: HttpResponse): Promise<Revalidated<T>> => ({
    ...(await read(response)),
    conditions: conditionsOf(response),
  });
  const askIfChanged = (): Promise<Revalidated<T> | undefined> =>
    http.fetch({ ...request, headers: { ...request.headers, ...previous()?.conditions }, authorization }, (response) =>
      response.status === 304 ? previous() : readAll(response),
    );
  return (await askIfChanged()) ?? http.fetch({ ...request, authorization }, readAll);
}

function conditionsOf(response: HttpResponse): Record<string, string> {
  const etag = response.header('etag');
  if (etag) return { 'if-none-match': etag };
  const modified = response.header('last-modified');
  // Dates have whole seconds, so a file fetched in the second of its last change could change again unseen.
  const isSettled = Date.parse(response.header('date') ?? '') > Date.parse(modified ?? '');
  return modified && isSettled ? { 'if-modified-since': modified } : {};
}
