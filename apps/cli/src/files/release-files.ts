import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { CatalogEntries, Releases, type Release } from '@belay/api';
import { SOURCE_GROUP } from '@belay/flux';
import { ConfigMaps, formatKey, Secrets, type Client, type Key, type Kind, type KubeObject } from '@belay/k8s';
import { listSome } from '@belay/releases';
import type { Cluster } from '@belay/rollout';
import { isValues } from '@belay/values';
import * as z from 'zod';
import { formatPath } from '../preview/paths';
import { parseTarget, ROLLOUT_KINDS, type Owner, type Target } from '../rollouts/target';
import { warn } from '../terminal/output';
import { admit, admitUpdate } from './admit';
import { readObjects, type FileObject } from './read';

export interface FileRelease {
  release: Release;
  source: FileObject;
}

/** A ReleaseSet or a CatalogEntry. It is checked only once it is needed. */
export interface FileOwner extends Target {
  source: FileObject;
  admit: () => Owner;
}

const texts = z
  .record(
    z.string(),
    z
      .string({ error: 'must be a string. Put it in quotes' })
      .nullable()
      .transform((text) => text ?? ''),
  )
  .nullish();
const base64 = texts.refine((data) => Object.values(data ?? {}).every((text) => /^[\w+/\s]*=?=?\s*$/.test(text)), {
  error: 'must hold base64. Encode it, or put plain text in stringData of a Secret or data of a ConfigMap',
});
const secretSchema = z.object({ data: base64, stringData: texts });
const configMapSchema = z.object({ data: texts, binaryData: base64 });
const NAME = /^(?:[a-z\d](?:[a-z\d.-]*[a-z\d])?)?$/;
const generationSchema = z.object({ metadata: z.object({ generation: z.number().optional() }) });
const labelsSchema = z.object({ labels: z.record(z.string(), z.string()) }).catch({ labels: {} });
const keySchema = z.object({ name: z.string().min(1), namespace: z.string().nullish() });

/** The Releases in the files that a command was given, and the objects there that Releases can name. */
export class ReleaseFiles {
  readonly releases: FileRelease[] = [];
  readonly owners: FileOwner[] = [];
  /** The kubeconfig Secrets and Cluster API Clusters, which a set can select. */
  readonly clusters: (Cluster & { namespace: string })[] = [];
  private readonly objects = new Map<string, { object: FileObject; metadata: KubeObject['metadata'] }>();

  /** `namespace` is for the objects that name none. */
  static async read(paths: readonly string[], namespace: string): Promise<ReleaseFiles> {
    const files = new ReleaseFiles();
    for (const object of await readObjects(paths)) files.add(object, namespace);
    if (paths.length > 0 && files.releases.length + files.owners.length === 0) {
      const where = paths.map((path) => (path === '-' ? 'stdin' : path)).join(', ');
      throw new Error(`There is no Release of ${Releases.apiVersion} in ${where}.`);
    }
    return files;
  }

  /** What an argument of the command line names or, with none, all. */
  named(argument: string | undefined): { releases: FileRelease[]; owners: FileOwner[] } {
    if (argument === undefined) return this;
    const target = parseTarget(argument);
    const releases = this.releases.filter(({ release }) => release.metadata.name === argument);
    const owners = this.owners.filter(({ kind, name }) => kind === target?.kind && name === target.name);
    if (releases.length + owners.length > 0) return { releases, owners };
    const names = listSome([
      ...this.releases.map(({ release }) => release.metadata.name),
      ...this.owners.map(({ kind, name }) => `${kind.kind.toLowerCase()}/${name}`),
    ]);
    throw new Error(
      `The files have no ${target?.kind.kind ?? Releases.kind} ${target?.name ?? argument}. They have: ${names}.`,
    );
  }

  /** Undefined if the files do not have it. An object is checked only once a Release needs it. */
  get<T extends KubeObject>(kind: Kind<T>, key: Key): T | undefined {
    const found = this.objects.get(`${kind.kind} ${formatKey(key)}`);
    if (!found) return undefined;
    const { object, metadata } = found;
    if (kind.kind === CatalogEntries.kind) return admit(kind, object, metadata);
    if (kind.apiVersion.startsWith(SOURCE_GROUP)) {
      // A status that kubectl printed is about the generation that it printed.
      const { generation = metadata.generation } = parse(generationSchema, object).metadata;
      return kind.schema.parse({ ...object.fields, metadata: { ...metadata, generation } });
    }
    if (kind.kind === ConfigMaps.kind) {
      const { data, binaryData } = parse(configMapSchema, object);
      return kind.schema.parse({ metadata, data: data ?? {}, binaryData: binaryData ?? {} });
    }
    const { data, stringData } = parse(secretSchema, object);
    const encoded = Object.entries(stringData ?? {}).map(([name, text]) => [
      name,
      Buffer.from(text).toString('base64'),
    ]);
    return kind.schema.parse({ metadata, data: { ...data, ...(Object.fromEntries(encoded) as object) } });
  }

  /** The spec of an object that the files have. An error names its file and line. */
  specOf<T>(kind: Kind, key: Key, schema: z.ZodType<T>): T {
    const found = this.objects.get(`${kind.kind} ${formatKey(key)}`);
    if (!found) throw new Error(`${kind.kind} ${formatKey(key)} is in none of the files.`);
    return parse<{ spec: T }>(z.object({ spec: schema }), found.object).spec;
  }

