import { Releases } from '@belay/api';
import type { Screen, TextSpan } from '../terminal/screen';
import { shorten } from '../terminal/text';
import { age } from '../terminal/time';
import { TONE_OF, type ObjectSummary } from './summary';

const LONGEST_MESSAGE = 160;

export function statusHeaders(allNamespaces: boolean): string[] {
  return [...(allNamespaces ? ['NAMESPACE'] : []), 'NAME', 'STATUS', 'REVISION', 'CHART', 'AGE', 'MESSAGE'];
}

/** Only the message has spaces, and no other cell is empty, so that `awk` and `cut` can read it. */
export function statusRow(summary: ObjectSummary, allNamespaces: boolean, screen: Screen, now: number): TextSpan[] {
  const { namespace, name, state, reason, suspended, revision, chartName, chartVersion, since } = summary;
  const status = suspended && state !== 'paused' ? `${reason},Suspended` : reason;
  return [
    ...(allNamespaces ? [namespace] : []),
    summary.kind === Releases.kind ? name : `${summary.kind.toLowerCase()}/${name}`,
    { text: status, tone: TONE_OF[state] },
    String(revision ?? '-'),
    [chartName, chartVersion].filter(Boolean).join('-') || '-',
    since ? age(since, now) : '-',
    // The message is cut to one line, even where it goes below its row. `belay why` shows all of it.
    shorten(state === 'ready' ? (summary.note ?? '') : summary.message, Math.min(LONGEST_MESSAGE, screen.columns - 2)),
  ];
}
