import { Releases } from '@belay/api';
import { readNatsCredentials, readTimeline, type ObjectFilter } from '@belay/events';
import { Cache, Events, messageOf } from '@belay/k8s';
import { toTimestamp } from '@belay/releases';
import { describeScope, ifReadable, mayWatch, userLog, type ClusterOptions, type Session } from '../cluster';
import type { BelayCommand } from '../command';
import { onInterruptOrClosedPipe } from '../interrupt';
import { byName, notFound } from '../read/releases';
import {
  messageCell,
  readKubernetesEvents,
  readStream,
  reasonCell,
  selectEvents,
  toEntry,
  type TimelineEntry,
} from '../read/timeline';
import { formatData, note, print, warn, withProgress, type Format } from '../terminal/output';
import { screenOf, type TextSpan } from '../terminal/screen';
import { Table } from '../terminal/table';

interface Options extends ClusterOptions {
  natsUrl?: string;
  output?: Format;
  follow?: boolean;
}

export function addEvents(program: BelayCommand): void {
  program
    .command('events')
    .description('print what Belay has done, oldest first')
    .releaseArgument('[name]', 'only the events of objects of this name')
    .scopeFlags()
    .option('-f, --follow', 'go on to print new events, until interrupted')
    .outputFlag()
    .natsUrlFlag()
    .examples({
      'Of one Release, from Kubernetes Events': 'belay events web -n shop',
      'Of the whole cluster as they happen, from the stream': 'belay events -A -f --nats-url nats://127.0.0.1:4222',
    })
    .clusterAction(events);
}

async function events(session: Session, name: string | undefined, options: Options): Promise<void> {
  const { client, scope } = session;
  const { output, follow } = options;
  const filter = { namespace: scope, name };
  const streamed = await readStreamOrWarn(options.natsUrl, filter);
  const entries = streamed ?? (await withProgress('Reading the cluster', () => readKubernetesEvents(client, filter)));
  if (entries.length === 0 && name !== undefined && !follow) {
    const [release] = (await ifReadable(client.list(Releases, { namespace: scope, ...byName(name) }))) ?? [];
    if (!release) throw await notFound(session, { namespace: scope, name });
  }

  const table = new Table(screenOf(), ['TIME', ...(scope ? [] : ['NAMESPACE']), 'OBJECT', 'REASON', 'MESSAGE']);
  const toRow = (entry: TimelineEntry): TextSpan[] => [
    { text: toTimestamp(Date.parse(entry.time)), tone: 'faint' },
    ...(scope ? [] : [entry.object.namespace ?? '-']),
    `${entry.object.kind.toLowerCase()}/${entry.object.name}`,
    reasonCell(entry),
    messageCell(entry),
  ];
  if (follow) {
    const signal = onInterruptOrClosedPipe();
    const format = (entry: TimelineEntry): string[] =>
      output ? formatData(output, entry, { stream: true }) : table.extend([toRow(entry)]);
    print(output ? entries.flatMap(format) : table.render(entries.map(toRow)));
    // Either source starts again from its oldest event.
    const printed = new Set(entries.map(({ id }) => id));
    const show = (entry: TimelineEntry): void => (printed.has(entry.id) ? undefined : print(format(entry)));
    if (streamed && options.natsUrl) await followStream(options.natsUrl, filter, show, signal);
    else await followEvents(session, filter, show, signal);
  } else if (output) {
    print(formatData(output, { items: entries }));
  } else if (entries.length === 0) {
    note(
      streamed
        ? 'No events.'
        : 'No events. Kubernetes keeps them for an hour; the stream, read with --nats-url, for longer.',
    );
  } else {
    print(table.render(entries.map(toRow)));
  }
}

async function readStreamOrWarn(url: string | undefined, filter: ObjectFilter): Promise<TimelineEntry[] | undefined> {
  if (!url) return undefined;
  try {
    return await withProgress('Reading the stream', () => readStream(url, filter));
  } catch (error) {
    warn(`${messageOf(error)}. Showing Kubernetes Events instead.`);
    return undefined;
  }
}

type Show = (entry: TimelineEntry) => void;

async function followStream(url: string, filter: ObjectFilter, show: Show, signal: AbortSignal): Promise<void> {
  const credentials = readNatsCredentials(process.env);
  for await (const event of readTimeline({ url, credentials, filter, follow: true, signal, log: userLog }))
    show({ ...event, count: 1 });
}

async function followEvents(session: Session, filter: ObjectFilter, show: Show, signal: AbortSignal): Promise<void> {
  if (!(await mayWatch(session, Events, session.scope)))
    throw new Error(`You may not watch Events in ${describeScope(session)}. Leave out --follow.`);
  const cache = new Cache(session.client, Events, { ...selectEvents(filter), log: userLog });
  cache.onChange(({ type, object }) => {
    const entry = type !== 'deleted' && toEntry(object, filter);
    if (entry) show(entry);
  });
  await cache.run(signal);
}
