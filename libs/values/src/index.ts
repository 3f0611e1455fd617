export { ValuesError } from './error';
export { checkLimits } from './limits';
export { mergeValues } from './merge';
export { readDocuments, readValues } from './read';
export { secretsIn } from './secrets';
export { literal, setPath, TARGET_PATH } from './target-path';
export { isValues, type Values } from './values';
