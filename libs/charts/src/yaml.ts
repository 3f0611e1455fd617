import * as yaml from 'js-yaml';
import { limits } from './limits';

// js-yaml exports these, but its type declarations lack them.
const { types } = yaml as unknown as { types: Record<'null' | 'merge', yaml.Type> };

const schema = yaml.FAILSAFE_SCHEMA.extend({
  implicit: [types.null, types.merge],
  // Any tag is accepted and ignored.
  explicit: (['scalar', 'sequence', 'mapping'] as const).map((kind) => new yaml.Type('', { kind, multi: true })),
});

type ParsedYaml = { ok: true; value: unknown; hasAnchors: boolean } | { ok: false; problem: string };

/**
 * Reads chart metadata: scalars stay text, so that `version: 1.10` is not 1.1, and the last of two equal keys wins.
 * Aliases are shared, not expanded. This is js-yaml because `yaml` is too slow for an index.
 */
export function parseYaml(text: string, linesBefore = 0): ParsedYaml {
  let hasAnchors = false;
  let nodes = 0;
  let repeated = 0;
  const isTooComplex = (): boolean => nodes > limits.yamlNodes || repeated > limits.yamlAliases;
  const listener = (event: string, state: yaml.State & { anchor?: string }): void => {
    if (state.anchor) hasAnchors = true;
    if (event !== 'close') return;
    nodes++;
    // Only an alias has a result and no kind.
    if (!state.kind) repeated += costOf(state.result);
    if (isTooComplex()) throw new RangeError('too complex');
  };
  // The limit on aliases covers merge keys too.
  const options = { schema, json: true, listener, maxTotalMergeKeys: -1 };
  try {
    const [value] = yaml.loadAll(text, null, options);
    return { ok: true, value, hasAnchors };
  } catch (error) {
    if (isTooComplex()) return { ok: false, problem: 'YAML with too many values or aliases' };
    // The parser's own message is not passed on, because it quotes the text.
    const mark = error instanceof yaml.YAMLException ? error.mark : undefined;
    return { ok: false, problem: `not valid YAML${mark ? ` (line ${linesBefore + mark.line + 1})` : ''}` };
  }
}

/** The work that an alias can cause: the parser copies what is merged, and makes one text of a list that is a key. */
function costOf(value: unknown): number {
  const own = (item: unknown): number => {
    if (typeof item === 'string') return item.length + 1;
    return Array.isArray(item) ? 16 : 16 * (1 + Object.keys(item ?? {}).length);
  };
  return Array.isArray(value) ? value.reduce((sum: number, item) => sum + own(item), 0) : own(value);
}
