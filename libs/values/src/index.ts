export {
  areSmall,
  clearValuesOf,
  composeValues,
  secretPathsOf,
  secretsOf,
  SourceError,
  sourceOf,
  type ValuesSource,
} from './compose';
export { ValuesError } from './error';
export { mergeValues } from './merge';
export { readDocuments, readLimitedDocuments, readValues } from './read';
export { setPath, TARGET_PATH } from './target-path';
export { isValues, type Values } from './values';
export { decodeText } from './yaml/text';
