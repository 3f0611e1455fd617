import * as yaml from 'js-yaml';

// Exported by js-yaml, but missing from its type declarations.
const { types } = yaml as unknown as {
  types: Record<'null' | 'merge' | 'binary' | 'bool' | 'float' | 'int' | 'timestamp', yaml.Type>;
};

const schema = yaml.FAILSAFE_SCHEMA.extend({
  implicit: [types.null, types.merge],
  explicit: [types.binary, types.bool, types.float, types.int, types.timestamp],
});

/**
 * Reads chart metadata: scalars stay text, so that `version: 1.10` is not 1.1, and the last of two equal keys wins.
 * Aliases are shared, not expanded. This is js-yaml because `yaml` is too slow for an index.
 */
export function parseYaml(text: string): { ok: true; value: unknown } | { ok: false; problem: string } {
  try {
    return { ok: true, value: yaml.loadAll(text, null, { schema, json: true })[0] };
  } catch (error) {
    // The parser's own message quotes the text.
    const where = error instanceof yaml.YAMLException && error.mark ? ` (line ${error.mark.line + 1})` : '';
    return { ok: false, problem: `not valid YAML${where}` };
  }
}
