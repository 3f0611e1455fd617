import { Ownerships, type OwnershipSpec } from '@belay/api';
import { describeObject } from '@belay/helm';
import { ConfigMaps, Namespaces } from '@belay/k8s';
import { eventually, testChart, TestRelease, type TestManifest, type World } from '../harness';

export const SETTINGS = { BELAY_RECHECK: '500ms' };

interface Options {
  hooks?: string[];
  /** These are rendered beside the ConfigMap `web`. */
  objects?: TestManifest[];
  spec?: object;
  /** The default is a new tenant's. */
  namespace?: string;
  name?: string;
}

/** Creates a Release of the standard chart. */
export async function declare(world: World, options: Options = {}): Promise<TestRelease> {
  const { hooks, objects = [], spec, name = 'web' } = options;
  const namespace = options.namespace ?? (await world.namespace({ tenant: true }));
  const chart = await world.chartInConfigMap(await testChart({ hooks }), namespace);
  return TestRelease.create(world, { namespace, name }, { chart, values: { objects }, ...spec });
}

export async function deploy(world: World, options?: Options): Promise<TestRelease> {
  const release = await declare(world, options);
  await release.deployed(1);
  return release;
}

export function configMap(name: string, metadata: object = {}): TestManifest {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata } };
}

export function clusterRole(name: string): TestManifest {
  return { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name } };
}

/** The names of the ConfigMaps in its namespace, but for the one that holds the chart. */
export async function configMapsOf(world: World, { storage: { namespace } }: TestRelease): Promise<string[]> {
  const names = (await world.client.list(ConfigMaps, { namespace })).map(({ metadata }) => metadata.name);
  return names.filter((name) => name !== 'app-chart').sort();
}

/** Waits for the Release to go and its record to say that it is an orphan. */
export async function orphanOf(release: TestRelease): Promise<{ because: string; left: string[]; at: number }> {
  await release.gone();
  return eventually(async () => {
    const spec = (await release.record())?.spec;
    if (spec?.phase !== 'Orphaned' || !spec.orphaned) throw new Error(`no orphan: ${JSON.stringify(spec)}`);
    const { because, at } = spec.orphaned;
    return { because, at: Date.parse(at), left: (spec.leftovers ?? []).map(describeObject).sort() };
  });
}

/** Waits until neither the Release nor its record is left, and fails if Helm's storage or the workload is. */
export async function uninstalled(release: TestRelease): Promise<void> {
  await release.gone();
  await eventually(async () => {
    const record = await release.record();
    if (record) throw new Error(`the record is still there: ${JSON.stringify(record.spec)}`);
  });
  const [history, workload] = await Promise.all([release.history(), release.workload()]);
  if (history.length > 0 || workload) throw new Error(`still installed: ${JSON.stringify({ history, workload })}`);
}

/** How many uninstalls of the release Belay has begun. Trying an unfinished one again does not count. */
export function uninstallsOf(world: World, { storage }: TestRelease): number {
  return world.operations({ ...storage, operation: 'uninstall' }).length;
}

/** How often the Job of the release's pre-delete hook has been created. */
export function preDeleteRunsOf(world: World, { storage: { namespace, name } }: TestRelease): number {
  const job = { resource: 'jobs', subresource: '', namespace, name: `${name}-pre-delete` };
  return world.writes({ ...job, verb: ['create', 'patch'], user: /^belay-/ }).length;
}

/** Moves the next attempt an hour away, so that only something other than time can bring it about. */
export async function postponeRetry(world: World, release: TestRelease): Promise<void> {
  const nextAt = new Date(Date.now() + 3_600_000).toISOString();
  const postponed = ({ attempts, lock }: OwnershipSpec): OwnershipSpec['attempts'] =>
    attempts && !lock ? { ...attempts, nextAt } : undefined;
  await eventually(async () => {
    const record = await release.record();
    if (!record) return false;
    const { outcome } = await world.client.patch(Ownerships, record, (live) => {
      const attempts = postponed(live.spec);
      return attempts && { ...live, spec: { ...live.spec, attempts } };
    });
    return outcome === 'written';
  });
}

/** Runs what a message tells its reader to run. */
export async function runPrintedCommand(world: World, message: string): Promise<void> {
  const line = /run: (kubectl .*)$/m.exec(message)?.[1];
  if (!line) throw new Error(`no command in: ${message}`);
  for (const command of line.split(' && ')) await world.kubectl(...command.replaceAll("'", '').split(' ').slice(1));
}

export async function namespaceGone(world: World, name: string): Promise<void> {
  await eventually(async () => (await world.client.get(Namespaces, { name })) === undefined);
}

/** Waits until the authorizer has heard that the tenant has, or has lost, a permission. */
export async function tenantMay(
  world: World,
  tenant: string,
  permission: { verb: string; group: string; resource: string; namespace?: string },
  allowed: boolean,
): Promise<void> {
  const client = world.client.as(`system:serviceaccount:${tenant}:default`);
  await eventually(async () => (await client.can(permission)) === allowed);
}

/** Lets a tenant manage a cluster-scoped kind, through a ClusterRole and a binding that are named after it. */
export async function allowAcrossCluster(world: World, tenant: string, group: string, resource: string): Promise<void> {
  await world.apply({ ...clusterRole(tenant), rules: [{ apiGroups: [group], resources: [resource], verbs: ['*'] }] });
  await world.apply({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    metadata: { name: tenant },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: tenant },
    subjects: [{ kind: 'ServiceAccount', namespace: tenant, name: 'default' }],
  });
  await tenantMay(world, tenant, { verb: 'delete', group, resource }, true);
}

/** Who Belay acted as when it tried to change anything but its own objects; `itself` if it impersonated nobody. */
export function identitiesUsed(world: World): string[] {
  const own = ['releases', 'ownerships', 'leases', 'events'];
  const writes = world.writes({ user: /^belay-/, where: ({ resource }) => !own.includes(resource) });
  return [...new Set(writes.map(({ impersonated }) => impersonated ?? 'itself'))].sort();
}
