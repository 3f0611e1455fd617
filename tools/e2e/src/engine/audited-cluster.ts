import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ObjectWatches, type LockedRelease } from '@belay/engine';
import { Helm, readHistory, type HelmTarget } from '@belay/helm';
import { Client, Connection, objectPath, Secrets, silentLog, systemClock, type Key, type KubeObject } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { execa } from 'execa';
import { afterAll, beforeAll } from 'vitest';
import { eventually, startProxy, type ApiProxy } from '../harness';
import type { AuditedControlPlane } from '../harness/audit';
import { borrowControlPlane } from '../harness/shared-plane';
import { packChart } from '../helm/fixture';
import { EngineDriver, type DriverOptions } from './driver';
import { object, RBAC, withMetadata, type TestObject } from './objects';

/** The templates of a chart, or its files by path. */
export type TestChart = TestObject[] | Record<string, string | TestObject[]>;
export type LiveTestObject = KubeObject & Record<string, unknown>;

/** A control plane with no apps, for one file. Each release has an identity of its own, so its tests can run concurrently. */
export class AuditedCluster {
  plane!: AuditedControlPlane;
  /** The engine's requests go through it. */
  proxy!: ApiProxy;
  admin!: Client;
  proxied!: Client;
  helm!: Helm;
  programs!: Record<'helm4' | 'kubectl', string>;
  readonly watches = new ObjectWatches();
  private count = 0;

  static use(): AuditedCluster {
    const cluster = new AuditedCluster();
    const connect = ({ kubeconfig }: { kubeconfig: string }): Client =>
      new Client(Connection.load({ kubeconfig }), { fieldManager: 'test' });
    beforeAll(async () => {
      cluster.programs = await ensurePrograms(['helm4', 'kubectl']);
      cluster.plane = await borrowControlPlane();
      cluster.proxy = await startProxy(cluster.plane);
      [cluster.admin, cluster.proxied] = [connect(cluster.plane), connect(cluster.proxy)];
      cluster.helm = await Helm.open({ binary: cluster.programs.helm4, log: silentLog });
    });
    afterAll(async () => {
      for (const client of [cluster.admin, cluster.proxied]) client.connection.close();
      await cluster.proxy.stop();
      await cluster.plane.stop();
    });
    return cluster;
  }

  async kubectl(...args: string[]): Promise<string> {
    const { kubeconfig, dir } = this.plane;
    return (await execa(this.programs.kubectl, [`--kubeconfig=${kubeconfig}`, `--cache-dir=${dir}/kubectl`, ...args]))
      .stdout;
  }

