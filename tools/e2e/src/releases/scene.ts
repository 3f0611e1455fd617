import type { Release } from '@belay/api';
import { storageKey } from '@belay/helm';
import type { Key } from '@belay/k8s';
import { testChart, TestRelease, type TestManifest, type World } from '../harness';

type Spec = Parameters<typeof TestRelease.create>[2];

/** A Release `web` in a new tenant's namespace, with the standard chart unless `spec` names one. */
export async function createWeb(world: World, spec: Spec = {}, hooks: string[] = []): Promise<TestRelease> {
  const namespace = await world.namespace({ tenant: true });
  const chart = spec.chart ?? (await world.chartInConfigMap(await testChart({ hooks }), namespace));
  return TestRelease.create(world, { namespace, name: 'web' }, { ...spec, chart });
}

/** The conditions that kstatus reads, as in `{ Ready: 'False', Stalled: 'True' }`. */
export function conditionsOf({ status }: Release): Record<string, string> {
  return Object.fromEntries(
    status.conditions.flatMap(({ type, status }) => (type === 'Healthy' ? [] : [[type, status]])),
  );
}

/**
 * Forces one more reconcile, and waits until it has written the status. A new interval raises the generation,
 * which the status must then observe, and it causes no upgrade.
 */
export async function reconciledAgain(release: TestRelease, reason = 'Deployed'): Promise<void> {
  await release.edit({ interval: `${60 + ((await release.get()).metadata.generation ?? 0)}m` });
  await release.reaches(reason);
}

export function claim(name: string, metadata: object = {}): TestManifest {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name, ...metadata }, spec };
}

/** Returns undefined if the object is gone or terminating. */
export async function uidOf(world: World, object: TestManifest, namespace?: string): Promise<string | undefined> {
  const live = await world.get({ ...object, namespace, name: object.metadata.name });
  return live?.metadata.deletionTimestamp ? undefined : live?.metadata.uid;
}

/** Makes a claim as the owner's operator would, and returns the owner's UID. */
export async function giveClaim(world: World, owner: TestManifest, namespace: string): Promise<string> {
  const { apiVersion, kind, metadata } = owner;
  const uid = await uidOf(world, owner, namespace);
  if (!uid) throw new Error(`${kind} ${namespace}/${metadata.name} does not exist, so it can own no claim.`);
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid }];
  await world.apply(claim('made-by-an-operator', { namespace, ownerReferences }));
  return uid;
}

/** Leaves the revision's Secret in place, with a body that cannot be decoded. */
export async function damageRevision(world: World, release: Required<Key>, number: number): Promise<void> {
  const patch = JSON.stringify({ data: { release: btoa('damaged') } });
  await world.kubectl('patch', 'secret', storageKey({ release, number }).name, '-n', release.namespace, '-p', patch);
}

export function deployment(name: string, metadata: object = {}, app = name): TestManifest {
  const template = { metadata: { labels: { app } }, spec: { containers: [{ name: 'main', image: 'none' }] } };
  const spec = { selector: { matchLabels: { app } }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name, ...metadata }, spec };
}

/** Each creation and deletion of a Job beside the release, as in `create web-pre-upgrade`. */
export function jobWrites(world: Pick<World, 'plane'>, { storage: { namespace } }: TestRelease): string[] {
  return world.plane
    .writes()
    .filter((write) => write.resource === 'jobs' && write.namespace === namespace && !write.dryRun)
    .flatMap(({ verb, status, name }) => {
      if (status === 201) return `create ${name}`;
      return verb === 'delete' && status < 300 ? `delete ${name}` : [];
    });
}

/** The template of a pre-upgrade Job whose image has the value `tag`, and that Helm deletes only if it succeeds. */
export const MIGRATION = `apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "migrate:{{ .Values.tag }}"}]}}}
`;

/** Defines the namespaced kind Database in `group`. */
export function crd(group: string, properties?: object): TestManifest {
  const schema = { openAPIV3Schema: { type: 'object', properties } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `databases.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Database', plural: 'databases' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  };
}
