export { ALL_PROGRAMS, type Program } from './catalog';
export { ensurePrograms } from './ensure';
