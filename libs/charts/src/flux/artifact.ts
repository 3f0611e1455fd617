import type { ArchiveSource } from '../cache/archives';
import type { Download } from '../cache/budget';
import { ChartError, permanent } from '../error';
import { limits } from '../limits';
import type { Lookup } from '../source';
import { isHttp } from '../transport/http-client';
import { ARTIFACT_DIGEST, hasDigest } from './digest';
import { readArtifact } from './repack';

/** What the status of a Flux source says of its artifact. Whoever may edit the source can have written it. */
export interface Artifact {
  /** Names it in messages. */
  what: string;
  /** The namespace of the source. */
  namespace: string;
  url: string;
  digest: string;
  /** The artifact's revision, if a digest in it goes into the chart's version. */
  revision?: string;
}

/** Gets an artifact for a caller that cannot reach its URL. It returns the content, or a URL to fetch that from. */
export type ArtifactRelay = (artifact: Artifact, url: URL, signal: AbortSignal) => Promise<Buffer | URL>;

/** source-controller no longer has the artifact, which is what happens soon after it has made another. */
export class ArtifactOutdated extends ChartError {
  constructor(what: string, problem: string) {
    super(`Cannot fetch ${what}: ${problem}. If this lasts, look at the log of source-controller.`, {
      permanent: false,
    });
  }
}

export function parseArtifactUrl({ what, url: text, digest }: Artifact): URL {
  const url = URL.parse(text);
  if (!url || !isHttp(url)) throw permanent(`Cannot fetch ${what}: status.artifact.url is not an HTTP URL.`);
  if (!ARTIFACT_DIGEST.test(digest)) {
    throw permanent(
      `Cannot check ${what}: status.artifact.digest is not a digest in sha256, sha384, sha512, blake3 or sha1.`,
    );
  }
  return url;
}

export function artifactArchive(lookup: Lookup, artifact: Artifact, url: URL, relay?: ArtifactRelay): ArchiveSource {
  const { what, namespace, digest, revision } = artifact;
  const fetch = (from: URL, download: Download): Promise<Buffer> =>
    lookup.http().fetch({ url: from, what, download, sourceNamespace: namespace }, (response) => {
      if (response.status === 404) throw new ArtifactOutdated(what, 'the server answered 404 Not Found');
      return lookup.http().bodyOf(response, limits.packedChart);
    });
  return {
    // The namespace is in the key, so that nobody gets another's artifact from the cache by naming its digest.
    key: lookup.key('artifact', namespace, what, url.href, digest, revision ?? ''),
    what,
    host: lookup.host,
    read: (archive, options) => readArtifact(archive, revision, options),
    async download(download) {
      const found = relay ? await relay(artifact, url, download.signal) : url;
      const archive = found instanceof URL ? await fetch(found, download) : found;
      if (await hasDigest(archive, digest)) return archive;
      throw new ArtifactOutdated(what, 'what the server sent does not match status.artifact.digest');
    },
  };
}
