import { basename } from 'node:path';

const startedAs = basename(process.argv[1] ?? '');

/** What the user types to run this program. kubectl starts its plugins, and their completion, by these file names. */
export const BELAY = /^kubectl(_complete)?-belay\b/.test(startedAs) ? 'kubectl belay' : 'belay';

/** kubectl started this program only to ask how the words so far go on. */
export const IS_KUBECTL_COMPLETION = startedAs.startsWith('kubectl_complete-');
