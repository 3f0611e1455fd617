import { readdir, readFile, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { decodeText, isValues, readDocuments, ValuesError, type Values } from '@belay/values';
import { isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments } from 'yaml';
import { warn } from '../terminal/output';

export type FieldPath = readonly (string | number)[];

/** One object in a file that the user gave. */
export interface FileObject {
  fields: Values;
  /** The file and the line of a field, as in `web.yaml:12`. */
  locate(path?: FieldPath): string;
}

const EXTENSION = /\.(?:ya?ml|json)$/i;

/** The objects in files, in folders and their subfolders, and for `-` on stdin. Lists are flattened. */
export async function readObjects(paths: readonly string[]): Promise<FileObject[]> {
  const objects: FileObject[] = [];
  for await (const { file, content, isInFolder } of readFiles(paths))
    objects.push(...objectsIn(file, content, isInFolder));
  return objects;
}

/** Each file that the paths name, once. */
export async function* readFiles(
  paths: readonly string[],
): AsyncGenerator<{ file: string; content: Buffer; isInFolder: boolean }> {
  const seen = new Set<string>();
  for (const path of paths) {
    const files = path === '-' ? [path] : await filesAt(path).catch((error: unknown) => cannotRead(path, error));
    for (const file of files.filter((each) => !seen.has(resolve(each)))) {
      seen.add(resolve(file));
      const reading = file === '-' ? buffer(process.stdin) : readFile(file);
      const content = await reading.catch((error: unknown) => cannotRead(file, error));
      yield { file: file === '-' ? 'stdin' : file, content, isInFolder: file !== path };
    }
  }
}

async function filesAt(path: string): Promise<string[]> {
  if (!(await stat(path)).isDirectory()) return [path];
  const files: string[] = [];
  const entries = (await readdir(path, { withFileTypes: true })).filter(({ name }) => !name.startsWith('.'));
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (entry.isDirectory()) files.push(...(await filesAt(join(path, entry.name))));
    else if (EXTENSION.test(entry.name)) files.push(join(path, entry.name));
  }
  return files;
}

function cannotRead(path: string, cause: unknown): never {
  const { code } = cause as NodeJS.ErrnoException;
  throw new Error(code === 'ENOENT' ? `There is no file or folder ${path}.` : `Cannot read ${path} (${code}).`, {
    cause,
  });
}

function objectsIn(file: string, content: Buffer, isInFolder: boolean): FileObject[] {
  let documents: unknown[];
  try {
    documents = readDocuments(content);
  } catch (error) {
    if (!(error instanceof ValuesError)) throw error;
    const problem = `${file}${error.line === undefined ? '' : `:${error.line}`}: ${error.message}.`;
    // A folder may also hold the templates of a chart, which are no YAML until they are rendered.
    if (!isInFolder || !content.includes('{{') || content.includes('belay.dev/v'))
      throw new Error(problem, { cause: error });
    warn(`Skipping ${problem}`);
    return [];
  }
  const flatten = (fields: unknown, index: number, prefix: FieldPath): FileObject[] => {
    if (Array.isArray(fields)) return fields.flatMap((item, at) => flatten(item, index, [...prefix, at]));
    if (!isValues(fields)) return [];
    const { kind, items } = fields;
    if (typeof kind === 'string' && kind.endsWith('List') && Array.isArray(items)) {
      // The items of a typed list need not repeat their type.
      const type = kind === 'List' ? {} : { apiVersion: fields.apiVersion, kind: kind.slice(0, -4) };
      const typed = items.map((item: unknown) => (isValues(item) ? { ...type, ...item } : item));
      return flatten(typed, index, [...prefix, 'items']);
    }
    return [{ fields, locate: (path = []) => `${file}:${lineOf(decodeText(content), index, [...prefix, ...path])}` }];
  };
  return documents.flatMap((document, index) => flatten(document, index, []));
}

/** The line of the field, or of the nearest one around it that is there. `index` counts documents that are not empty. */
function lineOf(text: string, index: number, path: FieldPath): number {
  const lineCounter = new LineCounter();
  const roots = parseAllDocuments(text, { lineCounter, logLevel: 'silent', uniqueKeys: false })
    .map(({ contents }) => contents)
    .filter((root) => root && !(isScalar(root) && root.value === null));
  let node: unknown = roots[index];
  let offset = roots[index]?.range[0] ?? 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.findLast(({ key }) => isScalar(key) && key.source === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const start = pair?.key ?? node;
    if (isNode(start)) offset = start.range?.[0] ?? offset;
  }
  return lineCounter.linePos(offset).line;
}
