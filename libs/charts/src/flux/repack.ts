import { buffer } from 'node:stream/consumers';
import { createGzip } from 'node:zlib';
import { pack } from 'tar-stream';
import { isMap, isScalar, parseAllDocuments, Scalar } from 'yaml';
import { readChart, type Chart } from '../archive/chart';
import { sha256 } from '../archive/digest';
import { badArchive, unpack, type UnpackOptions } from '../archive/unpack';
import { versionWithDigest } from './version';

/**
 * Reads a Flux artifact as a chart that Helm can load. With a `revision`, the chart's version gets the digits of
 * the digest in that.
 */
export async function readArtifact(
  artifact: Buffer,
  revision: string | undefined,
  options: UnpackOptions,
): Promise<Chart> {
  const archive = (await lacksTopFolder(artifact, options))
    ? await repack(artifact, { ...options, keepsTopFolder: true })
    : artifact;
  const chart = await readChart(archive, options);
  const version = revision === undefined ? chart.version : versionWithDigest(chart.version, revision);
  if (version === chart.version) return chart;
  const renamed = await repack(archive, options, version);
  // Revisions carry this digest in their labels, so it must not depend on how a library writes YAML.
  const digest = sha256(`${chart.digest} ${version}`);
  return { ...chart, version, digest, archive: () => Promise.resolve(renamed) };
}

/** An artifact that was made of the chart's own folder has Chart.yaml at its root. */
async function lacksTopFolder(artifact: Buffer, options: UnpackOptions): Promise<boolean> {
  for await (const { path } of unpack(artifact, { ...options, keepsTopFolder: true }))
    if (path === 'Chart.yaml') return true;
  return false;
}

async function repack(archive: Buffer, options: UnpackOptions, version?: string): Promise<Buffer> {
  const tar = pack();
  const packed = buffer(tar.pipe(createGzip()));
  for await (const { path, content } of unpack(archive, options)) {
    const written = path === 'Chart.yaml' && version ? withVersion(content.toString(), version) : content;
    // Each file is awaited, so that the chart is never in memory unpacked.
    await new Promise((resolve) => tar.entry({ name: `chart/${path}`, mtime: new Date(0) }, written, resolve));
  }
  tar.finalize();
  return packed;
}

function withVersion(chartYaml: string, version: string): string {
  const [document] = parseAllDocuments(chartYaml, { schema: 'failsafe', uniqueKeys: false, logLevel: 'silent' });
  if (!document || document.errors.length > 0 || !isMap(document.contents))
    throw badArchive('has a Chart.yaml that is not valid YAML');
  // The old value stays under a key that Helm ignores, because `appVersion` may be an alias of it.
  for (const { key } of document.contents.items)
    if (isScalar(key) && key.value === 'version') key.value = 'packagedVersion';
  document.set('version', Object.assign(new Scalar(version), { type: Scalar.QUOTE_DOUBLE }));
  return document.toString({ lineWidth: 0 });
}
