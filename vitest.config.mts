import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

const fromRoot = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const { paths } = JSON.parse(readFileSync(fromRoot('tsconfig.base.json'), 'utf8')).compilerOptions;
const alias = Object.fromEntries(Object.entries<[string]>(paths).map(([name, [path]]) => [name, fromRoot(path)]));

// End-to-end files mostly wait, so there are more workers than cores. Each runs a control plane, so memory limits them.
const maxWorkers = Math.min(availableParallelism() * 2, Math.ceil(totalmem() / 2 ** 31), 8);

const FAULT_SAMPLE = 'tools/faults/src/faults.test.ts';
const RANDOM_FAULT_SAMPLE = 'tools/faults/src/random/run.test.ts';
const FAULT_RUN = 'tools/faults/src/faults.run.ts';
const FLUX_COMPARISON = 'tools/e2e/src/flux/comparison/compare.run.ts';
/** The one file that a command other than `npm test` runs. */
const ONLY = Object.entries({
  BELAY_FAULTS: FAULT_RUN,
  BELAY_COMPARE_FLUX: FLUX_COMPARISON,
  BELAY_MOVE_CHARTS: 'tools/e2e/src/migrate/charts.run.ts',
}).find(([variable]) => process.env[variable])?.[1];

// Importing the libraries again for each file costs minutes, so only files that tamper get a worker of their own.
const TAMPERS = /\bvi\.(mock|useFakeTimers|stub\w+|spyOn)\(/;
const tampering = ['apps', 'libs', 'tools']
  .flatMap((top) => readdirSync(fromRoot(top), { recursive: true, encoding: 'utf8' }).map((path) => `${top}/${path}`))
  .filter((path) => path.endsWith('.test.ts') && TAMPERS.test(readFileSync(fromRoot(path), 'utf8')));
const unit = { setupFiles: ['tools/build/seed.ts'], testTimeout: 60_000 };
const e2e = {
  globalSetup: ['tools/e2e/src/harness/run-dir.ts'],
  setupFiles: ['tools/build/seed.ts'],
  testTimeout: 180_000,
  hookTimeout: 180_000,
  isolate: false,
};

// In a fresh clone Vitest starts the largest files first. These are small but slow, and would end the run on one core.
const SLOW = /\/(faults|demo|tutorial)\.test\.ts$/;
class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isSlow = ({ project, moduleId }: TestSpecification) => Number(project.name === 'e2e' && SLOW.test(moduleId));
    return (await super.sort(files)).sort((a, b) => isSlow(b) - isSlow(a));
  }
}

export default defineConfig({
  resolve: { alias },
  cacheDir: '.cache/vite',
  test: {
    maxWorkers,
    sequence: { sequencer: SlowFirst },
    env: {
      // No test downloads from the public release hosts. `npm test` installs the programs first, by any route.
      BELAY_INSTALL_FROM: process.env['BELAY_INSTALL_FROM'] ?? 'conda,apt',
      // With several control planes to a core, Go's idle threads would only spin.
      GOMAXPROCS: '1',
    },
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['{apps,libs,tools}/**/*.test.ts'],
          exclude: ['tools/e2e/**', FAULT_SAMPLE, RANDOM_FAULT_SAMPLE, ...tampering],
          isolate: false,
          ...unit,
        },
      },
      { extends: true, test: { name: 'unit-isolated', include: tampering, ...unit } },
      {
        extends: true,
        test: { name: 'e2e', include: ONLY ? [ONLY] : ['tools/e2e/**/*.test.ts', FAULT_SAMPLE], ...e2e },
      },
      // Its sixteen replicas and their proxies fill two cores. Beside other files they cannot renew their Leases in time.
      {
        extends: true,
        test: { name: 'e2e-alone', include: [RANDOM_FAULT_SAMPLE], sequence: { groupOrder: 1 }, ...e2e },
      },
    ],
  },
});
