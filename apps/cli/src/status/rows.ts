import { Releases } from '@belay/api';
import type { Screen, Span } from '../terminal/screen';
import { shorten } from '../terminal/text';
import { age } from '../terminal/time';
import { TONE_OF, type Summary } from './summary';

const LONGEST_MESSAGE = 160;

export function statusHeaders(allNamespaces: boolean): string[] {
  return [...(allNamespaces ? ['NAMESPACE'] : []), 'NAME', 'STATUS', 'REVISION', 'CHART', 'AGE', 'MESSAGE'];
}

/** Only the message has spaces, and no other cell is empty, so that `awk` and `cut` can read it. */
export function statusRow(summary: Summary, allNamespaces: boolean, screen: Screen, now: number): Span[] {
  const { namespace, name, state, reason, suspended, revision, chartName, chartVersion, since } = summary;
  const status = suspended && reason !== 'Suspended' ? `${reason},Suspended` : reason;
  return [
    ...(allNamespaces ? [namespace] : []),
    summary.kind === Releases.kind ? name : `${summary.kind.toLowerCase()}/${name}`,
    { text: status, tone: TONE_OF[state] },
    String(revision ?? '-'),
    [chartName, chartVersion].filter(Boolean).join('-') || '-',
    since ? age(since, now) : '-',
    // One line, where it has to go below its row. `why` has the rest.
    shorten(newsOf(summary), Math.min(LONGEST_MESSAGE, screen.columns - 2)),
  ];
}

/** The first sentence about a ready release says what the other columns do. */
function newsOf({ state, message }: Summary): string {
  return state === 'ready' ? message.replace(/^.*?(\.\s|$)/s, '') : message;
}
