import { storedBytes } from '@belay/releases';

/** Cuts a text between two characters, so that it is at most this large by `sizeOf`. The cut is marked. */
export function cut(text: string, limit: number, sizeOf: (text: string) => number = storedBytes): string {
  if (sizeOf(text) <= limit) return text;
  const characters = [...text];
  const start = (length: number): string => `${characters.slice(0, length).join('')}…`;
  let [fits, tooLong] = [0, characters.length];
  while (tooLong - fits > 1) {
    const middle = Math.floor((fits + tooLong) / 2);
    if (sizeOf(start(middle)) <= limit) fits = middle;
    else tooLong = middle;
  }
  return start(fits);
}

/** Control characters and changes of writing direction could make a text look like another. */
export function printable(text: string): string {
  return text.replace(/(?!\n)[\p{Cc}\p{Bidi_Control}]/gu, ' ');
}