  /** The release `web` in a new namespace. Its identity is the cluster's administrator, unless it is given rules. */
  async newRelease(rules?: { inNamespace: object[]; inCluster?: object[] }): Promise<AuditedRelease> {
    const namespace = `space-${++this.count}`;
    const release = new AuditedRelease(this, { namespace, name: 'web' });
    await release.apply(object('v1', 'Namespace', namespace));
    if (!rules) await release.grant('ClusterRole', [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
    if (rules) await release.grant('Role', rules.inNamespace);
    if (rules?.inCluster) await release.grant('ClusterRole', rules.inCluster);
    return release;
  }
}

/** A release, and what an administrator can do beside it. */
export class AuditedRelease {
  readonly driver: EngineDriver;
  readonly namespace: string;
  /** Its identity, a ServiceAccount of the namespace that `newRelease` made. */
  readonly user: string;
  /** An API group that no other release uses. */
  readonly group: string;
  readonly target: HelmTarget & { release: Required<Key> };
  /** Once set, the engine's time stands still at this, and only a watch can tell it of a change. */
  now?: number;
  private grants = 0;

  constructor(
    private readonly cluster: AuditedCluster,
    readonly key: Required<Key>,
    user = `system:serviceaccount:${key.namespace}:belay`,
  ) {
    const { helm, plane, proxied, watches } = cluster;
    this.namespace = key.namespace;
    this.user = user;
    this.group = `${key.namespace}.example.com`;
    const kubeconfig = readFileSync(plane.kubeconfig, 'utf8');
    this.target = { release: key, kubeconfig, signal: new AbortController().signal };
    const clock = { ...systemClock, now: () => this.now ?? Date.now() };
    const Driver = class extends EngineDriver {
      override locked(): LockedRelease {
        return { ...super.locked(), clock, watches };
      }
    };
    this.driver = new Driver(helm, this.target, { client: proxied.as(user), storage: proxied });
  }

  /** Another release of the same identity. */
  sibling(name: string, namespace = this.namespace): AuditedRelease {
    return new AuditedRelease(this.cluster, { namespace, name }, this.user);
  }

  /** It does not wait for the objects unless it is told to. */
  async deploy(chart: TestChart, options: DriverOptions = {}): ReturnType<EngineDriver['deploy']> {
    return this.driver.deploy(await pack(chart), { wait: false, ...options });
  }

  /** Throws unless the chart deploys. */
  async deployed(chart: TestChart, options: DriverOptions = {}): Promise<void> {
    const result = await this.deploy(chart, options);
    if (!result.ok) throw new Error(result.message);
  }

  async installWithHelm(chart: TestChart): Promise<void> {
    const { programs, plane } = this.cluster;
    const file = join(plane.dir, `${this.namespace}.tgz`);
    writeFileSync(file, await pack(chart));
    const where = [`--kubeconfig=${plane.kubeconfig}`, `--namespace=${this.namespace}`];
    await execa(programs.helm4, ['install', this.key.name, file, ...where], { env: { HOME: plane.dir } });
  }

  async statuses(): Promise<string[]> {
    return (await readHistory(this.cluster.admin, this.key)).map(({ status }) => status);
  }

  /** What `work` gave, and each change that the release's identity made meanwhile, as the audit log has it. */
  async audited<T>(work: () => Promise<T>): Promise<[T, string[]]> {
    const before = await this.changes();
    const result = await work();
    return [result, (await this.changes()).slice(before.length)];
  }

  async get(wanted: TestObject): Promise<LiveTestObject | undefined> {
    const kind = await this.cluster.admin.discover(wanted.apiVersion, wanted.kind);
    return kind && this.cluster.admin.get(kind, { namespace: this.namespace, ...wanted.metadata });
  }

  /** The names of those that exist and are not being deleted. */
  async existing(...objects: TestObject[]): Promise<string[]> {
    const live = await Promise.all(objects.map((each) => this.get(each)));
    return live.flatMap((each) => (each && !each.metadata.deletionTimestamp ? each.metadata.name : []));
  }

  async uidOf(wanted: TestObject): Promise<string> {
    const live = await this.get(wanted);
    if (!live) throw new Error(`${wanted.kind} ${wanted.metadata.name} does not exist`);
    return live.metadata.uid;
  }

  apply(body: TestObject, fieldManager = 'kubectl'): Promise<LiveTestObject> {
    return this.send(body, '', 'application/apply-patch+yaml', body, { fieldManager, force: true });
  }

  /** A dry run of `apply`. */
  tryOut(body: TestObject): Promise<LiveTestObject> {
    return this.send(body, '', 'application/apply-patch+yaml', body, { fieldManager: 'kubectl', dryRun: 'All' });
  }

  /** Returns once the object is gone. */
  async remove(target: TestObject): Promise<void> {
    const kind = await this.cluster.admin.discover(target.apiVersion, target.kind);
    if (kind) await this.cluster.admin.delete(kind, { namespace: this.namespace, ...target.metadata });
    await eventually(async () => !(await this.get(target)));
  }

  /** It waits until the object exists. */
  patch(target: TestObject, change: object, fieldManager = 'kubectl-patch'): Promise<LiveTestObject> {
    const subresource = 'status' in change && target.kind !== 'Widget' ? '/status' : '';
    return eventually(() => this.send(target, subresource, 'application/merge-patch+json', change, { fieldManager }));
  }

  /** Makes `owner`, which must exist, the owner of `owned`. */
  async applyOwned(owned: TestObject, owner: TestObject): Promise<void> {
    const { apiVersion, kind, metadata } = owner;
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: await this.uidOf(owner) }];
    // A Pod is refused until its namespace has a ServiceAccount.
    await eventually(() => this.apply(withMetadata(owned, { ownerReferences }), 'controller'));
  }

  /** Returns once the authorizer has seen the rules. */
  async grant(kind: 'Role' | 'ClusterRole', rules: object[]): Promise<void> {
    const name = `${this.namespace}-${++this.grants}`;
    const marker = { apiGroups: [name], resources: ['markers'], verbs: ['get'] };
    await this.apply(object(`${RBAC}/v1`, kind, name, { rules: [...rules, marker] }));
    const subjects = [{ apiGroup: RBAC, kind: 'User', name: this.user }];
    await this.apply(
      object(`${RBAC}/v1`, `${kind}Binding`, name, { subjects, roleRef: { apiGroup: RBAC, kind, name } }),
    );
    const access = { verb: 'get', group: name, resource: 'markers', namespace: this.namespace };
    await eventually(() => this.cluster.admin.allows(this.user, access));
  }

  private async send(
    { apiVersion, kind: name, metadata }: TestObject,
    subresource: string,
    contentType: string,
    body: object,
    query: Record<string, string | boolean>,
  ): Promise<LiveTestObject> {
    const { admin } = this.cluster;
    const kind = await eventually(async () => (await admin.discover(apiVersion, name)) ?? false);
    const path = objectPath(kind, { namespace: this.namespace, ...metadata }) + subresource;
    return (await admin.request({ method: 'PATCH', path, query, contentType, body })) as LiveTestObject;
  }

  private async changes(): Promise<string[]> {
    // A request is logged just after its reply, so this waits for one that comes later.
    const name = randomUUID();
    await this.cluster.admin.delete(Secrets, { namespace: this.namespace, name });
    const { plane } = this.cluster;
    await eventually(() => plane.writes().some((write) => write.name === name));
    return plane
      .writes()
      .filter(({ impersonated, dryRun, status }) => impersonated === this.user && !dryRun && status < 300)
      .map((write) => `${write.verb} ${write.resource} ${write.name}`);
  }
}

export function pack(chart: TestChart): Promise<Buffer> {
  const files = Object.entries(Array.isArray(chart) ? { 'templates/all.yaml': chart } : chart);
  const toText = (objects: TestObject[]): string => objects.map((each) => `---\n${JSON.stringify(each)}\n`).join('');
  return packChart(Object.fromEntries(files.map(([path, file]) => [path, Array.isArray(file) ? toText(file) : file])));
}
