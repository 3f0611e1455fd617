import { fileURLToPath } from 'node:url';

/** The folder of every app's bundle. This file runs as part of `cli/main.mjs` in it. */
export const APPS_DIR = fileURLToPath(new URL('..', import.meta.url));
