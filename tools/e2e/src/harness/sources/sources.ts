import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { SourceRef } from '@belay/api';
import { CHART_SOURCE_KINDS, REQUESTED_AT, SOURCE_API, type ChartSource } from '@belay/flux';
import { privateHome } from '@belay/sandbox';
import { afterAll, afterEach, beforeAll, beforeEach } from 'vitest';
import type { TestManifest } from '../cluster';
import { HelmRepositories, installFluxCrds } from '../flux/crds';
import { REAL_FLUX, startSourceController, type FluxController } from '../flux/real';
import { collectionOf, TestObject } from '../test-object';
import type { World } from '../world';
import { startArtifactServer, type ArtifactServer, type SourceArtifact } from './artifacts';
import { GitRepositories } from './builds';
import { startGitRepository, type GitRepository } from './git';
import { startSourceStandIn } from './stand-in';

const LOG_LINES_ON_FAILURE = 40;
const SOURCE_CRDS = /^(helmcharts|(helm|git|oci)repositories|externalartifacts)\.source\.toolkit\.fluxcd\.io$/;

/** A HelmChart, an OCIRepository or an ExternalArtifact in a test. Each is named `app`. */
export class TestSource extends TestObject<ChartSource> {
  /** For `spec.chart.sourceRef`. */
  readonly ref: SourceRef;

  constructor(
    private readonly world: World,
    readonly manifest: TestManifest,
    /** What a HelmChart takes its chart from. */
    readonly upstream?: TestManifest,
  ) {
    const kind = manifest.kind as SourceRef['kind'];
    super(world.client, CHART_SOURCE_KINDS[kind], manifest.metadata);
    this.ref = { kind, name: manifest.metadata.name };
  }

  async create(): Promise<this> {
    for (const manifest of [this.upstream ?? [], this.manifest].flat()) await this.world.apply(manifest);
    return this;
  }

  /** Asks Flux to look for something new, as `flux reconcile` does. */
  async reconcile(): Promise<void> {
    const request = { metadata: { annotations: { [REQUESTED_AT]: randomUUID() } } };
    const upstream = [HelmRepositories, GitRepositories].find(({ kind }) => kind === this.upstream?.kind);
    if (upstream) await new TestObject(this.client, upstream, this.key).patch(request);
    await this.patch(request);
  }

  /** Waits for an artifact whose revision starts with this, and returns the digits of the digest in that, if any. */
  async built(revision = ''): Promise<string> {
    const { status } = await this.until(
      `at ${revision}`,
      (live) => live.status?.artifact?.revision.startsWith(revision) === true,
    );
    return status?.artifact?.revision.split(':')[1]?.slice(0, 12) ?? '';
  }

  /** Writes the status, as the owner of an ExternalArtifact does. */
  async advertise(artifact: SourceArtifact): Promise<void> {
    const path = `${collectionOf(this.kind, this.key.namespace)}/${this.key.name}/status`;
    const contentType = 'application/merge-patch+json';
    await this.client.request({ method: 'PATCH', path, contentType, body: { status: { artifact } } });
  }
}

/** Flux's source-controller, real or played by the stand-in, for a whole test file. */
export interface Sources {
  artifacts: ArtifactServer;
  /** Installs the CRDs and starts the controller, unless it runs. */
  start(): Promise<void>;
  /** Deletes the CRDs with all their objects, and stops the controller. */
  uninstall(): Promise<void>;
  /** A Git repository for this test. */
  git(): Promise<GitRepository>;
  /** None of these is in the cluster until its `create`. */
  helmChart(namespace: string, upstream: { repository: string } | GitRepository, spec?: object): TestSource;
  ociRepository(namespace: string, pushed: { repository: string; name: string }, spec: object): TestSource;
  externalArtifact(namespace: string): TestSource;
}

/** Call it after `useWorld`. The controller is running at the start of each test, unless `start` is false. */
export function useSources(world: World, { start = true } = {}): Sources {
  let controller: FluxController | undefined;
  const repositories: GitRepository[] = [];
  const manifest = (kind: string, namespace: string, spec: object): TestManifest => ({
    ...{ apiVersion: SOURCE_API, kind, metadata: { namespace, name: 'app' } },
    spec: kind === 'ExternalArtifact' ? spec : { interval: '1h', ...spec },
  });

  const sources = {
    async start() {
      if (controller) return;
      await installFluxCrds(world.client, privateHome(join(world.dir, 'flux')), SOURCE_CRDS);
      if (!REAL_FLUX) return void (controller = startSourceStandIn(world, sources.artifacts));
      const real = await startSourceController(world, REAL_FLUX, sources.artifacts.host);
      [controller, sources.artifacts.upstream] = [real, real.address];
    },
    async uninstall() {
      const names = (await world.kubectl('get', 'crds', '-o', 'name')).split('\n');
      await world.kubectl('delete', ...names.filter((name) => name.endsWith('.source.toolkit.fluxcd.io')));
      await controller?.stop();
      controller = undefined;
    },
    async git() {
      const repository = await startGitRepository(world.dir);
      repositories.push(repository);
      return repository;
    },
    helmChart(namespace, from, spec) {
      const [upstream, chart] =
        'commit' in from
          ? [manifest(GitRepositories.kind, namespace, { url: from.url, ref: { branch: 'main' } }), 'chart']
          : [manifest(HelmRepositories.kind, namespace, { url: from.repository }), 'app'];
      const sourceRef = { kind: upstream.kind, name: upstream.metadata.name };
      return new TestSource(world, manifest('HelmChart', namespace, { chart, sourceRef, ...spec }), upstream);
    },
    ociRepository: (namespace, { repository, name }, spec) =>
      new TestSource(
        world,
        manifest('OCIRepository', namespace, { url: `${repository}/${name}`, insecure: true, ...spec }),
      ),
    externalArtifact: (namespace) => new TestSource(world, manifest('ExternalArtifact', namespace, {})),
  } as Sources;

  beforeAll(async () => void (sources.artifacts = await startArtifactServer()));
  beforeEach(() => (start ? sources.start() : undefined));
  afterEach(async ({ task }) => {
    const log = controller?.output().trimEnd().split('\n').slice(-LOG_LINES_ON_FAILURE) ?? [];
    if (task.result?.state === 'fail') console.error(['The log of source-controller ends with:', ...log].join('\n'));
    await Promise.all(repositories.splice(0).map((repository) => repository.stop()));
  });
  afterAll(async () => {
    await controller?.stop();
    await sources.artifacts.stop();
  });
  return sources;
}
