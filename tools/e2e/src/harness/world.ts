import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { AppName } from '@belay/api';
import { Client, Connection } from '@belay/k8s';
import {
  BELAY_NAMESPACE,
  Installation,
  privateHome,
  startNats,
  withWebhookPort,
  writeKubeconfig,
  type Nats,
} from '@belay/sandbox';
import { afterAll, afterEach, beforeAll, beforeEach } from 'vitest';
import type { AuditedRequest, AuditedWrite } from './audit';
import { runCli, type CliRun } from './bundles';
import type { PackagedChart } from './charts';
import { startCluster, type TestCluster, type HelmVersion } from './cluster';
import { HelmRunLog, type HelmRun } from './helm-runs';
import { manifestsOf } from './manifests';
import { matches, type Match } from './match';
import { borrowControlPlane } from './shared-plane';
import { startProxy, type ApiProxy } from './proxy/proxy';
import { startRegistry, type Registry, type RegistryOptions } from './registry';
import { Replica, type ReplicaOptions } from './replica';
import { startChartRepository, type ChartRepository, type RepositorySource } from './repository';
import { removeGuard, resetBelay } from './reset';
import { recordPermissionUse, Refusals, withShortName } from './permissions';
import { Scopes } from './scopes';
import { objectWritesIn, storageWritesIn, type ObjectWrite, type StorageWrite } from './storage-writes';
import { deleteStream, readStream, type StreamEvent } from './stream';

const LOG_LINES_ON_FAILURE = 80;

const RELEASE_APPS = ['ownership', 'deployer', 'finalizer', 'plunger'] as const;
type ReleaseApp = (typeof RELEASE_APPS)[number];

/**
 * One cluster with Belay's chart installed, and NATS, for a whole test file. What a test starts is stopped when it ends, and
 * what it stopped is started again. What `beforeAll` starts lasts for the file.
 */
export interface World extends Omit<TestCluster, 'stop'> {
  /** A temporary directory, removed at the end. */
  dir: string;
  /** This NATS has the chart's user, and also lets in a client that shows no credentials. */
  nats: Nats;
  installation: Installation;

  /** Installs the chart again, with these values in place of the file's for the rest of the test. Apps run on. */
  install(values?: object): Promise<void>;
  /** A test fails if RBAC refuses an app anything in its own name. This excuses such requests, for this test. */
  expectRefusal(match: Match<AuditedRequest>): void;
  /** Returns the refusals that would fail the test so far. They then no longer fail it. */
  takeRefusals(): Promise<string[]>;
  /** A client with the token of an app's ServiceAccount. */
  clientOf(app: AppName): Promise<Client>;

  /** Starts one more replica of an app, with its Deployment's token, arguments and environment, and waits until it is ready. */
  startApp(name: AppName | 'all', options?: ReplicaOptions): Promise<Replica>;
  /** Starts one replica of each app that runs releases, and of those in `also`. `proxy: true` gives each its own. */
  startApps<More extends AppName = never>(
    options?: ReplicaOptions & { also?: More[] },
  ): Promise<Record<ReleaseApp | More, Replica>>;
  /** A proxy with an app's credentials, or the administrator's. */
  startProxy(app?: AppName | 'all'): Promise<ApiProxy>;
  startRepository(): Promise<ChartRepository>;
  /** A second cluster, with nothing of Belay's in it. Each name is another, booted once for the file. */
  remote(name?: string): Promise<TestCluster>;

  /** Serves a chart from this test's HTTP repository, and returns the `spec.chart` that names it. */
  publish(chart: PackagedChart): Promise<RepositorySource>;
  /** Pushes a chart to this test's OCI registry, or to a new one that requires `auth`. Returns its `spec.chart`. */
  push(chart: PackagedChart, auth?: RegistryOptions['auth']): Promise<RepositorySource & { plainHttp: true }>;
  /** The repository and the registry that `publish` and `push` use. */
  repository(): Promise<ChartRepository>;
  registry(): Promise<Registry>;

