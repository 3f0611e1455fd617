import { isValues, type Values } from './values';

/**
 * As the helm CLI merges one `-f` file over another: maps key by key, anything else by replacing it.
 * A null stays, for Helm to delete the chart's default with.
 */
export function mergeValues(base: Values, over: Values): Values {
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(over)) {
    const under = merged.get(key);
    merged.set(key, isValues(under) && isValues(value) ? mergeValues(under, value) : value);
  }
  return Object.fromEntries(merged);
}
