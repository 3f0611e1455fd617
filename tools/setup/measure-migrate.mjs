// npm run measure:migrate -- FOLDER...
import { join } from 'node:path';
import { root } from '../build/esbuild.mjs';
import { installDependencies } from './steps.mjs';

// It starts no app, so it needs no build, and it fetches the programs itself.
await installDependencies();
const { load } = await import('../build/load.mjs');
await load(join(root, 'tools/e2e/src/migrate/corpus/main.ts'));
