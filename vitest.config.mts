import { readFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const fromRoot = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const { paths } = JSON.parse(readFileSync(fromRoot('tsconfig.base.json'), 'utf8')).compilerOptions;
const alias = Object.fromEntries(Object.entries<[string]>(paths).map(([name, [path]]) => [name, fromRoot(path)]));

// End-to-end files mostly wait, so there are more workers than cores. Each runs a control plane, so memory limits them.
const maxWorkers = Math.min(Math.ceil(availableParallelism() * 1.5), Math.ceil(totalmem() / 2 ** 31), 8);

const FAULT_SAMPLE = 'tools/faults/src/faults.test.ts';
const FAULT_RUN = 'tools/faults/src/faults.run.ts';

export default defineConfig({
  resolve: { alias },
  cacheDir: '.cache/vite',
  test: {
    maxWorkers,
    // No test downloads from the public release hosts. `npm test` installs the programs first, by any route.
    env: { BELAY_INSTALL_FROM: process.env['BELAY_INSTALL_FROM'] ?? 'conda,apt' },
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['{apps,libs,tools}/**/*.test.ts'],
          exclude: ['tools/e2e/**', FAULT_SAMPLE],
          setupFiles: ['tools/build/seed.ts'],
          testTimeout: 60_000,
        },
      },
      {
        extends: true,
        test: {
          name: 'e2e',
          include: process.env['BELAY_FAULTS'] ? [FAULT_RUN] : ['tools/e2e/**/*.test.ts', FAULT_SAMPLE],
          setupFiles: ['tools/build/seed.ts'],
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
