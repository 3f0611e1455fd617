import { gunzipSync } from 'node:zlib';
import {
  Approvals,
  Ownerships,
  Releases,
  ROLLBACK_ANNOTATION,
  STORAGE_LABEL,
  type Approval,
  type Ownership,
  type Release,
} from '@belay/api';
import { HelmReleases, locationOf, type HelmRelease } from '@belay/flux';
import { formatKey, isTerminating, Secrets, type AnyObject } from '@belay/k8s';
import { ownerHashOf } from '@belay/releases';
import canonicalize from 'canonicalize';
import { loadAll } from 'js-yaml';
import * as z from 'zod';

/** An object as the API server served it. */
export interface StoredObject {
  resource: string;
  object: AnyObject;
}

/** One of Helm's Secrets. The checker decodes it itself, because Belay's codec is under test. */
export interface DecodedRevision {
  uid: string;
  number: number;
  status: string;
  /**
   * The owner and the replica in Belay's storage labels. Undefined if Helm only copied those from an older revision.
   */
  madeBy: { owner: string; replica: string } | undefined;
  /** Undefined if the payload cannot be decoded. */
  content: { chart: string; inputs: string; manifest: string; isRollback: boolean } | undefined;
}

export interface HookJob {
  name: string;
  /** As in `pre-upgrade`. */
  event: string;
  state: 'running' | 'succeeded' | 'failed';
}

/** An object, with the role that it has for its Helm release. */
export type ReleasePart = { uid: string; release: string } & (
  | { role: 'record'; record: Ownership }
  | { role: 'claimant'; claimant: Release }
  | { role: 'approval'; approval: Approval }
  | { role: 'helm release'; helmRelease: HelmRelease }
  | { role: 'revision'; revision: DecodedRevision }
  | { role: 'workload'; object: AnyObject }
  | { role: 'hook'; hook: HookJob }
);

/** All that one Helm release consists of, at one moment. */
export interface ReleaseSnapshot {
  record: Ownership | undefined;
  claimants: Release[];
  approvals: Approval[];
  helmReleases: HelmRelease[];
  /** Oldest first. */
  revisions: DecodedRevision[];
  workload: AnyObject[];
  hooks: HookJob[];
}

const payloadSchema = z.object({
  chart: z.object({ metadata: z.object({ name: z.string(), version: z.string() }) }),
  config: z.unknown().optional(),
  info: z.object({ description: z.string().default('') }).prefault({}),
  manifest: z.string(),
});

const manifestSchema = z.array(
  z.object({ kind: z.string(), metadata: z.object({ name: z.string() }), data: z.unknown().optional() }),
);

const rollbackSchema = z.object({ to: z.number(), generation: z.number() });

const jobSchema = z.object({
  status: z.object({ conditions: z.array(z.object({ type: z.string() })).default([]) }).prefault({}),
});

export function partOf({ resource, object }: StoredObject): ReleasePart | undefined {
  const { uid, namespace, labels = {}, annotations = {} } = object.metadata;
  if (resource === Ownerships.plural) {
    const record = Ownerships.schema.parse(object);
    return { uid, release: formatKey(record.spec.release), role: 'record', record };
  }
  if (resource === Releases.plural) {
    const claimant = Releases.schema.parse(object);
    const { targetNamespace = namespace, releaseName = claimant.metadata.name } = claimant.spec;
    return { uid, release: `${targetNamespace}/${releaseName}`, role: 'claimant', claimant };
  }
  if (resource === Approvals.plural) {
    // In the fault runs a Release that needs approvals has the name of its Helm release.
    return { uid, release: formatKey(object.metadata), role: 'approval', approval: Approvals.schema.parse(object) };
  }
  if (resource === HelmReleases.plural) {
    const helmRelease = HelmReleases.schema.parse(object);
    const { storageNamespace, name } = locationOf(helmRelease);
    return { uid, release: `${storageNamespace}/${name}`, role: 'helm release', helmRelease };
  }
  if (resource === Secrets.plural && labels.owner === 'helm') {
    return { uid, release: `${namespace}/${labels.name}`, role: 'revision', revision: toRevision(object) };
  }
  const event = annotations['helm.sh/hook'];
  if (event !== undefined) {
    // No annotation names a hook's release. In the fault runs each hook is a Job named `<release>-<event>`.
    const hook = toHook(object, event);
    return { uid, release: `${namespace}/${hook.name.slice(0, -event.length - 1)}`, role: 'hook', hook };
  }
  const name = annotations['meta.helm.sh/release-name'];
  if (name === undefined) return undefined;
  return { uid, release: `${annotations['meta.helm.sh/release-namespace']}/${name}`, role: 'workload', object };
}

