// npm run setup: what `npm test` does before it tests.
import { setUp } from './steps.mjs';

await setUp();
