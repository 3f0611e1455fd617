import { isValues } from './values';
import { formatFloat } from './yaml/scalars';

/** Every string and number in values from a Secret, as a template would print it. Keys and booleans tell too little. */
export function secretsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (typeof value === 'number') return [...new Set([String(value), formatFloat(value)])];
  if (Buffer.isBuffer(value)) return [value.toString(), value.toString('base64')];
  return Array.isArray(value) || isValues(value) ? Object.values(value).flatMap(secretsIn) : [];
}
