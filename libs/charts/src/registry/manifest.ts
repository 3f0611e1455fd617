import { createHash } from 'node:crypto';
import * as z from 'zod';
import type { Download } from '../cache/budget';
import type { ListingSource } from '../cache/listings';
import { permanent, transient } from '../error';
import { formatSize, limits } from '../limits';
import type { Lookup } from '../source';
import type { HttpResponse } from '../transport/http-client';
import { parseAnswer, type RegistryClient } from './registry-client';

/** What a tag or a digest points to. Each digest is an algorithm, a colon and hex. */
export interface OciChart {
  /** Of the manifest, or of the image index above it. */
  digest: string;
  chartLayer: string;
}

const HELM_CONFIG = 'application/vnd.cncf.helm.config.v1+json';
// Helm wrote `application/tar+gzip` before 3.7.
const CHART_LAYERS = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];

const OCI_MANIFESTS = ['application/vnd.oci.image.manifest.v1+json', 'application/vnd.oci.image.index.v1+json'];
// Container images are accepted too, so that naming one gives the error "not a Helm chart" and not a 404.
const headers = {
  accept: [
    ...OCI_MANIFESTS,
    'application/vnd.docker.distribution.manifest.v2+json',
    'application/vnd.docker.distribution.manifest.list.v2+json',
  ].join(', '),
};

const DIGEST = /^(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})$/;

const descriptorSchema = z.object({
  mediaType: z.string(),
  digest: z.string().regex(DIGEST),
  size: z.number(),
  artifactType: z.string().nullish(),
  platform: z.unknown().optional(),
});
// The length is checked first, because the schema would make an error for each of millions of items.
const descriptorsSchema = z
  .custom<unknown>((list) => Array.isArray(list) && list.length <= 1000)
  .pipe(z.array(descriptorSchema))
  .nullish();
const manifestSchema = z.object({
  config: z.object({ mediaType: z.string() }).nullish(),
  layers: descriptorsSchema,
  manifests: descriptorsSchema,
});

export function matchesDigest(content: Buffer, digest: string): boolean {
  return digestOf(content, digest.slice(0, digest.indexOf(':'))) === digest;
}

function digestOf(content: Buffer, algorithm: string): string {
  return `${algorithm}:${createHash(algorithm).update(content).digest('hex')}`;
}

/** What `reference` points to, or undefined if the registry has no such thing. */
export function manifestOf(
  lookup: Lookup,
  registry: RegistryClient,
  reference: string,
  what: string,
): ListingSource<OciChart | undefined> {
  const urlOf = (name: string): URL => new URL(`manifests/${name}`, registry.base);

  /** Keeps only digests, because the manifests below an index are fetched next. */
  function parse(body: Buffer, promised: string | undefined): Partial<OciChart> & { digest: string; below: string[] } {
    if (promised && DIGEST.test(promised) && !matchesDigest(body, promised)) {
      throw transient(`The manifest of ${what} does not match its digest.`);
    }
    const { config, layers, manifests } = parseAnswer(body, manifestSchema, what, 'a manifest');
    const layer = layers?.findLast(
      ({ mediaType }) => config?.mediaType === HELM_CONFIG && CHART_LAYERS.includes(mediaType),
    );
    if (layer && layer.size > limits.packedChart) {
      throw permanent(`Cannot fetch ${what}: it is larger than ${formatSize(limits.packedChart)}.`);
    }
    // Helm takes the last chart that it meets. An entry that says it is one, or that has no platform, is likeliest.
    const rank = ({ artifactType, platform }: z.infer<typeof descriptorSchema>): number =>
      artifactType === HELM_CONFIG ? 2 : Number(!platform);
    const below = (manifests ?? [])
      .filter(({ mediaType }) => OCI_MANIFESTS.includes(mediaType))
      .sort((a, b) => rank(a) - rank(b))
      .slice(-limits.manifests)
      .map(({ digest }) => digest);
    return { digest: digestOf(body, 'sha256'), chartLayer: layer?.digest, below };
  }

  function get(name: string, download: Download): Promise<ReturnType<typeof parse> | undefined> {
    return registry.fetch({ url: urlOf(name), what, headers, download }, async (response) => {
      if (response.status === 404) return undefined;
      const body = await lookup.http().bodyOf(response, limits.registryAnswer);
      return parse(body, DIGEST.test(name) ? name : response.header('docker-content-digest'));
    });
  }

  return {
    key: lookup.key('manifest', urlOf(reference).href),
    what,
    host: lookup.host,
    async fetch(previous, download) {
      const known = previous();
      // Docker Hub counts a GET of a manifest against the pull limit, but not a HEAD.
      const isSame = (response: HttpResponse): boolean =>
        response.status === 200 && response.header('docker-content-digest') === known?.digest;
      const head = { url: urlOf(reference), what, method: 'HEAD', headers, download } as const;
      if (known && (await registry.fetch(head, isSame))) return known;

      const top = await get(reference, download);
      if (!top) return undefined;
      let { chartLayer } = top;
      const unread = top.below;
      for (let read = 0; !chartLayer; read++) {
        const next = read < limits.manifests ? unread.pop() : undefined;
        if (!next) {
          throw permanent(
            `Cannot use ${what}: it is not a Helm chart. It may be a container image; charts are put there by "helm push".`,
          );
        }
        const manifest = await get(next, download);
        unread.push(...(manifest?.below ?? []));
        chartLayer = manifest?.chartLayer;
      }
      return { digest: top.digest, chartLayer };
    },
  };
}
