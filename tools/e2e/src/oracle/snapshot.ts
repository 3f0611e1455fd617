// What a step has left in a cluster. Times, uids and allocated addresses are masked, since no two runs share them.
import { gunzipSync } from 'node:zlib';
import { objectPath, isNotFound, Secrets, type Client, type Key, type ObjectRef } from '@belay/k8s';
import * as z from 'zod';
import type { AuditedWrite } from '../harness/audit';

export type Fields = Record<string, unknown>;

export interface Snapshot {
  /** Why the step failed, if it did. Only whether it did is compared. */
  error?: string;
  /** The step's writes, in order. */
  writes: Write[];
  /** Every object that a step has written and that still exists, by `idOf`. */
  objects: Record<string, Fields>;
  /** For each of those, the fields of each manager. A key is a path in the API server's notation, joined by tabs. */
  managers: Record<string, Record<string, true>>;
  revisions: Record<string, StoredRevision>;
}

export interface Write {
  /** A hook is created or updated, and any other object applied. For a revision it is the new status. */
  verb: string;
  object: string;
}

const metadataSchema = z.looseObject({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string(),
  labels: z.record(z.string(), z.string()).optional(),
  annotations: z.record(z.string(), z.string()).optional(),
  managedFields: z
    .array(
      z.looseObject({
        manager: z.string(),
        operation: z.string(),
        subresource: z.string().optional(),
        fieldsV1: z.record(z.string(), z.unknown()),
      }),
    )
    .default([]),
});
const objectSchema = z.looseObject({ apiVersion: z.string(), kind: z.string(), metadata: metadataSchema });
type ApiObject = z.infer<typeof objectSchema>;

const hookSchema = z.looseObject({
  name: z.string(),
  kind: z.string(),
  manifest: z.string(),
  events: z.array(z.string()),
  delete_policies: z.array(z.string()).optional(),
});
const payloadSchema = z.looseObject({
  info: z.looseObject({ status: z.string() }),
  manifest: z.string().default(''),
  hooks: z.array(hookSchema).default([]),
});

export type StoredHook = z.infer<typeof hookSchema>;
export type StoredRevision = z.infer<typeof payloadSchema> & { secret: Fields };

/** Such as `ConfigMap web`. The namespace is named only if it is not the release's. */
export function idOf({ kind, name, namespace }: Omit<ObjectRef, 'apiVersion'>, release: Key): string {
  return `${kind} ${name}${namespace && namespace !== release.namespace ? ` in ${namespace}` : ''}`;
}

/** Follows one release through the audit log, and so finds even an object that no manifest lists. */
export class Observer {
  /** By resource, namespace and name, which is all that the record of a deletion says. */
  private readonly written = new Map<string, { ref: ObjectRef; isHook: boolean }>();
  private readonly statuses = new Map<string, string>();

  constructor(
    private readonly client: Client,
    private readonly release: Required<Key>,
  ) {}

  get refs(): ObjectRef[] {
    return [...this.written.values()].map(({ ref }) => ref);
  }

  async snapshot(requests: readonly AuditedWrite[], isUninstall: boolean): Promise<Snapshot> {
    const done = requests.filter(({ status, dryRun }) => status < 300 && !dryRun);
    const writes = done.flatMap((request) => this.toWrite(request, isUninstall) ?? []);
    const snapshot: Snapshot = { writes: inSteadyOrder(writes), objects: {}, managers: {}, revisions: {} };
    for (const ref of this.refs) {
      const live = await this.read(ref);
      if (!live || live.metadata.deletionTimestamp) continue;
      snapshot.objects[idOf(ref, this.release)] = contentOf(live);
      snapshot.managers[idOf(ref, this.release)] = managersOf(live);
    }
    const { namespace, name } = this.release;
    for (const { metadata, type, data } of await this.client.list(Secrets, {
      namespace,
      labels: { owner: 'helm', name },
    })) {
      const { labels, annotations } = metadata;
      const secret = withoutTimes({ name: metadata.name, type, labels, annotations }) as Fields;
      snapshot.revisions[labels?.version ?? ''] = { ...decode(data?.release ?? ''), secret };
    }
    return snapshot;
  }

