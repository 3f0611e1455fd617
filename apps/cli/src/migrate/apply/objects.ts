import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { MIGRATING_ANNOTATION, Releases, type Release } from '@belay/api';
import { HelmReleases, SOURCE_API, type HelmRelease } from '@belay/flux';
import { anyKind, parseJson, type AnyObject, type Client, type DraftMeta, type Kind } from '@belay/k8s';
import * as z from 'zod';
import { CLI_MANAGER } from '../../cluster';

/** An object that is yet to be sent to the API server. */
export interface NewObject {
  apiVersion: string;
  kind: string;
  metadata: DraftMeta;
  spec?: Record<string, unknown>;
}

export interface FluxObject {
  whole: AnyObject;
  parsed: HelmRelease;
  /** The keys of the HelmReleases that it depends on. */
  dependsOn: string[];
}

export const FLUX_GROUP = 'helm.toolkit.fluxcd.io';
export const HelmCharts = anyKind(SOURCE_API, 'HelmChart');

const dependentSchema = z.object({
  spec: z.object({ dependsOn: z.array(z.object({ name: z.string(), namespace: z.string().optional() })) }),
});

export function fluxObjectOf(whole: AnyObject): FluxObject {
  const parsed = HelmReleases.schema.parse(whole);
  const dependsOn = dependentSchema.safeParse(whole).data?.spec.dependsOn ?? [];
  const home = parsed.metadata.namespace;
  return { whole, parsed, dependsOn: dependsOn.map(({ namespace, name }) => `${namespace || home}/${name}`) };
}

const markSchema = z.object({
  /** Where the history was. A user who may not list the Secrets of the whole cluster could not find it otherwise. */
  storageNamespace: z.string().regex(/^[a-z\d-]{1,63}$/),
  /** Present while the Release is held: the policy that it gets afterwards. */
  deletionPolicy: z.enum(['Uninstall', 'Orphan']).optional(),
});

export type Mark = z.infer<typeof markSchema>;

export function markOf({ metadata }: Release): Mark | undefined {
  return markSchema.safeParse(parseJson(metadata.annotations?.[MIGRATING_ANNOTATION] ?? '')).data;
}

/** Whether `belay migrate` made the Release, and has not let it deploy yet. */
export function isHeld(release: Release): boolean {
  return markOf(release)?.deletionPolicy !== undefined && release.spec.suspend === true;
}

export function marked<T extends { metadata: DraftMeta }>(object: T, mark: Mark | undefined): T {
  const { [MIGRATING_ANNOTATION]: _, ...others } = object.metadata.annotations ?? {};
  const annotations = mark ? { ...others, [MIGRATING_ANNOTATION]: JSON.stringify(mark) } : others;
  return { ...object, metadata: { ...object.metadata, annotations } };
}

/**
 * A Release yields to a HelmRelease only where Belay watches Flux. One that is held neither deploys nor, if it is
 * deleted, uninstalls, whatever the mode is.
 */
export function held(release: NewObject, storageNamespace: string): NewObject {
  const { policy } = asStored(release).spec.deletion;
  const deletion = { ...(release.spec?.deletion as object | undefined), policy: 'Orphan' };
  const spec = { ...release.spec, suspend: true, deletion };
  return marked({ ...release, spec }, { storageNamespace, deletionPolicy: policy });
}

export function withoutHold(release: Release): Release {
  const { deletionPolicy: policy, ...mark } = markOf(release) ?? { storageNamespace: '' };
  if (policy === undefined) return release;
  const { suspend: _, ...spec } = release.spec;
  return marked({ ...release, spec: { ...spec, deletion: { ...spec.deletion, policy } } }, mark);
}

export function withAccount<T extends NewObject>(release: T, name: string | undefined): T {
  // With a kubeconfig, the account would be impersonated in the other cluster.
  const hasIdentity = release.spec?.serviceAccountName ?? release.spec?.kubeConfig;
  return name === undefined || hasIdentity
    ? release
    : { ...release, spec: { ...release.spec, serviceAccountName: name } };
}

/** The Release with its defaults, as if it had just been created. */
export function asStored(release: NewObject): Release {
  return Releases.schema.parse(withServerFields(release));
}

export function withServerFields(object: NewObject): object {
  const fields = { uid: randomUUID(), resourceVersion: '0', creationTimestamp: new Date().toISOString() };
  return { ...object, metadata: { ...object.metadata, ...fields, generation: 1 } };
}

export function kindOf({ apiVersion, kind }: NewObject): Kind<AnyObject> {
  // The answer to a dry run that creates has no resourceVersion.
  return { ...anyKind(apiVersion, kind), schema: z.custom<AnyObject>() };
}

/** Whether applying the object would change nothing. It throws what the real request would, such as a conflict. */
export async function isApplied(client: Client, object: NewObject): Promise<boolean> {
  const kind = kindOf(object);
  const [live, next] = await Promise.all([
    client.get(kind, object.metadata),
    client.apply(kind, { ...object }, { dryRun: true }),
  ]);
  return live !== undefined && isDeepStrictEqual(contentOf(live), contentOf(next));
}

function contentOf({ metadata: { labels, annotations }, status: _, ...rest }: AnyObject): object {
  return { ...rest, labels, annotations };
}

const managersSchema = z.object({ managedFields: z.array(z.object({ manager: z.string().optional() })).default([]) });

/** The object must have been read with `kindOf`, whose schema drops no field. */
export function isMadeByMigrate({ metadata }: AnyObject): boolean {
  return managersSchema.parse(metadata).managedFields.some(({ manager }) => manager === CLI_MANAGER);
}

/** Whether the HelmRelease's suspension is that of a move, and nobody else has asked for it. */
export function isSuspendedByMigrate({ metadata: { managedFields = [] }, spec }: HelmRelease): boolean {
  const holders = managedFields.filter(({ fieldsV1 }) => 'f:spec' in fieldsV1);
  return spec.suspend === true && holders.length > 0 && holders.every(({ manager }) => manager === CLI_MANAGER);
}
