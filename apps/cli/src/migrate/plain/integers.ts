// Helm reads a number from `--set` as an integer, and one from a file as a float, and stores both alike. A Release's
// values are a file. From 1,000,000 on, a template prints the two differently, and from 2^53 on, the float is rounded.
import { isValues } from '@belay/values';
import { formatPath, type Step } from '../../preview/paths';

/** Turns into text each large integer that a float would round, or for which `isMisprinted` holds. */
export function withExactIntegers(
  values: unknown,
  isMisprinted: (integer: number | bigint) => boolean,
): { values: unknown; paths: string[] } {
  const paths: string[] = [];
  const visit = (value: unknown, path: Step[]): unknown => {
    if (Array.isArray(value)) return value.map((item, index) => visit(item, [...path, index]));
    if (isValues(value))
      return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, visit(child, [...path, key])]));
    const integer = typeof value === 'bigint' || Number.isSafeInteger(value) ? (value as number | bigint) : 0;
    if (Math.abs(Number(integer)) < 1e6) return value;
    if (String(Number(integer)) === String(integer) && !isMisprinted(integer)) return value;
    paths.push(formatPath(path));
    return String(integer);
  };
  return { values: visit(values, []), paths };
}
