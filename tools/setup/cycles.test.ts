import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { expect, test } from 'vitest';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** Imports of types count too. The linter refuses cycles between projects, so this follows only relative paths. */
function importsOf(file: string): string[] {
  const { importedFiles } = ts.preProcessFile(readFileSync(join(root, file), 'utf8'));
  return importedFiles
    .filter(({ fileName }) => fileName.startsWith('.'))
    .map(({ fileName }) => join(dirname(file), fileName))
    .flatMap((path) => [`${path}.ts`, `${path}/index.ts`].filter((each) => existsSync(join(root, each))));
}

function cyclesIn(files: string[], imports: (file: string) => string[]): string[] {
  const cycles: string[] = [];
  const seen = new Set<string>();
  const visit = (file: string, chain: string[]) => {
    if (chain.includes(file)) cycles.push([...chain.slice(chain.indexOf(file)), file].join(' -> '));
    if (seen.has(file)) return;
    seen.add(file);
    for (const next of new Set(imports(file))) visit(next, [...chain, file]);
  };
  for (const file of files) visit(file, []);
  return cycles;
}

test('a cycle is found, and two ways to one file are none', () => {
  const graph = { a: ['b', 'c'], b: ['c'], c: ['d'], d: ['c'] };
  expect(cyclesIn(['a'], (file) => graph[file])).toEqual(['c -> d -> c']);
});

test('no file imports itself through others', () => {
  const files = ['apps', 'libs', 'tools']
    .flatMap((top) =>
      readdirSync(join(root, top), { recursive: true, encoding: 'utf8' }).map((path) => join(top, path)),
    )
    .filter((path) => path.endsWith('.ts'));
  expect(importsOf('apps/deployer/src/main.ts')).toEqual(['apps/deployer/src/start.ts']);
  expect(cyclesIn(files, importsOf)).toEqual([]);
});
