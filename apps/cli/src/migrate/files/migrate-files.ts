// `belay migrate -f`: converts the HelmReleases in files, and asks no cluster.
import { writeFile } from 'node:fs/promises';
import { convertInFiles, isHelmRelease, type FileConversion } from '@belay/flux';
import { isValues, ValuesError, type Encoding, type Values } from '@belay/values';
import { readFiles } from '../../files/read';
import { fail, note, warn } from '../../terminal/output';
import { escapeActive } from '../../terminal/text';
import { convertDocument } from './convert-document';
import { encode, objectsIn, splitFile, type TextDocument } from './documents';
import { reportConversions, warnOfMentions, warnOfPruning } from './report';
import { holdsSecret } from './secrets';

export interface FileOptions {
  filename: string[];
  write?: boolean;
  showSecrets?: boolean;
}

interface File {
  path: string;
  isInFolder: boolean;
  encoding: Encoding;
  documents: TextDocument[];
}

export async function migrateFiles({ filename, write, showSecrets }: FileOptions): Promise<void> {
  const files = await readAll(filename);
  const objects = files.flatMap(({ path, documents }) =>
    documents.flatMap(({ value, line }) => objectsIn(value).map((object) => ({ path, line, object }))),
  );
  const left = objects.filter(({ path, line, object }) => {
    const why = whyLeft(object);
    if (why) leave(`${path}:${line}: ${why}`);
    return why !== undefined;
  });
  const conversions = convertInFiles(objects.filter((each) => !left.includes(each)));

  // Every text is made before the first is written, so that an error leaves no repository half converted.
  const results = files.map((file) => ({
    file,
    texts: file.documents.map((each) => convertDocument(each, conversions)),
  }));
  const changed = results.filter(({ file, texts }) => file.documents.some(({ text }, index) => text !== texts[index]));
  // A folder's other files may be what Secrets are generated from.
  const printed = results.filter((result) => !result.file.isInFolder || changed.includes(result));
  if (write)
    for (const { file, texts } of changed) await writeFile(file.path, encode(joined(file, texts), file.encoding));
  else
    process.stdout.write(
      printed.map(({ file, texts }) => printable(file, texts, files.length > 1, showSecrets)).join(''),
    );

  reportConversions(
    objects.flatMap(({ object, ...place }) =>
      conversions.has(object) ? { ...place, ...(conversions.get(object) as FileConversion) } : [],
    ),
  );
  if (conversions.size === 0) return note('There is no HelmRelease to convert in these files.');
  for (const { path, documents } of files)
    warnOfMentions(
      path,
      documents.filter(
        ({ value, problem }) => !problem && !objectsIn(value).some(({ kind }) => kind === 'HelmRelease'),
      ),
    );
  warnOfPruning([...conversions.values()]);
  const patches = [...conversions.values()].filter(({ isPatch }) => isPatch).length;
  const lossy = [...conversions.values()].filter(({ losses }) => losses.length > 0).length;
  const where = write ? ` Files written: ${changed.length}.` : '';
  note(
    `HelmReleases converted: ${conversions.size - patches}. Patches of them: ${patches}. With something not carried over: ${lossy}.${where}`,
  );
}

/** A file that was given by name must be readable. A folder may also hold templates, and files of other tools. */
async function readAll(paths: readonly string[]): Promise<File[]> {
  const files: File[] = [];
  for await (const { file: path, content, isInFolder } of readFiles(paths)) {
    const refuse = ({ line = 1, message }: ValuesError, start: number, text: string): void => {
      const problem = `${path}:${start + line - 1}: ${message}.`;
      const hasHelmRelease = /kind["']?:\s*["']?HelmRelease/.test(text);
      if (hasHelmRelease && text.includes('{{')) leave(`${problem} If it is a template, convert what it renders.`);
      else if (!isInFolder || hasHelmRelease) throw new Error(problem);
    };
    try {
      const file = { path, isInFolder, ...splitFile(content) };
      for (const { problem, line, text } of file.documents) if (problem) refuse(problem, line, text);
      if (
        !isInFolder ||
        file.documents.every(({ problem }) => !problem) ||
        file.documents.some(({ value }) => objectsIn(value).some(isHelmRelease))
      )
        files.push(file);
    } catch (error) {
      if (!(error instanceof ValuesError)) throw error;
      refuse(error, 1, content.toString());
    }
  }
  return files;
}

function whyLeft(object: Values): string | undefined {
  const { kind, apiVersion, metadata, sops } = object;
  // A patch's target in a file of its own has a kind too, and no metadata.
  if (kind !== 'HelmRelease' || (!metadata && !object.spec)) return undefined;
  if (!isHelmRelease(object)) return `Only helm.toolkit.fluxcd.io is converted, not ${String(apiVersion)}.`;
  if (!isValues(metadata) || typeof metadata.name !== 'string') return 'It has no metadata.name.';
  return sops ? 'SOPS would refuse it after an edit. Decrypt it first.' : undefined;
}

function leave(why: string): void {
  fail(`${why} The HelmRelease was left as it is.`);
}

function joined({ documents }: File, texts: string[]): string {
  return documents.map(({ marker }, index) => marker + texts[index]).join('');
}

function printable(file: File, texts: string[], isOneOfMany: boolean, showSecrets = false): string {
  const shown = file.documents.map((document, index) => {
    if (showSecrets || !holdsSecret(document)) return texts[index] ?? '';
    warn(`${file.path}:${document.line}: A document with a Secret is not printed. Use --write, or --show-secrets.`);
    return '# A document with a Secret is left out here.\n';
  });
  const text = joined(file, shown);
  if (!isOneOfMany) return file.encoding === 'utf-8' ? text : text.replace(/^\ufeff/, '');
  const body = text.replace(/^\ufeff?(?:---[ \t]*\r?\n)?/, '').replace(/(?<![\r\n])$/, '\n');
  return `---\n# Source: ${escapeActive(file.path)}\n${body}`;
}
