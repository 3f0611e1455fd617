// npm run mutate [-- [--concurrency N] FILE[:FROM-TO]...]
import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { parseArgs } from 'node:util';
import { root } from '../build/esbuild.mjs';
import { installDependencies } from './steps.mjs';

try {
  const { values, positionals } = parseArgs({ options: { concurrency: { type: 'string' } }, allowPositionals: true });
  await installDependencies();
  const { Stryker } = await import('@stryker-mutator/core');
  const { load } = await import('../build/load.mjs');
  const { score } = /** @type {typeof import('../mutate/src/score')} */ (
    await load(join(root, 'tools/mutate/src/score.ts'))
  );

  const mutants = await new Stryker({
    ...(positionals.length > 0 && { mutate: positionals }),
    ...(values.concurrency !== undefined && { concurrency: Number(values.concurrency) }),
  }).runMutationTest();
  const { hasPassed, lines } = score(
    mutants.map((mutant) => ({ ...mutant, fileName: relative(root, mutant.fileName) })),
    (file) => readFileSync(join(root, file), 'utf8'),
  );
  console.log(lines.join('\n'));
  process.exitCode = hasPassed ? 0 : 1;
} catch (error) {
  console.error(/** @type {Error} */ (error).message);
  process.exitCode = 1;
}
