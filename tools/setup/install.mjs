// Runs `npm ci` if node_modules is missing or out of date.
import { installDependencies } from './steps.mjs';

await installDependencies();
