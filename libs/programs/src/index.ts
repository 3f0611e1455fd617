export { bundleOf } from './bundles';
export { ALL_PROGRAMS, recipesFor, type Program } from './catalog';
export { ensurePrograms } from './ensure';
