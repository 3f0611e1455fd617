import { posix } from 'node:path';
import { unescape } from 'node:querystring';

/** A repository may well be in a folder named `bucket`, so of that kind only Flux's own type of file counts. */
const ARTIFACT =
  /^\/(?:helmchart|helmrepository|ocirepository|gitrepository|externalartifact|bucket(?=.*\.tar\.gz$))\/([^/]+)\/[^/]+\/[^/]+$/s;

/**
 * The namespace whose artifact a URL would get from source-controller, which serves them all over plain HTTP to
 * whoever asks. It has many names and addresses, so only the path tells. That is decoded and cleaned as Go does it.
 */
export function artifactNamespaceOf({ protocol, pathname }: URL): string | undefined {
  return protocol === 'http:' ? ARTIFACT.exec(posix.resolve('/', unescape(pathname)))?.[1] : undefined;
}
