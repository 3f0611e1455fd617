import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as engine from '@belay/engine';
import { readHistory, readRelease, type History, type StoredRelease } from '@belay/helm';
import { Client, Connection, Namespaces, type Key } from '@belay/k8s';
import { execa } from 'execa';
import { eventually } from '../harness';
import { packChart, startHelmFixture, type HelmFixture } from '../helm/fixture';
import { EngineDriver, type DriverOptions } from './driver';

/** A request of the engine, such as `PATCH jobs/migrate`, or a `save` of its state. */
export interface EngineStep {
  name: string;
  isWrite: boolean;
  state?: engine.EngineState;
}

type Request = Parameters<Client['request']>[0];

interface RawObject {
  kind: string;
  metadata: { name: string; uid: string; deletionTimestamp?: string };
  spec?: { ttlSecondsAfterFinished?: number };
  data?: Record<string, string>;
}

const JOB_STATUS = {
  succeed: { succeeded: 1, completionTime: '2030-01-01T00:00:00Z', types: ['SuccessCriteriaMet', 'Complete'] },
  fail: { failed: 1, types: ['FailureTarget', 'Failed'] },
};

/** The annotations of a hook. */
export function hookOf(events: string, policies?: string, weight = 0, more = ''): string {
  const policy = policies ? `helm.sh/hook-delete-policy: "${policies}", ` : '';
  return `annotations: {helm.sh/hook: "${events}", ${policy}helm.sh/hook-weight: "${weight}", ${more}}`;
}

export function claim(name: string, metadata = ''): string {
  const spec = '{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}';
  return `apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: ${name}, ${metadata}}\nspec: ${spec}\n`;
}

export function pod(name: string, metadata = ''): string {
  const spec = '{restartPolicy: Never, containers: [{name: main, image: none}]}';
  return `apiVersion: v1\nkind: Pod\nmetadata: {name: ${name}, ${metadata}}\nspec: ${spec}\n`;
}

