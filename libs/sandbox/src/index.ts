export { ALL_PROGRAMS, ensurePrograms, type Program } from './programs';
