import { ValuesError } from './error';
import { Budget } from './limits';
import { mergeValues } from './merge';
import { isValues, type Values } from './values';
import { build } from './yaml/build';
import { parse } from './yaml/parse';
import { decodeText } from './yaml/text';

/** Reads a values file as `helm -f` does. Several documents are merged in order, as by Helm 4. Throws a ValuesError. */
export function readValues(file: Buffer | string): Values {
  return readAll(file).reduce<Values>((values, { value, line }) => {
    if (isValues(value)) return mergeValues(values, value);
    const found = Array.isArray(value) ? 'a list' : 'a single value';
    throw new ValuesError(`expected keys with values, as in "replicas: 2", and found ${found}`, line);
  }, {});
}

/** The documents of a YAML file that are not empty, as Helm and Kubernetes read them. Throws a ValuesError. */
export function readDocuments(file: Buffer | string): unknown[] {
  return readAll(file).map(({ value }) => value);
}

function readAll(file: Buffer | string): { value: unknown; line: number }[] {
  const { documents, keys } = parse(decodeText(typeof file === 'string' ? Buffer.from(file) : file));
  const budget = new Budget();
  return documents
    .map((document) => ({ value: build(document, keys, budget), line: document.line }))
    .filter(({ value }) => value !== null);
}
