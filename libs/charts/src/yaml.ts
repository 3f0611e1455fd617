import * as yaml from 'js-yaml';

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
  const listener = (_event: string, state: yaml.State & { anchor?: string }): void => {
    if (state.anchor) hasAnchors = true;
  };
  try {
    const [value] = yaml.loadAll(text, null, { schema, json: true, listener });
    return { ok: true, value, hasAnchors };
  } catch (error) {
    // The parser's own message is not passed on, because it quotes the text.
    const mark = error instanceof yaml.YAMLException ? error.mark : undefined;
    return { ok: false, problem: `not valid YAML${mark ? ` (line ${linesBefore + mark.line + 1})` : ''}` };
  }
}
