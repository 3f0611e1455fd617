import type { Command } from 'commander';
import { withCluster, type ClusterOptions, type Session } from '../cluster';
import { CommandLines, named } from '../command-lines';
import {
  allNamespacesFlag,
  belayNamespaceFlag,
  contextFlag,
  kubeconfigFlag,
  namespaceFlag,
  outputFlag,
  releaseArgument,
} from '../flags';
import { onInterruptOrClosedPipe } from '../interrupt';
import { examples } from '../invocation';
import { readListing } from '../status/listing';
import { statusHeaders, statusRow } from '../status/rows';
import type { ObjectSummary } from '../status/summary';
import { watchListing } from '../status/watch';
import { formatData, note, print, warn, type Format } from '../terminal/output';
import { withProgress } from '../terminal/progress';
import { screenOf, type TextSpan } from '../terminal/screen';
import { Table } from '../terminal/table';

interface Options extends ClusterOptions {
  belayNamespace: string;
  output?: Format;
  watch?: boolean;
}

export function addStatus(program: Command): void {
  program
    .command('status')
    .description('list Releases and HelmReleases, how they are doing, and the releases that were orphaned')
    .addArgument(releaseArgument('[name]', 'only the Release of this name'))
    .addOption(namespaceFlag())
    .addOption(allNamespacesFlag())
    .option('-w, --watch', 'go on to print each change, until interrupted')
    .addOption(outputFlag())
    .addOption(belayNamespaceFlag())
    .addOption(kubeconfigFlag())
    .addOption(contextFlag())
    .addHelpText(
      'after',
      examples({
        'Everything in the cluster': 'belay status -A',
        'Follow one Release': 'belay status web -n shop --watch',
        'What needs a person': `belay status -A -o json | jq '.items[] | select(.state == "stalled")'`,
      }),
    )
    .action((name: string | undefined, options: Options) =>
      withCluster(options, (session) => status(session, name, options)),
    );
}

async function status(session: Session, name: string | undefined, options: Options): Promise<void> {
  const { output, watch, belayNamespace, allNamespaces = false } = options;
  const query = { name, belayNamespace };
  const listing = await withProgress('Reading the cluster', () => readListing(session, query));
  const { items, warnings } = listing;
  for (const warning of warnings) warn(warning);

  const screen = screenOf();
  const table = new Table(screen, statusHeaders(allNamespaces));
  const toRow = (item: ObjectSummary): TextSpan[] => statusRow(item, allNamespaces, screen, Date.now());
  if (watch) {
    const signal = onInterruptOrClosedPipe();
    const format = (item: ObjectSummary): string[] =>
      output ? formatData(output, item, { stream: true }) : table.extend([toRow(item)]);
    print(output ? items.flatMap(format) : table.render(items.map(toRow)));
    await watchListing(session, query, listing, (item) => print(format(item)), signal);
  } else if (output) {
    print(formatData(output, listing));
  } else if (items.length === 0) {
    note(allNamespaces ? 'No Releases.' : `No Releases in namespace ${session.namespace}. Add -A to look in all.`);
  } else {
    print(table.render(items.map(toRow)));
    pointToWhy(session, items);
  }
}

function pointToWhy({ flags }: Session, items: readonly ObjectSummary[]): void {
  const troubled = items.find(({ state }) => ['stalled', 'retrying', 'orphaned'].includes(state));
  if (!troubled || !process.stdout.isTTY) return;
  const command = new CommandLines(flags).belay('why', ...named(troubled));
  note('');
  note({ text: 'For the cause and the way out: ', tone: 'faint' }, { text: command, tone: 'command' });
}
