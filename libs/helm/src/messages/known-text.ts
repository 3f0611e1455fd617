import { isErrorWord } from './vocabulary';

/** What went into a run of helm, by who may read it. */
export interface MessageSources {
  /** The chart's templates, default values and schemas, by path. */
  files: ReadonlyMap<string, string>;
  /** Text that is no secret: values written in the Release, all keys, and the names of the release and its objects. */
  clear: readonly string[];
  /** The values that came from Secrets. What `lookup` returned is not known, and is hidden by being in no source. */
  secrets: readonly string[];
}

const WORD = /[\p{L}\p{N}]+/gu;
/** Where a template's own text can end and data begin: actions, quotes, YAML's colon and printf's verbs. */
const SEAM = /[{}"'`:=\n]|%[-+# \d.]*[a-zA-Z]/;
/** Only this much of a chart is indexed. The rest of a larger one counts as unknown text. */
const MAX_CHARACTERS = 16 * 2 ** 20;

/** Answers whether a piece of an error message is known to be no secret. Case makes no difference. */
export class KnownText {
  readonly #text: string;
  readonly #clear: Set<string>;
  readonly #fileNames: Set<string>;
  readonly #clearWords = new Set<string>();
  readonly #chartWords = new Set<string>();
  /** Each two words that follow each other in the chart, and each word that stands alone between two seams. */
  readonly #phrases = new Set<string>();
  /** Each word of the secrets, and each two words that follow each other in one. */
  readonly #secretPhrases = new Set<string>();
  readonly secrets: readonly string[];

  constructor({ files, clear, secrets }: MessageSources) {
    const chart = unescape([...files.values()].join('\n').slice(0, MAX_CHARACTERS));
    this.#text = [chart, ...clear].join('\n');
    this.#clear = new Set(clear);
    this.#fileNames = new Set([...files.keys()].map(fromTemplates));
    this.secrets = secrets.filter((secret) => secret.trim() !== '' && !this.#clear.has(secret));

    for (const word of clear.flatMap(wordsOf)) this.#clearWords.add(word);
    for (const stretch of new Set(chart.split(SEAM))) {
      const words = wordsOf(stretch);
      for (const word of words) this.#chartWords.add(word);
      for (const phrase of words.length === 1 ? words : pairsOf(words)) this.#phrases.add(phrase);
    }
    for (const words of this.secrets.map(wordsOf)) {
      for (const phrase of [...words, ...pairsOf(words)]) this.#secretPhrases.add(phrase);
    }
  }

  isTemplate(path: string): boolean {
    return this.#fileNames.has(fromTemplates(path));
  }

  isClearValue(text: string): boolean {
    return this.#clear.has(text);
  }

  /** Whether the chart or a value in clear has exactly this text, and no secret has. */
  hasVerbatim(text: string): boolean {
    return this.#text.includes(text) && !this.secrets.some((secret) => secret.includes(text));
  }

  /** Whether a word may be shown in a sentence written by Helm or the API server. */
  allowsInProse(word: string): boolean {
    const lower = word.toLowerCase();
    return isErrorWord(word) || this.#clearWords.has(lower) || this.#chartWords.has(lower);
  }

  /**
   * Whether a word may be shown where data is expected. The chart must have it with the same neighbour, not just
   * anywhere.
   */
  allowsInData(word: string, before = '', after = ''): boolean {
    if (this.#clearWords.has(word.toLowerCase())) return true;
    return [word, `${before} ${word}`, `${word} ${after}`]
      .map((phrase) => phrase.toLowerCase())
      .some((phrase) => this.#phrases.has(phrase) && !this.#secretPhrases.has(phrase));
  }
}

/** The words of `text`, with their case. */
export function splitWords(text: string): string[] {
  return text.match(WORD) ?? [];
}

/** Undoes the escapes of Go and JSON that join words or double a character. Any other stays an unknown word. */
export function unescape(text: string): string {
  return text.replace(/\\([nrt"\\])/g, (_escape, character: string) => (/[nrt]/.test(character) ? '\n' : character));
}

function wordsOf(text: string): string[] {
  return splitWords(text.toLowerCase());
}

function pairsOf(words: string[]): string[] {
  return words.slice(1).map((word, index) => `${words[index]} ${word}`);
}

/** Strips the names or aliases of the chart and its parents, which Helm puts before a template's path. */
function fromTemplates(path: string): string {
  return path.replace(/^.*?(?=\btemplates\/)/, '');
}
