import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parsers } from 'prettier/plugins/markdown';
import { expect, test } from 'vitest';

const PAGES = ['.', 'docs']
  .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
  .filter((path) => path.endsWith('.md'));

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
  return [page, { links, anchors: anchorsOf(nodes.filter(({ type }) => type === 'heading')) }];
}

const manual = new Map(await Promise.all(PAGES.map(read)));

test('every relative link leads to a file, and every anchor to a heading', () => {
  const resolves = ({ target, anchor }) => (anchor ? manual.get(target)?.anchors.includes(anchor) : existsSync(target));
  const broken = [...manual].flatMap(([page, { links }]) =>
    links.filter((link) => !resolves(link)).map(({ url }) => `${page}: ${url}`),
  );
  expect(broken).toEqual([]);
});

test('the README links to every page', () => {
  const linked = manual.get('README.md').links.map(({ target }) => target);
  expect(PAGES.filter((page) => page !== 'README.md' && !linked.includes(page))).toEqual([]);
});
