import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { ensurePrograms } from '@belay/programs';
import { readValues, ValuesError } from '@belay/values';
import { execa } from 'execa';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { packageChart } from '../harness/charts';
import { valuesFile } from './generated';

const PIECES = [
  ...' \t\n-?:#"\'[]{},&*!|>%@`\\0.e_~=',
  '- ',
  ': ',
  '? ',
  '\n  ',
  '<<: ',
  '&text ',
  '*map',
  '!!str ',
  '',
];
const edit = fc.record({ at: fc.nat(), cut: fc.nat(2), piece: fc.constantFrom(...PIECES) });
/** Helm's `fromYaml` reads one document alone, and takes no byte order mark. */
const damagedFile = fc
  .tuple(valuesFile(1), fc.array(edit, { minLength: 1, maxLength: 3 }))
  .map(([file, edits]) =>
    edits.reduce(
      (text, { at, cut, piece }) => {
        const start = at % text.length;
        return text.slice(0, start) + piece + text.slice(start + cut);
      },
      file.replace('\ufeff', ''),
    ),
  )
  .filter((file) => !/^(?:---|\.\.\.)|\p{Surrogate}/mu.test(file));

const READ_ALL = `kind: Answers
answers:
{{- range $path, $_ := .Files.Glob "files/*" }}
- {{ list (base $path) ($.Files.Get $path | fromYaml) | toJson | b64enc }}
{{- end }}`;

function read(file: string): unknown {
  try {
    return JSON.parse(JSON.stringify(readValues(file)));
  } catch (error) {
    if (error instanceof ValuesError) return undefined;
    throw error;
  }
}

test('a damaged values file is read as Helm reads it, or refused with a ValuesError', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'belay-test-fuzz-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const files = fc.sample(damagedFile, Number(process.env['BELAY_TEST_RUNS'] ?? 1000));
  const contents = Object.fromEntries(files.map((file, index) => [`files/${index}`, file]));
  const { archive } = await packageChart({ files: { ...contents, 'templates/all.yaml': READ_ALL } });
  writeFileSync(join(dir, 'chart.tgz'), archive);
  const { helm4 } = await ensurePrograms(['helm4']);
  const env = { HOME: dir, KUBECONFIG: '/dev/null' };
  const { stdout } = await execa(helm4, ['template', join(dir, 'chart.tgz')], { env, extendEnv: false });

  const answers = [...stdout.matchAll(/^- (\S+)/gm)].map(([, text]) =>
    JSON.parse(Buffer.from(text, 'base64').toString(), (_key, value) => (value === 0 ? 0 : value)),
  );
  expect(answers).toHaveLength(files.length);
  const outcomes = answers.map(([index, helm]) => ({
    file: files[index],
    helm: helm?.Error ? undefined : helm,
    belay: read(files[index]),
  }));
  const accepted = outcomes.filter(({ helm }) => helm);
  expect(accepted.length).toBeGreaterThan(files.length / 5);
  expect(accepted.filter(({ helm, belay }) => belay && !isDeepStrictEqual(helm, belay))).toEqual([]);
  // Helm ignores all that follows some mistakes, and takes some tags that are no YAML.
  expect(accepted.filter(({ belay }) => !belay).length).toBeLessThan(accepted.length / 50);
});
