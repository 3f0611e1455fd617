export { bundleOf } from './bundles';
export { ALL_PROGRAMS, recipesFor, type ProgramName } from './catalog';
export { ensurePrograms } from './ensure';
