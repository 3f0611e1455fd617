import { expect, test } from 'vitest';
import { fillSpec, fillValues, TemplateError, type Variables } from './variables';

const VALUES = {
  'a.no': 'no',
  'a.number': '1.10',
  'a.empty': '',
  'a.odd': '${a.no}: $& "x"\n',
  'a.lost': { missing: 'it is lost' },
};
const variables: Variables = { known: '${a.KEY}', valueOf: (name) => VALUES[name] };
const patch = (text: string) => ({ postRenderers: [{ kustomize: { patches: [{ patch: text }] } }] });

// prettier-ignore
test.each<[string, object, object]>([
  ['strings, keys and lists are filled', { 'k-${a.no}': ['${a.no}-${a.number}', 1, null, true] }, { 'k-no': ['no-1.10', 1, null, true] }],
  ['a value may be empty', { a: '${a.empty}' }, { a: '' }],
  ['a value is never searched for variables', { a: '${a.odd}' }, { a: VALUES['a.odd'] }],
  ['$${ is a plain ${', { a: '$${HOME} $HOME $${X:-${a.no}}' }, { a: '${HOME} $HOME ${X:-no}' }],
  ['in YAML a value stays one string', { valuesYaml: 'a: ${a.no} # ${b}\nb: ${a.odd}\nc: 010\n' }, { valuesYaml: 'a: "no" # ${b}\nb: "${a.no}: $& \\"x\\"\\n"\nc: 010\n' }],
  ['so it does in a block', { valuesYaml: 'a:\n  b: |\n    x ${a.number}\n  c: 1' }, { valuesYaml: 'a:\n  b: "x 1.10\\n"\n  c: 1' }],
  ['and in a later document, with a key twice', { valuesYaml: 'a: 1\n---\na: 1\na: ${a.no}' }, { valuesYaml: 'a: 1\n---\na: 1\na: "no"' }],
  ['and in a patch', patch('value: ${a.number}'), patch('value: "1.10"')],
  ['a value of that name is no YAML', { values: { valuesYaml: 'a: ${a.no}' }, valuesYamlToo: 'a: ${a.no}' }, { values: { valuesYaml: 'a: no' }, valuesYamlToo: 'a: no' }],
  ['YAML without a variable is not parsed', { valuesYaml: '[' }, { valuesYaml: '[' }],
])('%s', (_, spec, filled) => expect(fillSpec(spec, variables, 'spec')).toEqual(filled));

test('values hold no YAML', () =>
  expect(fillValues({ valuesYaml: 'a: ${a.no}' }, variables, 'values')).toEqual({ valuesYaml: 'a: no' }));

const USE = 'Use ${a.KEY}, or write $${ for a plain ${.';

// prettier-ignore
test.each([
  [{ a: [{ b: '${a.nmae}' }] }, `spec.a[0].b has the unknown variable \${a.nmae}. ${USE}`],
  [{ a: 'pass${Wo.rd}' }, `spec.a has an unknown variable. ${USE}`],
  [{ a: 'pass${wo.rd!}' }, `spec.a has an unknown variable. ${USE}`],
  [{ a: '${a.no' }, `spec.a has the unknown variable \${a.no. ${USE}`],
  [{ a: '${a.lost}' }, 'spec.a has ${a.lost}, and it is lost.'],
  [{ valuesYaml: 'a: [${a.no}]' }, 'spec.valuesYaml is not valid YAML. Between braces or brackets, put a variable in quotes.'],
])('%j is refused', (spec, message) =>
  expect(() => fillSpec(spec, variables, 'spec')).toThrow(new TemplateError(message)));
