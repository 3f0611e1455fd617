import { KnownText, splitWords, unescape, type MessageSources } from './known-text';

// A template can encode a secret in endless ways, and what `lookup` returned is not known at all. So this file does not
// search for secrets. It passes on only text that is known to come from somewhere else.

const HIDDEN = '<hidden>';

/**
 * - `prose`: a sentence of Helm's, Go's or the API server's.
 * - `function`: the same, from a template function, whose quotes hold its arguments or pieces of them.
 * - `data`: a rendered value, or the message of a chart's `fail` or `required`.
 */
type Context = 'prose' | 'function' | 'data';

/** The text after a match is the chart's own message. */
const CHART_MESSAGE = /execution error (?:at|in) \([^()\s]*\): |error calling (?:fail|required): /;
const FUNCTION_ERROR = /error calling (?!include|tpl)\w+: /;
/** The rest of the line after a match is a value. */
const VALUE_TO_END = /(?<=can't iterate over |invalid map key: )/;
/** The word or quotation after a match is a value. */
const BEFORE_VALUE = /(?:(?:Invalid|Unsupported|Duplicate) value|Not found): $|(?:parse template|execution for) $/;

const LOCATION = /(["(]?(?<![\w./-])[\w./-]*\btemplates\/[\w./-]*\w(?::\d+){0,2}[")]?:?)/;

/** What the cluster or a parser says of itself: names of policies, versions, permitted values, limits and positions. */
const NOT_RENDERED = [
  /(?:admission|calling) webhook "[\w.-]+"/,
  /ValidatingAdmissionPolicy '[\w.-]+'(?: with binding '[\w.-]+')?/,
  /violates PodSecurity "[\w.:]+"/,
  /(?:exceeded|failed) quota: [\w.-]+/,
  /(?:requested|used|limited): (?:[\w./-]+=\d\w*,?)+/,
  /supported values: "[\w./-]*"(?:, "[\w./-]*")*/,
  /(?:line|column|offset|byte|document|than(?: or equal to)?|at (?:most|least)|RFC|want) \d{1,7}\b/,
  /between \d{1,5} and \d{1,5}\b|valid ports is \d+-\d+/,
  /\d{1,3} errors occurred/,
  /may not contain '[/%]'/,
  /regular expression '\^[^']*\$'/,
  /requires kubeVersion: [\w .,<>=!|~^*+-]{1,80} which is incompatible with Kubernetes v[\w.+-]*\w/,
  /user "system:serviceaccount:[\w.:-]+"(?= \(groups=)/,
  /dial tcp [\d.]+:\d+/,
];