  private toWrite(request: AuditedWrite, isUninstall: boolean): Write | undefined {
    const { verb, group, resource, status, reply } = request;
    const object = verb === 'delete' ? undefined : objectSchema.parse(reply);
    const { namespace = '', name = '' } = object?.metadata ?? request;
    if (resource === 'secrets' && name.startsWith('sh.helm.release.v1.')) {
      const [before, now] = [this.statuses.get(name), object?.metadata.labels?.status];
      if (!now || now === before) return undefined;
      this.statuses.set(name, now);
      return { verb: now, object: `revision ${object?.metadata.labels?.version}` };
    }
    // The audit log gives a Namespace itself as its namespace.
    const key = [group, resource, resource === 'namespaces' ? '' : namespace, name].join('/');
    if (object) {
      const { apiVersion, kind, metadata } = object;
      const ref = { apiVersion, kind, name, namespace: metadata.namespace };
      this.written.set(key, { ref, isHook: metadata.annotations?.['helm.sh/hook'] !== undefined });
    }
    const known = this.written.get(key);
    if (!known) return { verb, object: key };
    const id = idOf(known.ref, this.release);
    if (known.isHook) return { verb: `${object ? (status === 201 ? 'create' : 'update') : verb} hook`, object: id };
    return { verb: object ? 'apply' : isUninstall ? 'delete' : 'prune', object: id };
  }

  private async read(ref: ObjectRef): Promise<ApiObject | undefined> {
    const kind = await this.client.discover(ref.apiVersion, ref.kind);
    try {
      return kind && objectSchema.parse(await this.client.request({ method: 'GET', path: objectPath(kind, ref) }));
    } catch (error) {
      if (isNotFound(error)) return undefined;
      throw error;
    }
  }
}

/** Objects of one kind are written in parallel, and pruning has no order. So each such run is sorted, with no repeats. */
function inSteadyOrder(writes: readonly Write[]): Write[] {
  const runOf = ({ verb, object }: Write): unknown =>
    verb === 'prune' ? verb : ['apply', 'delete'].includes(verb) ? `${verb} ${object.split(' ')[0]}` : Symbol();
  const runs: Write[][] = [];
  for (const write of writes) {
    const run = runs.at(-1);
    if (!run?.[0] || runOf(run[0]) !== runOf(write)) runs.push([write]);
    else if (!run.some(({ object }) => object === write.object)) run.push(write);
  }
  return runs.flatMap((run) => run.sort((a, b) => a.object.localeCompare(b.object)));
}

const ALLOCATED = /^(?:clusterIPs?|nodePort|healthCheckNodePort)$/;

function contentOf({ metadata, ...object }: ApiObject): Fields {
  const { uid, resourceVersion, generation, creationTimestamp, managedFields, ...stated } = metadata;
  // Controllers write these, in their own time.
  const filled = { status: undefined, ...('aggregationRule' in object && { rules: undefined }) };
  const text = JSON.stringify({ ...object, ...filled, metadata: stated }, (key, value: unknown) =>
    object.kind === 'Service' && ALLOCATED.test(key) && String(value) !== 'None' ? 'allocated' : value,
  );
  return JSON.parse(text.replaceAll(uid, 'uid').replace(/kube-api-access-\w{5}/g, 'kube-api-access')) as Fields;
}

function managersOf({ metadata }: ApiObject): Record<string, true> {
  const pathsIn = (set: Fields, path: string): string[] =>
    Object.keys(set).length === 0
      ? [path]
      : Object.entries(set).flatMap(([step, child]) => pathsIn(child as Fields, `${path}\t${step}`));
  const paths = metadata.managedFields
    .filter(({ subresource, manager }) => subresource !== 'status' && manager !== 'clusterrole-aggregation-controller')
    .flatMap(({ manager, operation, fieldsV1 }) => pathsIn(fieldsV1, `${manager} ${operation}`));
  return Object.fromEntries(paths.map((path) => [path, true]));
}

/** It uses none of Belay's own code, which is what is being checked. */
function decode(data: string): z.infer<typeof payloadSchema> {
  const json = gunzipSync(Buffer.from(Buffer.from(data, 'base64').toString(), 'base64')).toString();
  return payloadSchema.parse(withoutTimes(JSON.parse(json)));
}

const TIME = /^(?:(?:first|last)_deployed|deleted|(?:started|completed)_at|modifiedAt)$/;

/** For a time that is not set, Helm 3 writes an empty string. The times of a chart's files are left out. */
function withoutTimes(value: unknown): unknown {
  const mask = (key: string, child: unknown): unknown =>
    TIME.test(key) ? (child ? 'a time' : undefined) : key.endsWith('modtime') ? undefined : child;
  return JSON.parse(JSON.stringify(value, mask));
}
