import { ValuesError } from './error';
import { Budget, MAX_FILE_BYTES } from './limits';
import { mergeValues } from './merge';
import { isValues, type Values } from './values';
import { build, type ToInteger } from './yaml/build';
import { parse } from './yaml/parse';
import { decodeText } from './yaml/text';

/** Reads a values file as `helm -f` does. Several documents are merged in order, as by Helm 4. Throws a ValuesError. */
export function readValues(file: Buffer | string): Values {
  if (Buffer.byteLength(file) > MAX_FILE_BYTES)
    throw new ValuesError(`it is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB`);
  return readAll(file, new Budget(), Number).reduce<Values>((values, { value, line }) => {
    if (isValues(value)) return mergeValues(values, value);
    const found = Array.isArray(value) ? 'a list' : 'a single value';
    throw new ValuesError(`expected keys with values, as in "replicas: 2", and found ${found}`, line);
  }, {});
}

/**
 * The documents of a manifest that are not empty, as Helm and Kubernetes read them. Only what aliases add to a manifest
 * is limited. Pass `BigInt` to keep integers above 2^53 exact. Throws a ValuesError.
 */
export function readDocuments(file: Buffer | string, toInteger: ToInteger = Number): unknown[] {
  return readAll(file, new Budget(file.length), toInteger).map(({ value }) => value);
}

/** As `readDocuments`, within the limits of values and of `maxNodes`, which the parser itself stops at. */
export function readLimitedDocuments(file: Buffer | string, toInteger: ToInteger, maxNodes: number): unknown[] {
  return readAll(file, new Budget(), toInteger, maxNodes).map(({ value }) => value);
}

function readAll(
  file: Buffer | string,
  budget: Budget,
  toInteger: ToInteger,
  maxNodes?: number,
): { value: unknown; line: number }[] {
  const { documents, keys } = parse(decodeText(file), maxNodes);
  return documents
    .map((document) => ({ value: build(document, keys, budget, toInteger), line: document.line }))
    .filter(({ value }) => value !== null);
}
