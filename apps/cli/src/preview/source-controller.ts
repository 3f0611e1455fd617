import { artifactNamespaceOf, limits, permanent, type Artifact, type ArtifactRelay } from '@belay/charts';
import { ApiError, type Client } from '@belay/k8s';

const SERVICE = /^([a-z\d-]+)\.([a-z\d-]+)\.svc(\.|$)/;
/** With no escapes in it, the API server cannot read the path as leading anywhere else. */
const PLAIN_PATH = /^[\w/.:+-]+$/;

/**
 * Gets an artifact from outside the cluster, where the name of source-controller's Service does not resolve: from
 * `BELAY_SOURCE_ADDRESS` if that is set, and otherwise through the API server. Any other URL is returned as it is.
 */
export async function reachArtifact(
  cluster: Client | undefined,
  { what, namespace: owner }: Artifact,
  url: URL,
  signal: AbortSignal,
): Promise<Buffer | URL> {
  const [, service, namespace] = SERVICE.exec(url.hostname) ?? [];
  if (!service || !namespace) return url;
  const address = process.env.BELAY_SOURCE_ADDRESS;
  if (address) {
    const forwarded = /^[^/@]+$/.test(address) && URL.parse(`http://${address}${url.pathname}`);
    if (!forwarded) throw permanent('BELAY_SOURCE_ADDRESS must be host:port, such as 127.0.0.1:9090.');
    return forwarded;
  }

  // A tenant can write the URL, and must not choose what is asked for with this user's permissions.
  if (artifactNamespaceOf(url) !== owner || !PLAIN_PATH.test(url.pathname))
    throw permanent(`Cannot fetch ${what}: its URL is not that of an artifact of namespace ${owner}.`);
  const port = url.port || '80';
  const wayOut = `Run "kubectl -n ${namespace} port-forward service/${service} 9090:${port}", and set BELAY_SOURCE_ADDRESS to 127.0.0.1:9090.`;
  if (!cluster) throw permanent(`Cannot fetch ${what} from outside the cluster. ${wayOut}`);
  const path = `/api/v1/namespaces/${namespace}/services/${service}:${port}/proxy${url.pathname}`;
  try {
    return await cluster.download(path, limits.packedChart, { signal });
  } catch (error) {
    const problem = error instanceof ApiError ? `answered ${error.status}` : 'sent no usable answer';
    throw permanent(
      `Cannot fetch ${what}: the API server's proxy to Service ${namespace}/${service} ${problem}. ${wayOut}`,
    );
  }
}

export function relayThrough(cluster: Client): ArtifactRelay {
  return (artifact, url, signal) => reachArtifact(cluster, artifact, url, signal);
}