  /** Reads from the files first, and then from the cluster if there is one. */
  over(cluster?: Pick<Client, 'get'>): Pick<Client, 'get'> {
    return { get: async (kind, key, call) => this.get(kind, key) ?? cluster?.get(kind, key, call) };
  }

  private add(object: FileObject, defaultNamespace: string): void {
    const { apiVersion, kind, metadata: given, spec, sops } = object.fields;
    const group = typeof apiVersion === 'string' ? apiVersion.split('/')[0] : undefined;
    const isBelays = group === Releases.apiVersion.split('/')[0];
    // A Release with a wrong apiVersion or kind must not pass for some other object, and be left out in silence.
    const hasChart = isValues(spec) && 'chart' in spec;
    const isRelease =
      kind === Releases.kind
        ? isBelays || (hasChart && !group?.includes('.'))
        : isBelays && hasChart && !('kind' in spec);
    if (isRelease && kind !== Releases.kind && kind !== CatalogEntries.kind)
      throw new Error(`${object.locate(['kind'])}: kind: must be ${Releases.kind}.`);
    const ownerKind = isBelays ? ROLLOUT_KINDS.find((each) => each.kind === kind) : undefined;
    this.addCluster(object, defaultNamespace);
    const isSource =
      group === SOURCE_GROUP || (apiVersion === 'v1' && (kind === Secrets.kind || kind === ConfigMaps.kind));
    if (!isRelease && !ownerKind && !isSource) return;

    const named = keySchema.safeParse(given).data;
    if (!named && isSource) return;
    if (!named) throw new Error(`${object.locate(['metadata'])}: metadata.name: is required, and must be a string.`);
    const wrong = isSource
      ? undefined
      : (['name', 'namespace'] as const).find((field) => !NAME.test(named[field] ?? ''));
    if (wrong) {
      const problem = "may have only lower-case letters, digits, '-' and '.'";
      throw new Error(`${object.locate(['metadata', wrong])}: metadata.${wrong}: ${problem}.`);
    }
    const key = {
      name: named.name,
      ...(ownerKind?.namespaced !== false && { namespace: named.namespace || defaultNamespace }),
    };
    const id = `${String(kind)} ${formatKey(key)}`;
    if (sops !== undefined && isSource) return warn(`Skipping ${object.locate()}: ${id} is encrypted.`);
    const earlier = this.objects.get(id)?.object;
    if (earlier && isDeepStrictEqual(earlier.fields, object.fields)) return;
    if (earlier) throw new Error(`${object.locate()}: ${id} is also in ${earlier.locate()}. Give only one of the two.`);

    const creationTimestamp = new Date().toISOString();
    const metadata = { ...key, uid: randomUUID(), resourceVersion: '0', generation: 1, creationTimestamp };
    this.objects.set(id, { object, metadata });
    if (kind === Releases.kind) this.releases.push({ release: admit(Releases, object, metadata), source: object });
    if (ownerKind)
      this.owners.push({
        kind: ownerKind,
        name: key.name,
        source: object,
        admit: () => admit(ownerKind, object, metadata),
      });
  }

  /** Only the keys of a Secret count here, and SOPS leaves those and the labels readable. */
  private addCluster({ fields }: FileObject, defaultNamespace: string): void {
    const { apiVersion, kind, metadata, data, stringData } = fields;
    const isKubeconfig = kind === Secrets.kind && [data, stringData].some((each) => isValues(each) && 'value' in each);
    const isCapi = kind === 'Cluster' && String(apiVersion).startsWith('cluster.x-k8s.io/');
    const key = keySchema.safeParse(metadata).data;
    if (!key || !(isKubeconfig || isCapi)) return;
    const place = { namespace: key.namespace || defaultNamespace, name: key.name };
    if (this.clusters.some((each) => each.kind === kind && formatKey(each) === formatKey(place))) return;
    this.clusters.push({ kind: isCapi ? 'Cluster' : 'Secret', ...place, uid: '', ...labelsSchema.parse(metadata) });
  }
}

function parse<T>(schema: z.ZodType<T>, object: FileObject): T {
  const { data, error } = schema.safeParse(object.fields);
  const [issue] = error?.issues ?? [];
  if (!issue) return data as T;
  const path = issue.path.map(String);
  throw new Error(`${object.locate(path)}: ${formatPath(path)}: ${issue.message}.`);
}

/** The Release as the cluster would have it once the file is applied. */
export function appliedOver(live: Release | undefined, { release, source }: FileRelease): Release {
  if (!live) return release;
  admitUpdate(Releases, source, release, live);
  // `belay suspend` sets this field, and an apply that does not name it leaves it.
  const suspend = release.spec.suspend ?? live.spec.suspend;
  const spec = { ...release.spec, ...(suspend !== undefined && { suspend }) };
  const generation = (live.metadata.generation ?? 0) + (isDeepStrictEqual(spec, live.spec) ? 0 : 1);
  const annotations = { ...live.metadata.annotations, ...release.metadata.annotations };
  return { ...live, metadata: { ...live.metadata, generation, annotations }, spec };
}

/** The ReleaseSet or CatalogEntry as the cluster would have it once the file is applied. */
export function ownerAppliedOver(live: Owner | undefined, { kind, source }: FileOwner, given: Owner): Owner {
  if (!live) return given;
  admitUpdate(kind, source, given, live);
  return { ...live, spec: { ...given.spec, suspend: given.spec.suspend ?? live.spec.suspend } } as Owner;
}
