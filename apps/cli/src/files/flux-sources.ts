import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { ChartStore, type ArtifactRelay, type ListedChart, type RepositoryChart } from '@belay/charts';
import { CHART_SOURCE_KINDS, SOURCE_API } from '@belay/flux';
import { anyObjectSchema, formatKey, Secrets, type AnyObject, type Client, type Key, type Kind } from '@belay/k8s';
import * as z from 'zod';
import { ifReadable } from '../cluster';
import { reachArtifact } from '../preview/source-controller';
import type { ReleaseFiles } from './release-files';

const reference = z.object({ name: z.string() }).optional();
const accessSchema = z.object({
  url: z.string(),
  insecure: z.boolean().optional(),
  secretRef: reference,
  certSecretRef: reference,
});

// These have only the fields that decide what the artifact is.
const helmChartSchema = z.object({
  chart: z.string(),
  version: z.string().default('*'),
  sourceRef: z.object({ kind: z.string(), name: z.string() }),
  reconcileStrategy: z.string().default('ChartVersion'),
  valuesFiles: z.array(z.string()).default([]),
});
const ociRepositorySchema = z.object({
  url: z.string(),
  ref: z.record(z.string(), z.string()).default({}),
  layerSelector: z.unknown().optional(),
  ignore: z.string().optional(),
});
const SPECS: Record<string, z.ZodType> = {
  HelmChart: helmChartSchema,
  OCIRepository: ociRepositorySchema,
  ExternalArtifact: z.unknown().transform(() => undefined),
};
const builtSchema = z.object({ status: z.object({ artifact: z.object({}) }) });

const HelmRepositories = {
  ...CHART_SOURCE_KINDS.HelmChart,
  kind: 'HelmRepository',
  plural: 'helmrepositories',
  schema: anyObjectSchema,
};

/**
 * Reads from the files first, and then from the cluster if there is one. A Flux source in a file has no artifact yet,
 * so this does source-controller's work for it: it takes the chart from the repository or the registry.
 */
export class WithFluxSources {
  private readonly rest: Pick<Client, 'get'>;
  private readonly store = new ChartStore();
  /** By the URL that stands for each. */
  private readonly archives = new Map<string, Buffer>();

  constructor(
    private readonly files: ReleaseFiles,
    private readonly cluster?: Client,
  ) {
    this.rest = files.over(cluster);
  }

  readonly relay: ArtifactRelay = async (artifact, url, signal) =>
    this.archives.get(url.href) ?? reachArtifact(this.cluster, artifact, url, signal);

  readonly get: Client['get'] = async (kind, key, call) => {
    const whole = { ...kind, schema: anyObjectSchema };
    const specSchema = kind.apiVersion === SOURCE_API ? SPECS[kind.kind] : undefined;
    const given = specSchema && this.files.get(whole, key);
    if (!given || builtSchema.safeParse(given).success) return this.rest.get(kind, key, call);

    const live = await this.cluster?.get(whole, key, call);
    const spec = this.files.specOf(kind, key, specSchema);
    const isBuilt = live && isDeepStrictEqual(specSchema.safeParse(live.spec).data, spec);
    return kind.schema.parse(isBuilt ? live : { ...given, status: await this.build(whole, given) });
  };

  private async build(kind: Kind, { metadata }: AnyObject): Promise<object> {
    const found = await this.fetch(kind, metadata);
    if (!found) {
      throw new Error(
        `${kind.kind} ${formatKey(metadata)} is in the files, but only Flux can make its artifact. ` +
          'Apply it first, or give it with its status, as kubectl get prints it.',
      );
    }
    const archive = await found.chart.archive();
    const url = `http://files.invalid/${kind.plural}/${formatKey(metadata)}`;
    this.archives.set(url, archive);
    const digest = `sha256:${createHash('sha256').update(archive).digest('hex')}`;
    return { observedGeneration: metadata.generation, artifact: { url, digest, revision: found.manifest ?? '' } };
  }

  /** Undefined if source-controller would do more than to copy a packaged chart. */
  private async fetch(kind: Kind, key: Key): Promise<ListedChart | undefined> {
    const request = { namespace: key.namespace ?? '', isTrusted: false, notBefore: 0 };
    if (kind.kind === 'OCIRepository') {
      const { url, ref, ignore } = this.files.specOf(kind, key, ociRepositorySchema);
      if (ignore !== undefined || ref.semverFilter) return undefined;
      const access = await this.accessOf(key, this.files.specOf(kind, key, accessSchema));
      if (ref.digest || !ref.semver) return this.store.pull(access, ref.digest || ref.tag || 'latest', request);
      const [, repository = '', name = ''] = /^(.*)\/([^/]+)\/?$/.exec(url) ?? [];
      return this.store.resolve({ ...access, repository, name, version: ref.semver }, request);
    }
    if (kind.kind !== 'HelmChart') return undefined;
    const { chart, version, sourceRef, valuesFiles } = this.files.specOf(kind, key, helmChartSchema);
    if (sourceRef.kind !== HelmRepositories.kind || valuesFiles.length > 0) return undefined;
    const repositoryKey = { namespace: key.namespace, name: sourceRef.name };
    const spec = accessSchema.safeParse((await this.rest.get(HelmRepositories, repositoryKey))?.spec).data;
    if (!spec) throw new Error(`HelmRepository ${formatKey(repositoryKey)} is missing. Add its file with -f.`);
    // source-controller does not compare an archive with the digest in the index.
    const ref = { ...(await this.accessOf(key, spec)), name: chart, version, ignoreIndexDigest: true };
    return this.store.resolve(ref, request);
  }

  /** Without a Secret that the user can read, the chart is asked for with no credentials. */
  private async accessOf(
    { namespace }: Key,
    { url, insecure, secretRef, certSecretRef }: z.infer<typeof accessSchema>,
  ): Promise<Pick<RepositoryChart, 'repository' | 'plainHttp' | 'credentials'>> {
    let credentials: RepositoryChart['credentials'];
    for (const { name } of [certSecretRef ?? [], secretRef ?? []].flat()) {
      const secret = await ifReadable(this.rest.get(Secrets, { namespace, name }));
      if (!secret) continue;
      const data = Object.entries(secret.data ?? {}).map(([key, text]) => [key, Buffer.from(text, 'base64')] as const);
      credentials = { scope: formatKey(secret.metadata), data: { ...credentials?.data, ...Object.fromEntries(data) } };
    }
    return { repository: url, plainHttp: insecure, credentials };
  }
}
