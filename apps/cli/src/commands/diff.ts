import { formatKey, isForbidden, messageOf, Unreachable } from '@belay/k8s';
import { Option } from 'commander';
import { withCluster, type ClusterOptions, type Session } from '../cluster';
import type { BelayCommand } from '../command';
import { diffRelease } from '../diff/diff-release';
import { layOut } from '../diff/layout';
import { asMarkdown, asText } from '../diff/print';
import { emptyDiff, type ReleaseDiff } from '../diff/report';
import { releasesToDiff } from '../diff/select';
import { WithoutCatalogCredentials, withOwners } from '../diff/sources';
import { WithFluxSources } from '../files/flux-sources';
import { ReleaseFiles } from '../files/release-files';
import { Renderer } from '../preview/renderer';
import { readTenancy } from '../read/tenancy';
import { fail, formatData, print, withProgress } from '../terminal/output';
import { screenOf } from '../terminal/screen';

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
    .targetArgument('[name]', 'the Release as the cluster has it, or with -f the one to take from the files')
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
      'What is left of a rollout, for each cluster': 'belay diff releaseset/web -n shop',
      'A comment for a pull request': 'belay diff -f releases/ -o markdown',
    })
    .action((name: string | undefined, options: Options) => {
      if (name === undefined && !options.filename) command.error('error: give the name of a Release, or files with -f');
      return withCluster(options, (session) => diff(session, name, options));
    });
}

async function diff(session: Session, name: string | undefined, options: Options): Promise<void> {
  const { output, belayNamespace, showSecrets = false, full = false } = options;
  const { client, run } = session;
  const files = await ReleaseFiles.read(options.filename ?? [], session.namespace);
  const { planned, owners } = await releasesToDiff(session, name, options.filename && files);
  const sources = new WithFluxSources(files, client);
  const source = new WithoutCatalogCredentials(withOwners(owners, sources), belayNamespace);
  const tenancy = await readTenancy(client, belayNamespace);
  const renderer = new Renderer(source, tenancy, sources.relay);
  const context = { client, source, tenancy, renderer, run, showSecrets };

  const diffs: ReleaseDiff[] = [];
  for (const each of planned) {
    const { key, member, stage } = each;
    if (each.type !== 'release') {
      const { type, message } = each;
      const empty = { ...emptyDiff(key), member, stage };
      if (type === 'error') diffs.push({ ...empty, outcome: 'Error', error: message });
      else diffs.push({ ...empty, outcome: 'Changes', operation: 'deletion', warnings: [message] });
      continue;
    }
    const { release, live } = each;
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
    diffs.push({ ...result, member, stage });
  }

  if (output === 'json') print(formatData('json', { releases: diffs }));
  const layouts = diffs
    .filter(({ error }) => output === 'markdown' || (!output && error === undefined))
    .map((each) => layOut(each, full));
  const pages = layouts.map((layout) => (output ? asMarkdown(layout) : asText(layout, screenOf())));
  print(pages.flatMap((page, index) => (index > 0 ? ['', ...page] : page)));

  const failed = diffs.filter(({ error }) => error !== undefined);
  for (const each of failed) fail(`Release ${formatKey(each)}: ${each.error}`);
  if (failed.length === 0 && diffs.some(({ outcome }) => outcome !== 'InSync')) process.exitCode = WOULD_CHANGE;
}
