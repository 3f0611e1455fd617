import type { Loss, Note } from '@belay/flux';
import { formatData, note, print, warn, type Format } from '../terminal/output';
import { escapeActive } from '../terminal/text';

export function describeLoss({ field, message }: Loss): string {
  return `${field} is not carried over. ${message}`;
}

/** The comment that goes above a Release, so that a loss is still named once the output is in a file. */
export function commentsOn(losses: readonly Loss[]): string[] {
  return losses.map((loss) => `# ${escapeActive(describeLoss(loss).replace(/\s+/g, ' '))}`);
}

/** Names the losses and the notes on stderr. `subject` is what they are about, as in `HelmRelease shop/web`. */
export function reportOn(
  subject: string,
  { losses, notes }: { losses: readonly Loss[]; notes: readonly Note[] },
): void {
  for (const loss of losses) warn(`${subject}: ${describeLoss(loss)}`);
  for (const { field, message } of notes) note({ text: 'note: ', tone: 'faint' }, `${subject}: ${field}: ${message}`);
}

/** Prints the objects, in the order to apply them in: as YAML documents, or as one list in JSON. */
export function printConversions(
  conversions: readonly { release: object; sources: readonly object[]; losses: readonly Loss[] }[],
  format: Format = 'yaml',
): void {
  if (format === 'json') {
    const items = conversions.flatMap(({ sources, release }) => [...sources, release]);
    return print(formatData('json', items.length === 1 ? items[0] : { apiVersion: 'v1', kind: 'List', items }));
  }
  const toLines = (object: object): string[] => formatData('yaml', object, { blocks: true });
  const documents = conversions.flatMap(({ sources, release, losses }) => [
    ...sources.map(toLines),
    [...commentsOn(losses), ...toLines(release)],
  ]);
  print(documents.flatMap((lines) => ['---', ...lines]));
}
