// Copies of a chart and its values that must render as the real ones do, but for what is secret or random. Whatever a
// template does to a secret, its output then differs, so no encoding has to be recognised.
import { isUtf8 } from 'node:buffer';
import { packChart } from '@belay/charts';
import { flatten, type RenderRequest } from '@belay/helm';
import { composeValues, isValues, sourceOf, type Values, type ValuesSource } from '@belay/values';

type Renderable = Pick<RenderRequest, 'chart' | 'values'>;

export interface Variants {
  /** With other values from Secrets, and a `lookup` that finds nothing. Absent if neither goes into the render. */
  blind?: () => Promise<Renderable>;
  /** The same inputs at another time. Absent if the chart calls nothing that is random. */
  again?: () => Promise<Renderable>;
  /** The text of the chart's files, without those of `crds/`. */
  texts: string[];
}

const LOOKUP = /(?<![\w.$-])lookup(?=\s+["`$.(\\])/g;
/** `and` returns its first empty argument, here the empty map that `lookup` gives for an object that does not exist. */
const FINDS_NOTHING = 'and dict';
const ACTION = /\{\{[^]*?\}\}/g;
const NOW = /(?<=[\s({])now(?=[\s|)}])/g;
/** Two renders in one second would agree on the time. The offset changes each part of a date. */
const LATER = '(now | dateModify `9601h1m1s`)';
const RANDOM =
  /(?<![\w.$])(?:rand[A-Z]\w*|uuidv4|gen(?:PrivateKey|CA|SelfSignedCert|SignedCert)\w*|htpasswd|bcrypt|encryptAES|shuffle|now|ago)(?=[\s|)}])/;
const IN_CRDS = /^(?:charts\/[^/]+\/)*crds\//;

export function callsLookup(text: string): boolean {
  return text.includes('{{') && text.search(LOOKUP) >= 0;
}

function isRandom(text: string): boolean {
  return RANDOM.test(text) && (text.match(ACTION) ?? []).some((action) => RANDOM.test(action));
}

export async function variantsOf({ chart, values }: Renderable, { hasCluster = true } = {}): Promise<Variants> {
  // The changed values need not fit the schema.
  const all = await flatten(chart, (path) => !path.endsWith('values.schema.json'));
  // Latin-1 gives every byte back as it was.
  const files = all
    .filter(({ path }) => !IN_CRDS.test(path))
    .map(({ path, content }) => ({ path, text: content.toString('latin1') }));
  const texts = files.filter(({ path }) => !path.endsWith('.md')).map(({ text }) => text);
  const crds = texts.some((text) => text.includes('"crds/')) ? all.filter(({ path }) => IN_CRDS.test(path)) : [];
  // A chart can run a value through `tpl`.
  const templates = [...texts, ...values.map(({ content }) => content.toString())];

  const variant = async (edit: (text: string) => string, sources: readonly ValuesSource[]): Promise<Renderable> => {
    const own = files.map(({ path, text }) => ({ path, content: Buffer.from(edit(text), 'latin1') }));
    const edited = sources.map((source) => {
      const text = source.content.toString();
      return edit(text) === text ? source : { ...source, content: edit(text) };
    });
    return { chart: await packChart([...own, ...crds], { level: 0 }), values: edited };
  };
  const later = (text: string): string =>
    !text.includes('now') ? text : text.replace(ACTION, (action) => action.replace(NOW, LATER));
  const blinded = (text: string): string => later(callsLookup(text) ? text.replace(LOOKUP, FINDS_NOTHING) : text);
  const hasSecrets = values.some(({ isSecret }) => isSecret) || (hasCluster && templates.some(callsLookup));
  return {
    texts,
    blind: hasSecrets ? () => variant(blinded, values.map(withOtherSecrets)) : undefined,
    again: templates.some(isRandom) ? () => variant(later, values) : undefined,
  };
}

function withOtherSecrets(source: ValuesSource): ValuesSource {
  if (!source.isSecret) return source;
  if (typeof source.format === 'object') return { ...source, content: otherText(source.content.toString()) };
  return sourceOf(otherValue(composeValues([source])) as Values, true);
}

/** As everywhere in Belay, keys and booleans do not count as secrets. */
function otherValue(value: unknown): unknown {
  if (typeof value === 'string' || Buffer.isBuffer(value)) return otherText(value.toString());
  if (typeof value === 'number') return Number(String(value).replace(/^[^e]*/, rotate));
  if (Array.isArray(value)) return value.map(otherValue);
  if (!isValues(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, otherValue(child)]));
}

/** Each letter and digit changes, and the form stays, so that a template can still parse or decode it. */
function otherText(text: string): string {
  const decoded = Buffer.from(text, 'base64');
  const isEncoded = text.length >= 8 && decoded.toString('base64') === text && isUtf8(decoded);
  if (isEncoded && !/[^\P{Cc}\s]/u.test(decoded.toString()))
    return Buffer.from(otherText(decoded.toString())).toString('base64');
  // An action stays, since the chart may run it, unless it holds a string.
  const other = text.replace(/\{\{[^"`]*?\}\}|[^{]+/g, (part) => (part.startsWith('{{') ? part : rotate(part)));
  return other === text ? 'x'.repeat(text.length) : other;
}

function rotate(text: string): string {
  return text.replace(/[a-zA-Z\d]|[^\0-\x7f]/gu, (character) => {
    const wrapped = { z: 'a', Z: 'A', '9': '1' }[character];
    return wrapped ?? (character > '\x7f' ? 'x' : String.fromCharCode(character.charCodeAt(0) + 1));
  });
}
