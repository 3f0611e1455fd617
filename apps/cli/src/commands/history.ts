import { describeObject } from '@belay/helm';
import { describeRelease, listSome, storageOf } from '@belay/releases';
import type { ClusterOptions, Session } from '../cluster';
import type { BelayCommand } from '../command';
import { fingerprint, toEntries, type Changes, type HistoryEntry } from '../history/entries';
import { readRevisions } from '../history/read';
import { getRelease } from '../read/releases';
import { nameOf } from '../steering/request';
import { formatData, note, print, withProgress, type Format } from '../terminal/output';
import { screenOf, type TextSpan } from '../terminal/screen';
import { Table } from '../terminal/table';
import { age } from '../terminal/time';

type Options = ClusterOptions & { belayNamespace: string; output?: Format };

const HEADERS = ['REVISION', 'STATUS', 'AGE', 'BY', 'CHART', 'CHANGES'];

export function addHistory(program: BelayCommand): void {
  program
    .command('history')
    .description("list a Release's revisions, who made each, and what it changed")
    .releaseArgument('<name>', 'the Release')
    .namespaceFlag()
    .outputFlag()
    .belayNamespaceFlag()
    .examples({
      'What changed lately': 'belay history web -n shop',
      'Every key and object of the newest revision': "belay history web -n shop -o json | jq '.revisions[-1].changes'",
    })
    .clusterAction(history);
}

async function history(session: Session, name: string, { belayNamespace, output }: Options): Promise<void> {
  const release = await withProgress('Reading the cluster', () => getRelease(session, name));
  const read = await withProgress('Reading the revisions', () =>
    readRevisions(session, release, belayNamespace, fingerprint),
  );
  if (!read.ok) throw new Error(`Cannot read the history of ${nameOf(release)}. ${read.because}`);
  const revisions = toEntries(read.revisions);
  const storage = storageOf(release);
  if (output) print(formatData(output, { release: storage, revisions }));
  else if (revisions.length === 0) note(`${describeRelease(storage)} has no revision.`);
  else print(new Table(screenOf(), HEADERS).render(revisions.map(toRow)));
}

/** Only the last cell has spaces, and no other is empty. */
function toRow(entry: HistoryEntry): TextSpan[] {
  const { revision, status, createdAt, madeBy, request, chart } = entry;
  const tone =
    status === 'deployed' ? 'good' : status === 'superseded' ? 'faint' : status === 'failed' ? 'bad' : 'busy';
  return [
    String(revision),
    { text: status, tone },
    age(createdAt, Date.now()),
    request ? 'Belay,on-request' : madeBy,
    chart ? `${chart.name}-${chart.version}` : '-',
    describeEntry(entry),
  ];
}

function describeEntry({ revision, request, rollback, chart, changes }: HistoryEntry): string {
  if (!chart) return 'It cannot be decoded.';
  const kind = [
    rollback && `Rollback${rollback.to ? ` to ${rollback.to}` : ''}.`,
    request === 'redeploy' && 'Redeploy.',
    revision === 1 && 'Install.',
  ];
  const differences = changes && [
    changes.chart &&
      `Chart: ${changes.chart.name === chart.name ? '' : `${changes.chart.name} `}${changes.chart.version} -> ${chart.version}.`,
    describeChanges('Values', changes.values, (key) => key),
    describeChanges('Objects', changes.objects, describeObject),
  ];
  const isSame = differences?.every((each) => !each);
  return [...kind, ...(differences ?? []), isSame && 'The same chart version, values and objects.']
    .filter(Boolean)
    .join(' ');
}

function describeChanges<T>(label: string, { added, changed, removed }: Changes<T>, name: (item: T) => string): string {
  const marked = (mark: string, items: T[]): string[] => items.map((item) => mark + name(item));
  const all = [...marked('-', removed), ...marked('+', added), ...marked('~', changed)];
  return all.length > 0 ? `${label}: ${listSome(all)}.` : '';
}
