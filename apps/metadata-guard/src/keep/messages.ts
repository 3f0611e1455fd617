import { SKIP_GUARD_ANNOTATION } from '@belay/api';
import type { Kept } from '@belay/k8s';
import type { Decision } from './decide';

/** Once a response has many warnings, the API server cuts each at 256 characters. */
const LIST_IN_A_WARNING = 190;
const LIST_IN_AN_EVENT = 800;

const NOUNS: Record<Kept['field'], string> = {
  finalizer: 'finalizer ',
  ownerReference: 'owner ',
  suspend: '',
  label: 'label ',
  annotation: 'annotation ',
};

const HOW_TO_REMOVE =
  'To remove something on purpose, use kubectl edit or patch, ' +
  `or add the annotation ${SKIP_GUARD_ANNOTATION}: "true" to the object that you send.`;

const ON_SKIP: Partial<Record<Decision['skip'], string>> = {
  echoed: `${SKIP_GUARD_ANNOTATION} was on the stored object already, so it had no effect. Belay has removed it: send it again to bypass the guard.`,
  needless: `${SKIP_GUARD_ANNOTATION} was not stored. It counts only on the full replace that carries it.`,
};

export function warningsOf({ kept, skip }: Decision): string[] {
  const onKept = [
    `Belay kept what this replace would have dropped: ${listOf(kept, LIST_IN_A_WARNING)}.`,
    HOW_TO_REMOVE,
  ];
  return [kept.length > 0 ? onKept : [], ON_SKIP[skip] ?? []].flat();
}

export function restoredMessage(kept: Kept[], user: string): string {
  return `A full replace by ${printable(user)} would have dropped ${listOf(kept, LIST_IN_AN_EVENT)}. Belay kept that.`;
}

/** Lists names and never values, with the most important kinds first. */
function listOf(kept: Kept[], room: number): string {
  const items = Object.entries(NOUNS).flatMap(([field, noun]) =>
    kept.filter((one) => one.field === field).map(({ name }) => noun + printable(name)),
  );
  let length = 0;
  const shown = items.filter((item, at) => (length += item.length + 2) <= room || at === 0);
  const rest = items.length - shown.length;
  return shown.join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

/** The names of owners and users can be any text, and the API server drops a warning with a control character. */
function printable(text: string): string {
  return text.replace(/\p{C}/gu, '?');
}
