/** Quotes a word of a command that a person will paste. Charts and other users can choose such words. */
export function shellWord(text: string): string {
  return /^[\w.,:=/@+-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