  /**
   * The installs, upgrades, rollbacks and uninstalls that Belay's apps began during this test, as Helm's storage shows
   * them. Give `cluster` for a remote one: there the apps share the administrator's identity, so everyone's are listed.
   */
  operations(
    match?: Match<StorageWrite>,
    cluster?: Pick<TestCluster, 'plane'>,
  ): NonNullable<StorageWrite['operation']>[];
  /** Every write of Belay's apps to Helm's storage during this test. `cluster` is as for `operations`. */
  storageWrites(match?: Match<StorageWrite>, cluster?: Pick<TestCluster, 'plane'>): StorageWrite[];
  /** Every write of Belay's apps to the objects of Helm releases during this test. */
  objectWrites(match?: Match<ObjectWrite>, cluster?: Pick<TestCluster, 'plane'>): ObjectWrite[];
  /** The helm processes that apps started during this test. To learn what Belay changed, use the three above. */
  helmRuns(match?: Match<HelmRun>): HelmRun[];
  /** The writes during this test, from the API server's audit log. An app's `user` is `belay-<app>`. */
  writes(match?: Match<AuditedWrite>): AuditedWrite[];
  /** The events in the NATS stream. */
  events(match?: Match<StreamEvent>): Promise<StreamEvent[]>;
  /** Runs the built CLI against this cluster. */
  belay(...args: string[]): CliRun;
}

export interface WorldOptions {
  /** The values of Belay's chart. */
  values?: object;
  /** Settings for every app. Those given to `startApp` override them. */
  settings?: ReplicaOptions['settings'];
  /** What the apps and `world.helm()` run unless told otherwise. 4 by default. */
  helm?: HelmVersion;
}

/** Call it at the top of a test file. The world's members are there from the first hook or test on. */
export function useWorld(options: WorldOptions = {}): World {
  const world = {} as World;
  const scopes = new Scopes();
  let hooks: Hooks | undefined;

  beforeAll(async () => {
    const booted = await boot(scopes, options);
    Object.assign(world, booted.world);
    hooks = booted.hooks;
  });
  beforeEach(() => hooks?.beforeTest());
  afterEach(({ task }) => hooks?.afterTest(task.result?.state === 'fail'));
  afterAll(() => scopes.file.close());
  return world;
}

interface Hooks {
  beforeTest(): void;
  afterTest(failed: boolean): Promise<void>;
}

