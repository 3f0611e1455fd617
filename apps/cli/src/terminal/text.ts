/** What a terminal would obey rather than show: control characters, line separators, and marks that reorder text. */
const ACTIVE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** One line that a terminal only shows. White space becomes a space, and anything else active is spelled out. */
export function inert(text: string): string {
  return escapeActive(text.replace(/ *[\t\n\r]\s*/g, ' '));
}

export function isInert(text: string): boolean {
  return text.search(ACTIVE) < 0;
}

/** Escapes control characters in the notation that JSON and YAML share. */
export function escapeActive(text: string): string {
  return text.replace(ACTIVE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** `1 Release`, `2 Releases`. */
export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** At most `most` characters: whole sentences if one fits, else whole words and an ellipsis. */
export function shorten(text: string, most: number): string {
  const characters = [...text];
  if (characters.length <= most) return text;
  const start = characters.slice(0, most).join('');
  const lastStop = start.lastIndexOf('. ');
  if (lastStop > most / 3) return start.slice(0, lastStop + 1);
  return `${start.replace(/\s+\S{0,20}$|.$/su, '')}…`;
}
