import { isDeepStrictEqual } from 'node:util';
import { composeValues, mergeValues, SourceError, type ValuesSource } from '@belay/values';
import { secretValuesLabels } from './labels';
import { inputDigest } from './rules/digest';

// These parse values, so the deployer runs them in a worker thread.

/** Why the sources cannot be merged, if they cannot. `problem` is the message after the source's name. */
export function checkSources(sources: readonly ValuesSource[]): { index: number; problem: string } | undefined {
  try {
    composeValues(sources);
    return undefined;
  } catch (error) {
    if (error instanceof SourceError) return { index: error.index, problem: error.in('') };
    throw error;
  }
}

export function digestSources(
  chartDigest: string,
  sources: readonly ValuesSource[],
  postRendering: Parameters<typeof inputDigest>[2],
): string {
  return inputDigest(chartDigest, composeValues(sources), postRendering);
}

/** Whether the merged `sources` have every value of the merged `others`. */
export function haveAllValues(sources: readonly ValuesSource[], others: readonly ValuesSource[]): boolean {
  const values = composeValues(sources);
  return isDeepStrictEqual(mergeValues(values, composeValues(others)), values);
}

export const inputTasks = { checkSources, digestSources, haveAllValues, secretValuesLabels };
