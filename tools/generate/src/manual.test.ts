import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DEFINITIONS, openApiSchema } from '@belay/api';
import { parsers } from 'prettier/plugins/markdown';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { commandReference } from './command-reference';
import { generatedFiles } from './files';

const PAGES = [...readdirSync('.'), ...readdirSync('docs', { recursive: true }).map((name) => `docs/${name}`)].filter(
  (path) => path.endsWith('.md'),
);
const MAX_WORDS = 25_000;

const within = (node) => [node, ...(node.children ?? []).flatMap(within)];

/** As GitHub makes them: a heading that repeats gets a number. */
function anchorsOf(headings) {
  const slugs = headings.map((heading) =>
    within(heading)
      .map(({ value = '' }) => value)
      .join('')
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

async function read(page) {
  const nodes = within(await parsers.markdown.parse(readFileSync(page, 'utf8'), {}));
  const links = nodes
    .filter(({ type, url }) => ['link', 'image', 'definition'].includes(type) && !/^[a-z]+:/.test(url))
    .map(({ url }) => {
      const [path, anchor] = url.split('#');
      return { url, anchor, target: path ? join(dirname(page), path) : page };
    });
  const code = nodes.filter(({ type }) => type === 'code' || type === 'inlineCode');
  return [page, { links, code, anchors: anchorsOf(nodes.filter(({ type }) => type === 'heading')) }];
}

const manual = new Map(await Promise.all(PAGES.map(read)));

test('every relative link leads to a file, and every anchor to a heading', () => {
  const resolves = ({ target, anchor }) => (anchor ? manual.get(target)?.anchors.includes(anchor) : existsSync(target));
  const broken = [...manual].flatMap(([page, { links }]) =>
    links.filter((link) => !resolves(link)).map(({ url }) => `${page}: ${url}`),
  );
  expect(broken).toEqual([]);
});

test('the README or the page for contributors links to every page', () => {
  const linked = ['README.md', 'CONTRIBUTING.md'].flatMap((page) => manual.get(page).links.map(({ target }) => target));
  expect(PAGES.filter((page) => page !== 'README.md' && !linked.includes(page))).toEqual([]);
});

const generated = generatedFiles();
const written = [...manual].filter(([page]) => !generated.has(page) && page !== 'CHANGELOG.md');

test(`users' pages have at most ${MAX_WORDS} words`, () => {
  const forUsers = written.map(([page]) => page).filter((page) => !/^docs\/development|^CONTRIBUTING/.test(page));
  const words = forUsers.flatMap((page) => readFileSync(page, 'utf8').match(/\S+/g));
  expect(words.length).toBeLessThanOrEqual(MAX_WORDS);
});

test('every `belay` command in an example exists, with its flags', () => {
  const helps = new Map(
    commandReference()
      .split('\n## ')
      .map((section) => [/`(\w+)`/.exec(section)?.[1], section]),
  );
  const wrong = written.flatMap(([page, { code }]) =>
    code
      .flatMap(({ value }) => [...value.matchAll(/^(?:\$ )?belay ([a-z]+)([^|#\n]*)/gm)])
      .filter(([, command, rest]) => {
        const flags = rest.match(/(?<= )--?[a-zA-Z][\w-]*/g) ?? [];
        return !helps.has(command) || !flags.every((flag) => new RegExp(` ${flag}[ ,]`).test(helps.get(command)));
      })
      .map(([line]) => `${page}: ${line}`),
  );
  expect(wrong).toEqual([]);
});

function unknownFields(value, schema, path = '') {
  if (Array.isArray(value)) return value.flatMap((item) => unknownFields(item, schema.items ?? {}, path));
  if (schema.enum && !schema.enum.includes(value)) return [`${path}: ${value}`];
  if (!schema.properties || schema.additionalProperties || schema['x-kubernetes-preserve-unknown-fields']) return [];
  return Object.entries(value).flatMap(([name, field]) =>
    schema.properties[name] ? unknownFields(field, schema.properties[name], `${path}.${name}`) : [`${path}.${name}`],
  );
}

test("every YAML example of Belay's kinds or of the chart's values has only fields that exist", () => {
  const specs = new Map(DEFINITIONS.map((each) => [each.kind.kind, openApiSchema(each).properties.spec]));
  const values = JSON.parse(generated.get('deploy/chart/values.schema.json'));
  const OF_OTHER_PROGRAMS = ['route', 'scrape_configs'];
  const check = (example) => {
    if (example.kind) return specs.has(example.kind) ? unknownFields(example.spec, specs.get(example.kind)) : [];
    if (OF_OTHER_PROGRAMS.some((key) => key in example)) return [];
    // A fragment need fit only one of them.
    const results = [...specs.values(), values].map((schema) => unknownFields(example.spec ?? example, schema));
    return results.toSorted((one, other) => one.length - other.length)[0];
  };
  const wrong = written.flatMap(([page, { code }]) =>
    code
      .filter(({ lang }) => lang === 'yaml')
      .flatMap(({ value }) => parseAllDocuments(value))
      .flatMap((document) => [...document.errors.map(String), ...check(document.toJS())])
      .map((problem) => `${page}: ${problem}`),
  );
  expect(wrong).toEqual([]);
});
