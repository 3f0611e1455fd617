import { isValues } from './values';
import { formatFloat } from './yaml/scalars';

/**
 * Every string and number in values from a Secret, as Helm would print it. Keys and booleans do not count as secrets.
 */
export function secretsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (typeof value === 'number') return spellings(Math.abs(value));
  if (Buffer.isBuffer(value)) return [value.toString(), value.toString('base64')];
  return Array.isArray(value) || isValues(value) ? Object.values(value).flatMap(secretsIn) : [];
}

/** The check against values.schema.json writes 123,456 and 1.234567×10⁰⁶. */
function spellings(size: number): string[] {
  const [digits = ''] = formatFloat(size).split('e');
  const grouped = size.toLocaleString('en-US', { maximumFractionDigits: 20 });
  return [...new Set([String(size), formatFloat(size), grouped, ...(digits.includes('.') ? [digits] : [])])];
}
