import { Releases, type Release } from '@belay/api';
import { formatKey, isForbidden, messageOf, Unreachable } from '@belay/k8s';
import { Option } from 'commander';
import { withCluster, type ClusterOptions, type Session } from '../cluster';
import type { BelayCommand } from '../command';
import { CommandLines } from '../command-lines';
import { diffRelease } from '../diff/diff-release';
import { layOut } from '../diff/layout';
import { WithoutCatalogCredentials } from '../diff/observe';
import { asMarkdown, asText } from '../diff/print';
import { emptyDiff, type ReleaseDiff } from '../diff/report';
import { WithFluxSources } from '../files/flux-sources';
import { appliedOver, ReleaseFiles } from '../files/release-files';
import { Renderer } from '../preview/renderer';
import { notFound } from '../read/releases';
import { formatData, note, print, warn, withProgress } from '../terminal/output';
import { screenOf } from '../terminal/screen';

const FAILURE = 1;
const WOULD_CHANGE = 3;

interface Options extends ClusterOptions {
  filename?: string[];
  output?: 'json' | 'markdown';
  showSecrets?: boolean;
  full?: boolean;
  belayNamespace: string;
}

export function addDiff(program: BelayCommand): void {
  const command = program.command('diff');
  command
    .summary('show what a Release, or a file of them, would do')
    .description(
      'Show what a Release, or a file of them, would do. It writes nothing. The exit status is 3 if it would do something.',
    )
    .releaseArgument('[name]', 'the Release as the cluster has it, or with -f the one to take from the files')
    .releaseFileFlags()
    .addOption(
      new Option('-o, --output <format>', 'print for a program, or for a pull request').choices(['json', 'markdown']),
    )
    .option('--full', 'show long texts, schemas and repeated labels whole')
    .namespaceFlag()
    .belayNamespaceFlag()
    .clusterFlags()
    .examples({
      'What applying a file would do': 'belay diff -f web.yaml',
      'What an upgrade that is held back will do': 'belay diff web -n shop',
      'A comment for a pull request': 'belay diff -f releases/ -o markdown',
    })
    .action((name: string | undefined, options: Options) => {
      if (name === undefined && !options.filename) command.error('error: give the name of a Release, or files with -f');
      return withCluster(options, (session) => diff(session, name, options));
    });
}

async function diff(session: Session, name: string | undefined, options: Options): Promise<void> {
  const { output, belayNamespace, showSecrets = false, full = false } = options;
  const { client } = session;
  const files = await ReleaseFiles.read(options.filename ?? [], session.namespace);
  const sources = new WithFluxSources(files, client);
  const source = new WithoutCatalogCredentials(sources, belayNamespace);
  const renderer = new Renderer(source, belayNamespace, sources.relay);
  const context = { client, source, renderer, run: new CommandLines(session.flags), showSecrets };

  const diffs: ReleaseDiff[] = [];
  for (const { release, live } of await releasesToDiff(session, name, files)) {
    const { metadata, spec } = release;
    const diffing = (): Promise<ReleaseDiff> => diffRelease(context, release, live);
    const result = await withProgress(`Planning ${metadata.name}`, diffing).catch((error: unknown): ReleaseDiff => {
      if (error instanceof Unreachable && !spec.kubeConfig) throw error;
      const advice = isForbidden(error)
        ? '. A diff reads the sources of the values, the Secrets of Helm and the objects.'
        : '';
      return { ...emptyDiff(metadata), outcome: 'Error', error: messageOf(error) + advice };
    });
    const entry = spec.chart.catalogRef?.name;
    if (entry !== undefined && source.denied.has(entry))
      result.warnings.push(
        `You may not read the credentials of CatalogEntry ${entry}, so its chart is asked for without them.`,
      );
    diffs.push(result);
  }

  if (output === 'json') print(formatData('json', { releases: diffs }));
  const layouts = diffs
    .filter(({ error }) => output === 'markdown' || (!output && error === undefined))
    .map((each) => layOut(each, full));
  const pages = layouts.map((layout) => (output ? asMarkdown(layout) : asText(layout, screenOf())));
  print(pages.flatMap((page, index) => (index > 0 ? ['', ...page] : page)));

  const failed = diffs.filter(({ error }) => error !== undefined);
  for (const each of failed)
    note({ text: 'error: ', tone: 'bad' }, `Release ${each.namespace}/${each.name}: ${each.error}`);
  if (failed.length > 0) process.exitCode = FAILURE;
  else if (diffs.some(({ outcome }) => outcome !== 'InSync')) process.exitCode = WOULD_CHANGE;
}

async function releasesToDiff(
  session: Session,
  name: string | undefined,
  files: ReleaseFiles,
): Promise<{ release: Release; live: Release | undefined }[]> {
  const { client, namespace } = session;
  if (name !== undefined && files.releases.length === 0) {
    const live = await client.get(Releases, { namespace, name });
    if (!live) throw await notFound(session, { namespace, name });
    return [{ release: live, live }];
  }
  const found = [];
  for (const given of files.named(name)) {
    const { metadata } = given.release;
    const live = await client.get(Releases, metadata).catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
      warn(`You may not read Release ${formatKey(metadata)}, so a suspension or a rollback of it is not seen.`);
      return undefined;
    });
    found.push({ release: appliedOver(live, given), live });
  }
  return found;
}