async function boot(scopes: Scopes, defaults: WorldOptions): Promise<{ world: World; hooks: Hooks }> {
  const { helm = 4 } = defaults;
  const dir = mkdtempSync(join(tmpdir(), 'belay-test-'));
  scopes.file.own({ stop: () => rmSync(dir, { recursive: true, force: true, maxRetries: 10 }) });
  const plane = await borrowControlPlane();
  const cluster = scopes.file.own(await startCluster({ dir: join(dir, 'local'), helm, plane }));
  const installation = new Installation(cluster.client, BELAY_NAMESPACE, plane.manifests);
  const manifests = defaults.values ? await manifestsOf(defaults.values) : plane.manifests;
  if (defaults.values) await installation.apply(manifests);
  const nats = scopes.file.own(await startNats({ dir, login: await installation.natsLogin() }));

  const refusals = new Refusals(plane, cluster.client);
  const { BELAY_TEST_RIGHTS: usageFile } = process.env;
  if (usageFile) scopes.file.own({ stop: () => recordPermissionUse(usageFile, plane, installation.grants) });
  const tokenOf = async (app: AppName | 'all'): Promise<string> => (await installation.launchOf(app, nats.url)).token;
  const helmRunLog = new HelmRunLog(dir);
  const replicaContext = { dir, plane, installation, natsUrl: nats.url, helmRunLog };
  const clusters = [cluster];
  const replicas = new Set<Replica>();
  let started = 0;
  let testStart = new Date(0);
  let hasOtherValues = false;

  const isGuard = ({ name }: Replica): boolean => name === 'metadata-guard' || name === 'all';
  const end = async (replica: Replica): Promise<void> => {
    await replica.crash();
    replicas.delete(replica);
    if (!isGuard(replica) || [...replicas].some(isGuard)) return;
    await plane.startApiServer();
    await removeGuard(cluster.client);
  };

  const byApps =
    <T extends StorageWrite | ObjectWrite>(read: (log: AuditedWrite[]) => T[]) =>
    (match: Match<T> = {}, where: Pick<TestCluster, 'plane'> = cluster): T[] =>
      read(where.plane.writes())
        .filter(({ app, time }) => (app !== undefined || where.plane !== plane) && new Date(time) >= testStart)
        .filter((write) => matches(match, write));

  const newRegistry = async (auth?: RegistryOptions['auth']): Promise<Registry> =>
    scopes.current.own(await startRegistry({ dir: mkdtempSync(join(dir, 'registry-')), auth }));

  const world: World = {
    ...cluster,
    dir,
    nats,
    installation,
    async install(values) {
      hasOtherValues = values !== undefined;
      await installation.apply(values ? await manifestsOf(values) : manifests);
    },
    expectRefusal: (match) => refusals.expect(match),
    takeRefusals: () => refusals.takeUnexpected(installation.grants),
    async clientOf(app) {
      const access = { ...plane.access(), token: await tokenOf(app) };
      const connection = Connection.load({ kubeconfig: writeKubeconfig(join(dir, `${app}.kubeconfig`), access) });
      scopes.current.own({ stop: () => connection.close() });
      return new Client(connection, { fieldManager: 'test' });
    },
    startApp(name, { settings, proxy, wait = true, ...options } = {}) {
      const scope = scopes.current;
      return withWebhookPort(name, async (webhook) => {
        const replica = await Replica.launch(replicaContext, name, `${name}-${++started}`, {
          helm: options.helm ?? helm,
          settings: { ...webhook, ...defaults.settings, ...settings },
          proxy: proxy === true ? await world.startProxy(name) : proxy || undefined,
        });
        replicas.add(replica);
        scope.own({ stop: () => end(replica) });
        if (wait) await replica.ready();
        return replica;
      });
    },
    async startApps({ also = [], ...options } = {}) {
      const entries = [...RELEASE_APPS, ...also].map(
        async (name) => [name, await world.startApp(name, options)] as const,
      );
      return Object.fromEntries(await Promise.all(entries)) as Record<AppName, Replica>;
    },
    startProxy: async (app) => scopes.current.own(await startProxy(plane, { token: app && (await tokenOf(app)) })),
    startRepository: async () => scopes.current.own(await startChartRepository()),
    remote: (name = 'remote') =>
      scopes.file.once(name, async () => {
        const remote = scopes.file.own(await startCluster({ dir: join(dir, name), helm }));
        clusters.push(remote);
        return remote;
      }),
    repository: () => scopes.current.once('repository', () => world.startRepository()),
    registry: () => scopes.current.once('registry', newRegistry),
    publish: async (chart) => (await world.repository()).publish(chart),
    async push(chart, auth) {
      const repository = `oci://${(await (auth ? newRegistry(auth) : world.registry())).host}/charts`;
      const login = auth ? [`--username=${auth.username}`, `--password=${auth.password}`] : [];
      await cluster.helm('push', cluster.chartFile(chart), repository, '--plain-http', ...login);
      return { repository, name: chart.name, version: chart.version, plainHttp: true };
    },
    operations: (match, where) => world.storageWrites(match, where).flatMap(({ operation }) => operation ?? []),
    storageWrites: byApps(storageWritesIn),
    objectWrites: byApps(objectWritesIn),
    helmRuns: (match = {}) => helmRunLog.runs().filter((run) => matches(match, run)),
    writes: (match = {}) =>
      plane
        .writes()
        .filter(({ time }) => new Date(time) >= testStart)
        .map(withShortName)
        .filter((write) => matches(match, write)),
    events: async (match = {}) => (await readStream(nats.url)).filter((event) => matches(match, event)),
    belay(...args) {
      const run = runCli(args, { env: { ...privateHome(join(dir, 'cli')), KUBECONFIG: plane.kubeconfig } });
      scopes.file.own({ stop: () => run.kill('SIGKILL') });
      return run;
    },
  };

  const hooks: Hooks = {
    beforeTest() {
      scopes.beginTest();
      helmRunLog.forget();
      refusals.beginTest();
      testStart = new Date();
    },
    async afterTest(failed) {
      if (failed) for (const replica of replicas) printLog(replica);
      let refused: string[];
      try {
        await scopes.endTest();
      } finally {
        for (const { plane, workloads } of clusters) {
          await plane.startApiServer();
          workloads.releaseAll();
        }
        if (!nats.running) await nats.restart();
        refused = await world.takeRefusals();
        // Apps that last for the file keep their state, and no test expects otherwise of them.
        const [state] =
          replicas.size === 0 ? await Promise.all([resetBelay(cluster.client), deleteStream(nats.url)]) : [];
        if (state === 'damaged' || hasOtherValues) await world.install();
      }
      if (refused.length > 0) {
        const remedy = 'Add the permission to deploy/chart/apps, or call world.expectRefusal() if the test means it.';
        throw new Error(`RBAC refused an app:\n${refused.join('\n')}\n${remedy}`);
      }
    },
  };
  return { world, hooks };
}

function printLog(replica: Replica): void {
  const lines = replica.output().trimEnd().split('\n').slice(-LOG_LINES_ON_FAILURE);
  console.error([`The log of ${replica.id} ends with:`, ...lines].join('\n'));
}