const QUOTATION = /"(?:[^"\\]|\\.)*"|'[^']*'(?!\w)|`[^`]*`/;
/** A known phrase, a quotation, or else all up to the next space, so that a URL or a password goes as a whole. */
const TOKEN = new RegExp(
  `(${NOT_RENDERED.map(({ source }) => source).join('|')})[\\].,:;]*(?!\\S)|` +
    `[(<[]*(?:${QUOTATION.source})[)>\\].,:;]*(?!\\S)|\\S+`,
  'g',
);
const EDGES = /^([(<[{"'`]*)(.*?)([)>\]}"'`.,:;]{0,6})$/s;
/** What joins the words of a name, a path or a field. Other punctuation may itself be part of a password. */
const PLAIN = /^(?:[\p{L}\p{N}\s.,:;/_=()[\]{}<>"'`-]|\$(?=[a-zA-Z.])|\*(?=[a-z]))*$|^[$|*]$/u;
/** An index into a list. */
const INDEX = /(?<=\w)\[\d{1,3}(?:\]|$)/g;
/** How server-side apply names an item of a list, as in `ports[port=80,protocol="TCP"]`. */
const LIST_KEY = /(?<=\w)\[(?:\w+=(?:"(?:[^"\\]|\\.)*"|[\w.+-]+)[,\]])+/g;
/** Matches the tiny words of a secret that is printed character by character, or byte by byte. */
const TINY = /^(?:[b-z]|[\da-f]{2}|\d{1,3})$/i;

interface Token {
  /** The spaces before the token. */
  gap: string;
  open: string;
  core: string;
  close: string;
  words: string[];
  isSafe: boolean;
  isValue: boolean;
}

/** Replaces all that may be, or be made from, a secret value or the result of a `lookup`. */
export function redact(text: string, sources: MessageSources): string {
  const known = new KnownText(sources);
  const lower = text.toLowerCase();
  const secrets = known.secrets
    .flatMap((secret) => secret.split('\n').map((line) => line.trim()))
    .filter((line) => line !== '' && lower.includes(line.toLowerCase()));
  const hide = (part: string, context: Context): string =>
    part
      .split('\n')
      .map((line) => hideInLine(line, context, known, secrets))
      .join('\n');

  const [helms, charts] = splitAfter(text, CHART_MESSAGE);
  const [callers, functions] = splitAfter(helms, FUNCTION_ERROR);
  const [sentence = '', ...value] = callers.split(VALUE_TO_END);
  // The path of a field stays readable if only the key of an item is unknown.
  const prose = sentence.replace(LIST_KEY, (key) => (hide(key, 'prose') === key ? key : '[...]'));
  return hide(prose, 'prose') + hide(value.join(''), 'data') + hide(functions, 'function') + hide(charts, 'data');
}

function splitAfter(text: string, pattern: RegExp): [string, string] {
  const match = pattern.exec(text);
  const end = match ? match.index + match[0].length : text.length;
  return [text.slice(0, end), text.slice(end)];
}

function hideInLine(line: string, context: Context, known: KnownText, secrets: readonly string[]): string {
  // To hide a word of the chart's own sentence, because a secret equals it, would give that secret away.
  if (context === 'data' && splitWords(line).length > 2 && known.hasVerbatim(line.trim())) return line;

  const parts = line.split(LOCATION);
  const locations = parts.filter((part, index) => index % 2 === 1 && known.isTemplate(pathIn(part)));
  const rest = parts.map((part) => (locations.includes(part) ? part : withoutSecrets(part, secrets))).join('');
  const tokens = tokenize(rest, context, new Set(locations));
  const hidden = tokens.map((token, index) => !isAllowed(token, tokens[index - 1], tokens[index + 1], context, known));
  spreadOverTiny(tokens, hidden);

  let result = '';
  for (const [index, { gap, open, core, close }] of tokens.entries()) {
    if (!hidden[index]) result += gap + open + core + close;
    else if (open === '' && result.endsWith(HIDDEN)) result += keptEdge(close);
    else result += gap + (/["'`]/.exec(open)?.[0] ?? '') + HIDDEN + keptEdge(close);
  }
  return result + line.slice(line.trimEnd().length);
}

function pathIn(location: string): string {
  return location.replace(/^["(]|[:")].*/g, '');
}

/** A secret can consist of known words alone. It is replaced by a character that no token is allowed to hold. */
function withoutSecrets(text: string, secrets: readonly string[]): string {
  return [...secrets]
    .sort((a, b) => b.length - a.length)
    .reduce((result, secret) => {
      const literal = secret.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
      // A secret is matched only as a whole word. Inside a longer word it is there by chance, or that word is hidden as
      // unknown. A short secret in a name or an index is also there by chance.
      const word =
        secret.length < 4 ? `(?<![\\w[]|\\w[-./]|line )${literal}(?![-./]?\\w)` : `(?<![a-z])${literal}(?![a-z])`;
      // A list of supported values is left whole, because a gap in a well-known list would reveal the secret.
      return result.replace(new RegExp(`${word}(?<!supported values: (?:"[\\w./-]*", )*"[\\w./-]*)`, 'gi'), '\0');
    }, text);
}

function tokenize(line: string, context: Context, locations: ReadonlySet<string>): Token[] {
  let end = 0;
  return [...line.matchAll(TOKEN)].map(({ 0: text, 1: phrase, index }) => {
    const gap = line.slice(end, index);
    end = index + text.length;
    const [, open = '', core = '', close = ''] = EDGES.exec(text) ?? [];
    const words = splitWords(unescape(core).replace(INDEX, ' '));
    const isSafe = locations.has(text) || (phrase !== undefined && context !== 'data');
    const isValue = context === 'data' || BEFORE_VALUE.test(line.slice(Math.max(index - 24, 0), index));
    return { gap, open, core, close, words, isSafe, isValue };
  });
}

function isAllowed(
  { open, core, close, words, isSafe, isValue }: Token,
  previous: Token | undefined,
  next: Token | undefined,
  context: Context,
  known: KnownText,
): boolean {
  const text = unescape(core);
  if (isSafe || known.isClearValue(text) || known.isClearValue(text + close.slice(0, -1))) return true;
  if (text.includes('\0')) return false;
  const isArgument = context === 'function' && /["'`]/.test(open);
  // A parser quotes the character or the escape that it stumbled over.
  if (isArgument && text.length < 4) return false;

  const all = [previous?.words.at(-1), ...words, next?.words[0]];
  const areWordsKnown = words.every((word, index) =>
    isValue || isArgument ? known.allowsInData(word, all[index], all[index + 2]) : known.allowsInProse(word),
  );
  const isOrdinary = PLAIN.test(text) && words.filter((word) => TINY.test(word)).length < 3;
  return areWordsKnown && (isOrdinary || known.hasVerbatim(text));
}

/** Hides the tiny words next to a hidden one, and any four in a row. */
function spreadOverTiny(tokens: readonly Token[], hidden: boolean[]): void {
  const isTiny = ({ words, isSafe }: Token): boolean =>
    !isSafe && words.length === 1 && words.every((word) => word.length === 1 || TINY.test(word));
  for (let start = 0; start < tokens.length; start++) {
    const length = tokens.slice(start).findIndex((token) => !isTiny(token));
    const end = length < 0 ? tokens.length : start + length;
    const touchesHidden = hidden.slice(Math.max(start - 1, 0), end + 1).includes(true);
    if (end - start >= 4 || (end - start >= 2 && touchesHidden)) hidden.fill(true, start, end);
    start = end;
  }
}

/** The punctuation around a hidden word may be its own, so only a quote and the end of a clause are kept. */
function keptEdge(edge: string): string {
  return /["'`]?[:,]?$/.exec(edge)?.[0] ?? '';
}
