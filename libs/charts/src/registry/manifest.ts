import * as z from 'zod';
import { sha256 } from '../archive/digest';
import type { ListingSource } from '../cache/listings';
import { permanent, transient } from '../error';
import { formatSize, limits } from '../limits';
import type { Lookup } from '../source';
import type { HttpResponse } from '../transport/http-client';
import { parseAnswer, type RegistryClient } from './registry-client';

/** The digests of an OCI manifest and of its chart layer, each as `sha256:` and hex. */
export interface OciManifest {
  digest: string;
  chartLayer: string;
}

const HELM_CONFIG = 'application/vnd.cncf.helm.config.v1+json';
// Helm wrote `application/tar+gzip` before 3.7.
const CHART_LAYERS = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];

// Container images are accepted too, so that naming one gives the error "not a Helm chart" and not a 404.
const headers = {
  accept: [
    'application/vnd.oci.image.manifest.v1+json',
    'application/vnd.oci.image.index.v1+json',
    'application/vnd.docker.distribution.manifest.v2+json',
    'application/vnd.docker.distribution.manifest.list.v2+json',
  ].join(', '),
};

const manifestSchema = z.object({
  config: z.object({ mediaType: z.string() }).optional(),
  layers: z
    .array(z.object({ mediaType: z.string(), digest: z.string().regex(/^sha256:[0-9a-f]{64}$/), size: z.number() }))
    .nullish(),
});

/** What a tag or a digest points to. `onMissing` is called when the registry has no such thing. */
export function manifestOf(
  lookup: Lookup,
  registry: RegistryClient,
  reference: string,
  onMissing: () => void,
): ListingSource<OciManifest> {
  const url = new URL(`manifests/${reference}`, registry.base);
  const isPinned = reference.startsWith('sha256:');
  const what = `${registry.what}${isPinned ? '@' : ':'}${reference}`;

  async function read(response: HttpResponse): Promise<OciManifest> {
    if (response.status === 404) {
      onMissing();
      throw permanent(`There is no chart at ${what}. Check spec.chart.name and spec.chart.version.`);
    }
    const body = await lookup.http.bodyOf(response, limits.registryAnswer);
    const digest = `sha256:${sha256(body)}`;
    const promised = isPinned ? reference : response.header('docker-content-digest');
    if (promised?.startsWith('sha256:') && promised !== digest) {
      throw transient(`The manifest of ${what} does not match its digest.`);
    }

    const { config, layers } = parseAnswer(body, manifestSchema, url, 'a manifest');
    const layer = layers?.findLast(({ mediaType }) => CHART_LAYERS.includes(mediaType));
    if (config?.mediaType !== HELM_CONFIG || !layer) {
      throw permanent(`${what} is not a Helm chart. It may be a container image; charts are put there by "helm push".`);
    }
    if (layer.size > limits.packedChart) throw permanent(`${what} is larger than ${formatSize(limits.packedChart)}.`);
    return { digest, chartLayer: layer.digest };
  }

  return {
    key: lookup.key('manifest', url.href),
    what,
    async fetch(previous, signal) {
      // Docker Hub counts a GET of a manifest against the pull limit, but not a HEAD.
      const isSame = (response: HttpResponse): boolean =>
        response.status === 200 && response.header('docker-content-digest') === previous?.digest;
      if (previous && (await registry.fetch({ url, method: 'HEAD', headers, signal }, isSame))) return previous;
      return registry.fetch({ url, headers, signal }, read);
    },
  };
}