export const withTtl = (job: string): string => job.replace('spec: {', 'spec: {ttlSecondsAfterFinished: 0, ');
export const withGeneratedName = (object: string): string => object.replace(/\{name: (\w+)/, '{generateName: $1-gen-');
/** Leaves out the random end of a name that `withGeneratedName` gave. */
export const withoutSuffixes = (text: string): string => text.replaceAll(/-gen-[a-z\d]{5}/g, '');

export function chartOf(documents: readonly string[]): Promise<Buffer> {
  return packChart({ 'templates/all.yaml': documents.join('---\n') });
}

export interface TracedCluster extends HelmFixture {
  /** The release `web` in a new namespace. */
  trace(): Promise<TracedRelease>;
}

export async function startTracedCluster(): Promise<TracedCluster> {
  const fixture = await startHelmFixture();
  const admin = new Client(Connection.load({ kubeconfig: fixture.plane.kubeconfig }), { fieldManager: 'test' });
  let count = 0;
  return {
    ...fixture,
    async trace() {
      const namespace = `traced-${++count}`;
      await admin.create(Namespaces, { metadata: { name: namespace } });
      // No Pod is admitted before that.
      const path = `/api/v1/namespaces/${namespace}/serviceaccounts/default`;
      await eventually(() => admin.request({ method: 'GET', path }));
      return new TracedRelease(fixture, admin, { namespace, name: 'web' });
    },
    stop() {
      admin.connection.close();
      return fixture.stop();
    },
  };
}

/**
 * A driver whose every request and save passes through `intercept`. It stands in for the nodes and for the TTL
 * controller too, in step with the engine's requests, so that each run has the same order.
 */
export class TracedRelease extends EngineDriver {
  intercept: <T>(step: EngineStep, proceed: () => Promise<T>) => Promise<T> = (_, proceed) => proceed();
  /** The requests with such a name are sent as a user who has no permission. */
  forbidden?: RegExp;
  /** Each Job and Pod succeeds unless it is listed here. */
  outcomes: Record<string, 'fail' | 'hold'> = {};
  hasLock = true;
  #changes: string[] = [];
  readonly #uids = new Set<string>();
  /** The paths of the Jobs and Pods that are running, by name. */
  readonly #running = new Map<string, string>();
  readonly #read = new Set<string>();

  constructor(
    private readonly fixture: HelmFixture,
    readonly admin: Client,
    readonly key: Required<Key>,
  ) {
    const client = admin.as(undefined);
    const kubeconfig = readFileSync(fixture.plane.kubeconfig, 'utf8');
    super(fixture.helm.helm4, { release: key, kubeconfig }, { client, storage: client });
    client.transport.call = (request) => {
      const { method, path, query } = request;
      const name = withoutSuffixes(`${method} ${path.split(`/namespaces/${key.namespace}/`)[1] ?? path}`);
      // Discovery is cached, and watches are shared, so neither belongs to one operation.
      if (/^GET (?:\/|(?:jobs|deployments)$)/.test(name)) return admin.transport.call(request);
      const isWrite = method !== 'GET' && !query?.dryRun && !path.endsWith('reviews');
      return this.intercept({ name: name.replace('sh.helm.release.v1.web.', ''), isWrite }, () =>
        this.forbidden?.test(name) ? admin.as('nobody').transport.call(request) : this.#send(request, isWrite),
      );
    };
  }

  override locked(): engine.LockedRelease {
    const locked = super.locked();
    const assertLocked = (): void => {
      if (!this.hasLock) throw new Error('the lock was lost');
    };
    this.#read.clear();
    return {
      ...locked,
      assertLocked,
      save: async (state) => {
        assertLocked();
        await this.intercept({ name: 'save', isWrite: true, state }, () => locked.save(state));
      },
    };
  }

  async apply(documents: readonly string[], options: DriverOptions = {}): ReturnType<EngineDriver['deploy']> {
    return this.deploy(await chartOf(documents), { crds: 'Skip', ...options });
  }

  /** Runs helm as a person would. */
  async runHelm(...args: string[]): Promise<void> {
    const { programs, plane } = this.fixture;
    await execa(programs.helm4, [...args, `--kubeconfig=${plane.kubeconfig}`, `--namespace=${this.key.namespace}`]);
  }

  async installWithHelm(chart: Buffer): Promise<void> {
    const archive = join(this.fixture.plane.dir, `${this.key.namespace}.tgz`);
    writeFileSync(archive, chart);
    await this.runHelm('install', this.key.name, archive);
  }

  /** What the engine has created, deleted or stopped since the last call, and which Jobs their TTL has removed. */
  changes(): string[] {
    return this.#changes.splice(0);
  }

  /** Resolves once the engine says that it waits for something with this in its name. */
  async waitsFor(name: string): Promise<void> {
    await eventually(() => this.waits.some((message) => message.includes(name)), { timeout: 120_000 });
    this.waits.length = 0;
  }

  async finish(name: string, outcome: 'succeed' | 'fail' = 'succeed'): Promise<void> {
    const path = this.#running.get(name);
    if (!path) throw new Error(`${name} is not running`);
    this.#running.delete(name);
    const { types, ...counts } = JOB_STATUS[outcome];
    const conditions = types.map((type) => ({ type, status: 'True', reason: 'AsTold' }));
    const status = path.includes('/pods/')
      ? { phase: outcome === 'succeed' ? 'Succeeded' : 'Failed' }
      : { ...counts, conditions, startTime: '2030-01-01T00:00:00Z' };
    await this.#expire(path, await this.#patch(`${path}/status`, { status }));
  }

  /** `path` is as in `jobs/migrate`. */
  patch(path: string, body: object): Promise<RawObject> {
    return this.#patch(this.#pathOf(path), body);
  }

  async remove(path: string): Promise<void> {
    await this.admin.request({
      method: 'DELETE',
      path: this.#pathOf(path),
      query: { propagationPolicy: 'Background' },
    });
  }

  async get(path: string): Promise<RawObject> {
    return (await this.admin.request({ method: 'GET', path: this.#pathOf(path) })) as RawObject;
  }

  /** The names of the objects of a resource. */
  async names(resource: string): Promise<string[]> {
    const { items } = (await this.get(resource)) as unknown as { items: RawObject[] };
    return items
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .map(({ metadata }) => withoutSuffixes(metadata.name));
  }

  history(): Promise<History> {
    return readHistory(this.admin, this.key);
  }

  async statuses(): Promise<string[]> {
    return (await this.history()).map(({ number, status }) => `${number} ${status}`);
  }

  async stored(): Promise<(StoredRelease | undefined)[]> {
    return Promise.all((await this.history()).map((revision) => readRelease(this.admin, revision)));
  }

  async #send(request: Request, isWrite: boolean): Promise<{ body: unknown; bytes: number }> {
    const { method, path } = request;
    const [resource, name = ''] = withoutSuffixes(path).split('/').slice(-2);
    // A Job ends at its second read, so that each operation which starts meanwhile sees it running.
    const outcome = this.outcomes[name] ?? 'succeed';
    if (method === 'GET' && this.#running.get(name) === path && this.#read.has(path) && outcome !== 'hold')
      await this.finish(name, outcome);
    this.#read.add(path);

    const answer = await this.admin.transport.call(request);
    if (!isWrite || /secrets(?:\/sh\.helm.*)?$/.test(path)) return answer;
    if (method === 'DELETE') {
      const isRunning = this.#running.get(name) === path && this.#running.delete(name);
      this.#changes.push(`${isRunning ? 'stop' : 'delete'} ${name}`);
      return answer;
    }
    const object = answer.body as RawObject;
    if (!this.#uids.has(object.metadata.uid)) {
      this.#uids.add(object.metadata.uid);
      this.#changes.push(`create ${name}`);
      if (resource === 'jobs' || resource === 'pods') this.#running.set(name, path);
    }
    if (!this.#running.has(name)) await this.#expire(path, object);
    return answer;
  }

  async #expire(path: string, object: RawObject): Promise<void> {
    if (object.spec?.ttlSecondsAfterFinished === undefined) return;
    await this.admin.request({ method: 'DELETE', path, query: { propagationPolicy: 'Background' } });
    this.#changes.push(`expire ${withoutSuffixes(object.metadata.name)}`);
  }

  async #patch(path: string, body: object): Promise<RawObject> {
    const contentType = 'application/merge-patch+json';
    return (await this.admin.request({ method: 'PATCH', path, contentType, body })) as RawObject;
  }

  #pathOf(path: string): string {
    const group = path.startsWith('jobs') ? 'apis/batch' : path.startsWith('deployments') ? 'apis/apps' : 'api';
    return `/${group}/v1/namespaces/${this.key.namespace}/${path}`;
  }
}
