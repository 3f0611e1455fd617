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
export { childOf, isValues, type Values } from './values';
export { formatFloat } from './yaml/scalars';
export { decodeText, encodingOf, type Encoding } from './yaml/text';
