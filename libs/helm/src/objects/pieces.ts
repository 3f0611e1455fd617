export const SEPARATOR = {
  /** Helm cuts before each line that starts with `---`. */
  helm: /\n(?=---)/g,
  yaml: /\n(?=---(?:\s|$))/g,
};

/** A List that is longer is read one item at a time. */
const LONG_LIST = 2 ** 19;

/** Cuts a text after each match. The pieces add up to the whole. */
export function* cutAt(text: string, separator: RegExp): Generator<{ piece: string; start: number }> {
  let start = 0;
  for (const { index } of text.matchAll(separator)) {
    yield { piece: text.slice(start, index + 1), start };
    start = index + 1;
  }
  yield { piece: text.slice(start), start };
}

/** The documents of a manifest, for reading only: a long List comes as one List for each of its items. */
export function* piecesOf(manifest: string, separator: RegExp): Generator<{ piece: string; start: number }> {
  for (const document of cutAt(manifest, separator)) {
    const list = document.piece.length > LONG_LIST ? plainList(document.piece) : undefined;
    if (!list) yield document;
    else for (const { piece } of cutAt(list.items, list.separator)) yield { ...document, piece: list.head + piece };
  }
}

/** Undefined unless the items are in block style, and none can refer to another's anchor. */
function plainList(document: string): { head: string; items: string; separator: RegExp } | undefined {
  const key = /^items:[ \t]*\n/m.exec(document);
  if (!key || /[:-] +&\S/.test(document)) return undefined;
  const rest = document.slice(key.index + key[0].length);
  const first = /^( {0,16})([^\s#])/m.exec(rest);
  if (first?.[2] !== '-') return undefined;
  const end = /\n[^\s#-]/.exec(rest)?.index ?? rest.length;
  const head = `${document.slice(0, key.index)}${rest.slice(end + 1)}\nitems:\n`;
  if (head.length > 4096) return undefined;
  return { head, items: rest.slice(first.index, end + 1), separator: new RegExp(`\\n(?=${first[1]}-\\s)`, 'g') };
}
