import { Releases } from '@belay/api';
import type { ClusterOptions, Session } from '../cluster';
import type { BelayCommand } from '../command';
import { named } from '../command-lines';
import { onInterruptOrClosedPipe } from '../interrupt';
import { rolloutStatus } from '../rollouts/status';
import { parseTarget } from '../rollouts/target';
import { readListing } from '../status/listing';
import { isTroubled, messageCell, pointToWhy, stateCells } from '../status/row';
import type { ObjectSummary } from '../status/summary';
import { watchListing } from '../status/watch';
import { formatData, note, print, warn, withProgress, type Format } from '../terminal/output';
import { screenOf, type Screen, type TextSpan } from '../terminal/screen';
import { Table } from '../terminal/table';
import { age } from '../terminal/time';

const HEADERS = ['NAME', 'STATUS', 'REVISION', 'CHART', 'HEALTHY', 'AGE', 'MESSAGE'];

interface Options extends ClusterOptions {
  belayNamespace: string;
  output?: Format;
  selector?: string;
  watch?: boolean;
}

export function addStatus(program: BelayCommand): void {
  program
    .command('status')
    .description('list Releases and HelmReleases, how they are doing, and the releases that were orphaned')
    .targetArgument('[name]', 'only the Release of this name')
    .selectionFlags()
    .option('-w, --watch', 'go on to print each change, until interrupted')
    .outputFlag()
    .belayNamespaceFlag()
    .examples({
      'Everything in the cluster': 'belay status -A',
      "One team's": 'belay status -A -l team=shop',
      'Follow one Release': 'belay status web -n shop --watch',
      'The clusters of a ReleaseSet, by stage': 'belay status releaseset/web -n shop',
      'What needs a person': `belay status -A -o json | jq '.items[] | select(.state == "stalled")'`,
    })
    .clusterAction(status);
}

async function status(session: Session, name: string | undefined, options: Options): Promise<void> {
  const target = parseTarget(name);
  if (target) return rolloutStatus(session, target, options);
  const { output, watch, selector, belayNamespace, allNamespaces = false } = options;
  const query = { name, selector, belayNamespace };
  const listing = await withProgress('Reading the cluster', () => readListing(session, query));
  const { items, warnings } = listing;
  for (const warning of warnings) warn(warning);

  const screen = screenOf();
  const table = new Table(screen, allNamespaces ? ['NAMESPACE', ...HEADERS] : HEADERS);
  const toRow = (item: ObjectSummary): TextSpan[] => statusRow(item, session.scope, screen, Date.now());
  if (watch) {
    const signal = onInterruptOrClosedPipe();
    const format = (item: ObjectSummary): string[] =>
      output ? formatData(output, item, { stream: true }) : table.extend([toRow(item)]);
    print(output ? items.flatMap(format) : table.render(items.map(toRow)));
    await watchListing(session, query, listing, (item) => print(format(item)), signal);
  } else if (output) {
    print(formatData(output, listing));
  } else if (items.length === 0) {
    const none = selector ? `No Releases match ${selector}` : 'No Releases';
    note(allNamespaces ? `${none}.` : `${none} in namespace ${session.namespace}. Add -A to look in all.`);
  } else {
    print(table.render(items.map(toRow)));
    const troubled = items.find(isTroubled);
    if (troubled) pointToWhy(session.run, named(troubled));
  }
}

/** Only the message has spaces, and no other cell is empty, so that `awk` and `cut` can read it. */
function statusRow(summary: ObjectSummary, scope: string | undefined, screen: Screen, now: number): TextSpan[] {
  const { namespace, name, since } = summary;
  const key = scope && scope !== namespace ? `${namespace}/${name}` : name;
  return [
    ...(scope ? [] : [namespace]),
    summary.kind === Releases.kind ? key : `${summary.kind.toLowerCase()}/${key}`,
    ...stateCells(summary),
    since ? age(since, now) : '-',
    messageCell(summary, screen),
  ];
}