export function snapshotOf(parts: readonly ReleasePart[]): ReleaseSnapshot {
  return {
    record: parts.find((part) => part.role === 'record')?.record,
    claimants: parts.flatMap((part) => (part.role === 'claimant' ? part.claimant : [])),
    approvals: parts.flatMap((part) => (part.role === 'approval' ? part.approval : [])),
    helmReleases: parts.flatMap((part) => (part.role === 'helm release' ? part.helmRelease : [])),
    revisions: parts.flatMap((part) => (part.role === 'revision' ? part.revision : [])).sort(byNumber),
    workload: parts.flatMap((part) => (part.role === 'workload' ? part.object : [])),
    hooks: parts.flatMap((part) => (part.role === 'hook' ? part.hook : [])),
  };
}

/** Returns the Release that the record names as owner, unless that is terminating or the release is orphaned. */
export function ownerIn({ record, claimants }: ReleaseSnapshot): Release | undefined {
  const owner = claimants.find(({ metadata }) => metadata.uid === record?.spec.owner.uid);
  return record?.spec.phase === 'Owned' && owner && !isTerminating(owner) ? owner : undefined;
}

/** Returns the owner label of the newest revision that Belay made. */
export function labelledOwnerIn({ revisions }: ReleaseSnapshot): string | undefined {
  return revisions.findLast(({ madeBy }) => madeBy)?.madeBy?.owner;
}

export function ownerLabelOf({ metadata: { namespace = '', name } }: Release): string {
  return ownerHashOf({ kind: Releases.kind, namespace, name });
}

/** The objects that a revision's manifest lists. */
export function objectsOf({
  content,
}: DecodedRevision): { kind: string; metadata: { name: string }; data?: unknown }[] {
  return manifestSchema.parse(loadAll(content?.manifest ?? '').filter(Boolean));
}

export function isUnfinished({ status }: DecodedRevision): boolean {
  return status.startsWith('pending-') || status === 'uninstalling';
}

/** As in `ConfigMap web`. The fault runs keep each release within one namespace. */
export function nameOf({ kind, metadata }: { kind?: unknown; metadata: { name: string } }): string {
  return `${String(kind)} ${metadata.name}`;
}

/** The fault runs give each Release an exact version and inline values. */
export function inputsOf({ spec: { chart, values } }: Release): string {
  return describeInputs(chart.name, chart.version, values);
}

/** The revision that `belay rollback` asks for, unless the spec has been edited since. */
export function rollbackAskedBy(release: Release | undefined): number | undefined {
  const text = release?.metadata.annotations?.[ROLLBACK_ANNOTATION];
  const request = text === undefined ? undefined : rollbackSchema.parse(JSON.parse(text));
  return request?.generation === release?.metadata.generation ? request?.to : undefined;
}

function describeInputs(chart: string | undefined, version: string | undefined, values: unknown): string {
  return `${chart} ${version} ${canonicalize(values ?? {})}`;
}

function toHook(job: AnyObject, event: string): HookJob {
  const has = (condition: string): boolean =>
    jobSchema.parse(job).status.conditions.some(({ type }) => type === condition);
  return {
    name: job.metadata.name,
    event,
    state: has('Complete') ? 'succeeded' : has('Failed') ? 'failed' : 'running',
  };
}

function toRevision(secret: AnyObject): DecodedRevision {
  const { labels = {} } = secret.metadata;
  const {
    [STORAGE_LABEL.owner]: owner = '',
    [STORAGE_LABEL.replica]: replica = '',
    [STORAGE_LABEL.revision]: labelledNumber,
  } = labels;
  return {
    uid: secret.metadata.uid,
    number: Number(labels.version),
    status: labels.status ?? '',
    madeBy: labelledNumber === labels.version ? { owner, replica } : undefined,
    content: decode(Secrets.schema.parse(secret).data?.release ?? ''),
  };
}

function decode(data: string): DecodedRevision['content'] {
  try {
    const json = gunzipSync(Buffer.from(atob(data), 'base64')).toString();
    const { chart, config, info, manifest } = payloadSchema.parse(JSON.parse(json));
    const { name, version } = chart.metadata;
    const isRollback = info.description.startsWith('Rollback to ');
    return { chart: name, inputs: describeInputs(name, version, config), manifest, isRollback };
  } catch {
    return undefined;
  }
}

function byNumber(a: DecodedRevision, b: DecodedRevision): number {
  return a.number - b.number;
}
