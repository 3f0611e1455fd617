import { Releases } from '@belay/api';
import { formatKey, isForbidden, messageOf, Unreachable, type Client } from '@belay/k8s';
import { describeOwner } from '@belay/releases';
import { Option } from 'commander';
import { ifReadable, withCluster, type ClusterOptions, type Session } from '../cluster';
import type { BelayCommand } from '../command';
import { diffRelease } from '../diff/diff-release';
import { layOut } from '../diff/layout';
import { WithoutCatalogCredentials } from '../diff/observe';
import { asMarkdown, asText } from '../diff/print';
import { emptyDiff, type ReleaseDiff } from '../diff/report';
import { WithFluxSources } from '../files/flux-sources';
import { appliedOver, ownerAppliedOver, ReleaseFiles } from '../files/release-files';
import { Renderer } from '../preview/renderer';
import { notFound } from '../read/releases';
import { getOwner } from '../rollouts/read';
import { Forbidden, plannedReleases, type Planned } from '../rollouts/releases';
import { summarizeOwner } from '../rollouts/summary';
import { isSet, kindOf, nounOf, parseTarget, type Owner } from '../rollouts/target';
import { fail, formatData, print, warn, withProgress } from '../terminal/output';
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
  const { client } = session;
  const files = await ReleaseFiles.read(options.filename ?? [], session.namespace);
  const { planned, owners } = await releasesToDiff(session, name, options.filename && files);
  const sources = new WithFluxSources(files, client);
  const source = new WithoutCatalogCredentials(withOwners(owners, sources), belayNamespace);
  const renderer = new Renderer(source, belayNamespace, sources.relay);
  const context = { client, source, renderer, run: session.run, showSecrets };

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

/** An entry in a file has no status, and the pins of its instances go by the one that the cluster has. */
function withOwners(owners: readonly Owner[], rest: Pick<Client, 'get'>): Pick<Client, 'get'> {
  return {
    async get(kind, key, call) {
      const owner = owners.find(
        (each) => kindOf(each).kind === kind.kind && formatKey(each.metadata) === formatKey(key),
      );
      return owner ? kind.schema.parse(owner) : rest.get(kind, key, call);
    },
  };
}

/** What is to be diffed, and the sets and entries among the files as the cluster would have them. */
async function releasesToDiff(
  session: Session,
  name: string | undefined,
  files: ReleaseFiles | undefined,
): Promise<{ planned: Planned[]; owners: Owner[] }> {
  const { client, namespace } = session;
  const target = parseTarget(name);
  if (!files && target) return { planned: await membersOf(session, await getOwner(session, target), true), owners: [] };
  if (!files) {
    const key = { namespace, name: name ?? '' };
    const live = await client.get(Releases, key);
    if (!live) throw await notFound(session, key);
    return { planned: [{ type: 'release', key, release: live, live }], owners: [] };
  }

  const named = files.named(name);
  const planned: Planned[] = [];
  for (const given of named.releases) {
    const { metadata } = given.release;
    const live = await client.get(Releases, metadata).catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
      warn(`You may not read Release ${formatKey(metadata)}, so a suspension or a rollback of it is not seen.`);
      return undefined;
    });
    planned.push({ type: 'release', key: metadata, release: appliedOver(live, given), live });
  }
  const owners = [];
  for (const given of named.owners) {
    const admitted = given.admit();
    const owner = ownerAppliedOver(await ifReadable(client.get(given.kind, admitted.metadata)), given, admitted);
    // An entry may be in the files only as the source of a Release's chart.
    planned.push(...(await membersOf(session, owner, isSet(owner) || named.releases.length === 0)));
    owners.push(owner);
  }
  return { planned, owners };
}

async function membersOf({ client }: Session, owner: Owner, isNeeded: boolean): Promise<Planned[]> {
  const subject = describeOwner(summarizeOwner(owner));
  const planned = await plannedReleases(client, owner).catch((error: unknown) => {
    if (error instanceof Unreachable) throw error;
    if (isNeeded || !(error instanceof Forbidden)) throw new Error(`${subject}: ${messageOf(error)}`, { cause: error });
    warn(`${subject}: ${error.message}`);
    return [];
  });
  if (isNeeded && planned.length === 0) warn(`${subject} has no ${nounOf(owner)}, so there is nothing to compare.`);
  if (planned.length > 0 && owner.spec.suspend) warn(`${subject} is suspended, which holds its changes back.`);
  return planned;
}
