// npm test [-- VITEST ARGUMENTS]
import { setUp } from './steps.mjs';

await setUp();
// Vitest runs in this process, so Ctrl-C and the exit status are its own.
process.argv.splice(2, 0, 'run');
await import(new URL('vitest.mjs', import.meta.resolve('vitest/package.json')).href);
