// How source-controller makes the artifact of each kind of source.
import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { unpack } from '@belay/charts';
import { anyKind, type AnyObject, type Kind } from '@belay/k8s';
import semver from 'semver';
import { pack } from 'tar-stream';
import { parse, stringify } from 'yaml';
import * as z from 'zod';
import { packageChart, readChartFolder } from '../charts';
import { HelmRepositories } from '../flux/crds';
import type { World } from '../world';
import { sha256Of } from './artifacts';
import { git } from './git';

export const GitRepositories: Kind<AnyObject> = {
  ...anyKind(HelmRepositories.apiVersion, 'GitRepository'),
  plural: 'gitrepositories',
};

export interface Build {
  file: string;
  revision: string;
  content: Buffer;
}

/** Trying again does not help until the spec changes. */
export class Stalling extends Error {}

const helmChartSchema = z.object({
  chart: z.string(),
  version: z.string().default('*'),
  reconcileStrategy: z.string().optional(),
  sourceRef: z.object({ kind: z.string(), name: z.string() }),
});
const ociRepositorySchema = z.object({
  url: z.string(),
  ref: z.object({ tag: z.string().optional(), semver: z.string().optional() }).default({}),
  layerSelector: z.object({ operation: z.string().optional() }).optional(),
});
const urlSchema = z.object({ spec: z.object({ url: z.string() }) });
const chartYamlSchema = z.looseObject({ name: z.string(), version: z.string() });
const indexSchema = z.object({ entries: z.record(z.string(), z.array(z.object({ version: z.string() }))) });

export async function buildHelmChart({ client, dir }: World, { metadata, spec: given }: AnyObject): Promise<Build> {
  const { chart, version: range, reconcileStrategy, sourceRef } = helmChartSchema.parse(given);
  const isInGit = sourceRef.kind === GitRepositories.kind;
  const source = await client.get(isInGit ? GitRepositories : HelmRepositories, { ...metadata, name: sourceRef.name });
  const { url } = urlSchema.parse(source).spec;
  if (!isInGit) {
    const { entries } = indexSchema.parse(parse((await download(`${url}/index.yaml`)).toString()));
    const version = semver.maxSatisfying(entries[chart]?.map((entry) => entry.version) ?? [], range);
    if (!version) throw new Stalling(`no '${chart}' chart with version matching '${range}' found`);
    const file = `${chart}-${version}.tgz`;
    return { file, revision: version, content: await download(`${url}/${file}`) };
  }

  const clone = mkdtempSync(join(dir, 'clone-'));
  await git(clone, ['clone', '--quiet', url, '.']);
  const chartYaml = chartYamlSchema.parse(parse(readFileSync(join(clone, chart, 'Chart.yaml'), 'utf8')));
  const commit = (await git(clone, ['rev-parse', 'HEAD'])).toString().slice(0, 12);
  const version = chartYaml.version + (reconcileStrategy === 'Revision' ? `+${commit}` : '');
  const files = { ...readChartFolder(join(clone, chart)), 'Chart.yaml': stringify({ ...chartYaml, version }) };
  const { archive } = await packageChart({ name: chartYaml.name, files });
  return { file: `${chartYaml.name}-${version}.tgz`, revision: version, content: archive };
}

export async function buildOciRepository(_: World, { spec }: AnyObject): Promise<Build> {
  const { url, ref, layerSelector } = ociRepositorySchema.parse(spec);
  const { host, pathname } = new URL(url);
  const get = (path: string): Promise<Buffer> => download(`http://${host}/v2${pathname}/${path}`);
  const json = (content: Buffer): unknown => JSON.parse(content.toString());
  const tags = ref.semver ? z.object({ tags: z.array(z.string()) }).parse(json(await get('tags/list'))).tags : [];
  const tag = ref.semver ? semver.maxSatisfying(tags, ref.semver) : (ref.tag ?? 'latest');
  const manifest = await get(`manifests/${tag}`);
  const [layer] = z.object({ layers: z.array(z.object({ digest: z.string() })) }).parse(json(manifest)).layers;
  const archive = await get(`blobs/${layer?.digest}`);
  const content = layerSelector?.operation === 'copy' ? archive : await asFolder(archive, 'chart');
  return { file: `${sha256Of(manifest)}.tar.gz`, revision: `${tag}@${sha256Of(manifest)}`, content };
}

/** A chart's files as Flux packs a directory that has them in `folder`, or at its root if that is empty. */
export async function asFolder(archive: Buffer, folder: string): Promise<Buffer> {
  const tar = pack();
  const packed = buffer(tar);
  for (const name of ['.', ...(folder ? [folder] : [])]) tar.entry({ name, type: 'directory' });
  for await (const { path, content } of unpack(archive)) tar.entry({ name: join(folder, path) }, content);
  tar.finalize();
  return gzipSync(await packed);
}

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url, { headers: { accept: 'application/vnd.oci.image.manifest.v1+json, */*' } });
  if (!response.ok) throw new Error(`GET ${url}: ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}
