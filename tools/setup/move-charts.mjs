// BELAY_TEST_FLUX=FOLDER npm run move:charts -- FOLDER [CHART...]
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { requireRealFlux } from './real-flux.mjs';

requireRealFlux();
const [given, ...names] = process.argv.splice(2);
// npm runs a script in the project's root, and says where it was called.
const folder = given && resolve(process.env.INIT_CWD ?? '.', given);
if (!folder || !statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
  console.error('Give a folder of charts: npm run move:charts -- FOLDER [CHART...]');
  process.exit(2);
}
process.env.BELAY_MOVE_CHARTS = JSON.stringify({ folder, names });
process.argv.push('--project=e2e');
await import('./test.mjs');
