// BELAY_TEST_FLUX=FOLDER npm run test:flux [-- VITEST ARGUMENTS]
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { root } from '../build/esbuild.mjs';
import { requireRealFlux } from './real-flux.mjs';
import { setUp } from './steps.mjs';

const folder = requireRealFlux();
await setUp();

const given = process.argv.slice(2);
const usingFlux = readdirSync(join(root, 'tools/e2e/src'), { recursive: true, encoding: 'utf8' })
  .map((path) => `tools/e2e/src/${path}`)
  .filter((path) => path.endsWith('.test.ts') && /\buse(Flux|Sources)\(/.test(readFileSync(join(root, path), 'utf8')));
const args = given.some((arg) => existsSync(join(root, arg))) ? given : [...usingFlux, ...given];

const [standIn, real] = [run('stand-in', ''), run('real', folder)];
const differing = [...new Set([...standIn.results.keys(), ...real.results.keys()])].filter(
  (name) => standIn.results.get(name) !== real.results.get(name),
);
for (const name of differing) {
  console.log(`${name}\n  stand-in: ${standIn.results.get(name)}, real: ${real.results.get(name)}`);
}
console.log(`${real.results.size} tests; ${differing.length} end differently with the stand-in and the real Flux.`);
process.exit(standIn.ok && real.ok && differing.length === 0 ? 0 : 1);

/**
 * @param {string} name
 * @param {string} flux
 * @returns {{ ok: boolean, results: Map<string, string> }}
 */
function run(name, flux) {
  console.log(`With the ${name} Flux:`);
  const report = join(root, `.cache/flux/${name}.json`);
  mkdirSync(join(report, '..'), { recursive: true });
  rmSync(report, { force: true });
  const vitest = fileURLToPath(new URL('vitest.mjs', import.meta.resolve('vitest/package.json')));
  const reporters = ['--reporter=default', '--reporter=json', `--outputFile.json=${report}`];
  const { status } = spawnSync(process.execPath, [vitest, 'run', ...args, ...reporters], {
    cwd: root,
    stdio: 'inherit',
    env: { ...process.env, BELAY_TEST_FLUX: flux },
  });
  if (!existsSync(report)) process.exit(status || 1);
  /** @type {unknown} */
  const parsed = JSON.parse(readFileSync(report, 'utf8'));
  const { testResults } = /** @type {import('vitest/reporters').JsonTestResults} */ (parsed);
  const results = testResults.flatMap((file) =>
    file.assertionResults
      .filter((test) => test.status === 'passed' || test.status === 'failed')
      .map((test) => /** @type {const} */ ([`${relative(root, file.name)}: ${test.fullName}`, test.status])),
  );
  return { ok: status === 0, results: new Map(results) };
}
