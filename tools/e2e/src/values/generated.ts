import fc from 'fast-check';

const SCALARS = String.raw`
  y n Yes NO on Off true FALSE yEs ~ null Null 0 007 089 0644 0o17 0x1F -0x1f 0b101 1_000 _1 +12 123456789
  9007199254740993 18446744073709551615 18446744073709551616 0x10000000000000000 1.10 .5 5. -.5 .1_0 1e3 1E+6 1e999
  1:30 190:20:30.15 2024-01-31 2024-01-31T10:00:00Z 1.2.3 = a,b http://a/b#c Zürich 😀 "007" "yes" 'it''s'
  "a\tb\u00e9\x85\U0001F600" "" !!str·0644 !!int·"12" !!float·3 !!bool·"on" !!null·"" !!timestamp·2024-01-31
  !!binary·aMOpbGxv !!binary·/+KCYQ== !custom·12 !·12 [] {} [a:·1,·b] [1,·on,·"x"] {a:·~,·on:·010} *text *map`;
const KEYS = String.raw`a b c d __proto__ constructor toString "a.b" "<<" yes off 010 0x20 1.50 1e6 2024-01-31 "" ü`;

const words = (text: string): string[] =>
  text
    .trim()
    .split(/\s+/)
    .map((word) => word.replaceAll('·', ' '));

const indent = (lines: string[]): string[] => lines.map((line) => `  ${line}`);

/** Each is the lines of a value: the rest of its key's line, then those below. */
const leaf: fc.Arbitrary<string[]> = fc.oneof(
  { weight: 6, arbitrary: fc.constantFrom('', ...words(SCALARS)).map((text) => [text]) },
  { weight: 2, arbitrary: fc.stringMatching(/^[-+]?[\d.][\d._exob]{0,5}$/).map((text) => [text]) },
  fc.constantFrom('|', '|-', '|+', '>', '>-').map((style) => [style, '  one', '   two # text', '', '  three', '']),
  fc.constant<string[]>(['"one', '  two" # a comment']),
);

const entry = (key: string, [first = '', ...rest]: string[]): string[] => [`${key} ${first}`, ...rest];

const { mapping } = fc.letrec<{ value: string[]; mapping: string[] }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    leaf,
    tie('mapping').map((lines) => ['', ...indent(lines)]),
    fc
      .array(tie('value'), { minLength: 1, maxLength: 3 })
      .map((items) => ['', ...indent(items.flatMap((item) => entry('-', item)))]),
  ),
  mapping: fc
    .array(
      fc.oneof(
        {
          weight: 8,
          arbitrary: fc
            .tuple(fc.constantFrom(...words(KEYS)), tie('value'))
            .map(([key, value]) => entry(`${key}:`, value)),
        },
        fc.constantFrom(['<<: *map'], ['<<: [{b: first}, *map]']),
      ),
      { minLength: 1, maxLength: 5 },
    )
    .map((entries) => entries.flat()),
}));

/**
 * The text of a values file with `sections` top-level keys, written in all the ways that YAML 1.1 allows. Every
 * file has the same keys, so that several of them overlap.
 */
export function valuesFile(sections: number): fc.Arbitrary<string> {
  const maps = fc.array(mapping, { minLength: sections, maxLength: sections });
  return fc.tuple(maps, fc.constantFrom('\n', '\r\n'), fc.constantFrom('', '\ufeff')).map(([list, lineEnd, mark]) => {
    const lines = list.flatMap((map, index) => [`section${index}:`, ...indent(map)]);
    return mark + ['anchors: [&text 0644, &map {a: {c: no}, b: merged}]', ...lines, ''].join(lineEnd);
  });
}
