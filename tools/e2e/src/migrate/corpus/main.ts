// npm run measure:migrate -- FOLDER...
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { customResourceDefinitions, Releases } from '@belay/api';
import { convertInFiles, type FileConversion, type Manifest } from '@belay/flux';
import { ApiError, collectionPath, type Client } from '@belay/k8s';
import { privateHome } from '@belay/sandbox';
import { Command } from 'commander';
import { startCluster } from '../../harness/cluster';
import { eventually } from '../../harness/eventually';
import { HelmCharts, installFluxCrds } from '../../harness/flux/crds';
import { readRepository } from './repository';

const command = new Command('npm run measure:migrate --')
  .description('Converts the HelmReleases of GitOps repositories, and counts what is not carried over.')
  .argument('<folders...>', 'a checkout of each repository')
  .parse();
// npm runs a script in the project's root, and says where it was called.
const folders = command.args.map((given) => resolve(process.env['INIT_CWD'] ?? '.', given));
for (const folder of folders)
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) command.error(`${folder} is not a folder.`);

const dir = mkdtempSync(join(tmpdir(), 'belay-measure-'));
const cluster = await startCluster({ dir, helm: 4 });
try {
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: customResourceDefinitions() });
  await cluster.run('kubectl', ['create', '-f', '-'], { input });
  await installFluxCrds(cluster.client, privateHome(join(dir, 'flux')));
  await eventually(() => cluster.client.list(Releases));

  const total = [0, 0, 0, 0, 0];
  console.log('Repository | HelmReleases | No setting lost | Strictly | Patches | No loss');
  for (const folder of folders) {
    const { counts, remarks } = await measure(cluster.client, folder);
    counts.forEach((count, index) => (total[index] = (total[index] ?? 0) + count));
    console.log(rowOf(basename(folder), counts));
    for (const remark of remarks) console.log(`    ${remark}`);
  }
  console.log(rowOf('All', total));
} finally {
  await cluster.stop();
  rmSync(dir, { recursive: true, force: true });
}

/** The strict share also leaves out those that retry a failed install, which Flux uninstalls first and Belay does not. */
function rowOf(name: string, [wholes = 0, lossless = 0, inPlace = 0, patches = 0, ofPatches = 0]: number[]): string {
  const share = (part: number, all: number): string =>
    all === 0 ? '-' : `${part} (${((100 * part) / all).toFixed(1)}%)`;
  return [
    name,
    wholes,
    share(lossless, wholes),
    share(lossless - inPlace, wholes),
    patches,
    share(ofPatches, patches),
  ].join(' | ');
}

/** A HelmRelease that cannot be read, or whose Release or HelmChart the API server refuses, counts as a loss. */
async function measure(client: Client, folder: string): Promise<{ counts: number[]; remarks: string[] }> {
  const { objects, unreadable, generalPatches } = readRepository(folder);
  const conversions = [...convertInFiles(objects).values()];
  const causes = new Map<string, number>();
  const lossless: FileConversion[] = [];
  for (const conversion of conversions) {
    const { release, sources, losses, notes, isPatch } = conversion;
    const found = losses.map(({ field, type }) => `${field.replace(/\[\d+\]/g, '[]')} (${type})`);
    for (const object of isPatch ? [] : [release, ...sources]) found.push(...(await refusalOf(client, object)));
    const idle = notes.flatMap(({ field, type }) => (type === 'NoEffect' ? `${field} (no effect, so no loss)` : []));
    for (const cause of new Set([...found, ...idle].map((each) => (isPatch ? `patch: ${each}` : each))))
      causes.set(cause, (causes.get(cause) ?? 0) + 1);
    if (found.length === 0) lossless.push(conversion);
  }
  const patches = (list: FileConversion[]): number => list.filter(({ isPatch }) => isPatch).length;
  const inPlace = lossless.filter(
    ({ isPatch, notes }) => !isPatch && notes.some(({ type }) => type === 'InstallRetries'),
  );
  return {
    counts: [
      conversions.length - patches(conversions) + unreadable.length,
      lossless.length - patches(lossless),
      inPlace.length,
      patches(conversions),
      patches(lossless),
    ],
    remarks: [
      ...(generalPatches > 0 ? [`patches applied to every HelmRelease: ${generalPatches}`] : []),
      ...unreadable.map((path) => `unreadable: ${path}`),
      ...[...causes].sort(([, a], [, b]) => b - a).map(([cause, count]) => `${count} ${cause}`),
    ],
  };
}

async function refusalOf(client: Client, object: Manifest): Promise<string[]> {
  const path = collectionPath(object.kind === Releases.kind ? Releases : HelmCharts, 'default');
  const body = { ...object, metadata: { name: object.metadata.name } };
  try {
    await client.request({ method: 'POST', path, query: { dryRun: 'All', fieldValidation: 'Strict' }, body });
    return [];
  } catch (error) {
    if (error instanceof ApiError && (error.status === 400 || error.status === 422))
      return [`refused: ${error.message}`];
    throw error;
  }
}
