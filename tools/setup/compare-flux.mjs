// BELAY_TEST_FLUX=FOLDER npm run compare:flux [-- VITEST ARGUMENTS]
import { requireRealFlux } from './real-flux.mjs';

requireRealFlux();
process.env.BELAY_COMPARE_FLUX = 'true';
process.argv.push('--project=e2e');
await import('./test.mjs');
