import { messageOf } from '@belay/k8s';
import { sentence } from '@belay/releases';
import { isValues } from '@belay/values';
import { Environment } from '@marcbachmann/cel-js';
import { fail } from './failure';
import { healthOf, type Health } from './rules/health';
import { typeOf, type ChartObject, type Fields, type LiveObject } from './rules/object';
import { compileSelectors, type ObjectSelector } from './selector';

export interface HealthOptions {
  /** The objects that are not waited for. */
  ignore?: readonly ObjectSelector[];
  /** CEL expressions over the fields of an object, which replace the rules of kstatus for its kind. */
  rules?: readonly { group?: string; kind: string; current: string; failed?: string }[];
}

const cel = new Environment({
  unlistedVariablesAreDyn: true,
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
});

/** Returns the health of an object under these options. A rule that cannot be parsed is a failure. */
export function compileHealth({ ignore = [], rules = [] }: HealthOptions = {}): (
  object: ChartObject,
  live: LiveObject | undefined,
  now: number,
) => Health {
  const isIgnored = compileSelectors(ignore, 'spec.health.ignore');
  const custom = new Map(
    rules.map(({ group = '', kind, current, failed }, index) => {
      const isCurrent = compile(current, `spec.health.rules[${index}].current`);
      const hasFailed = compile(failed ?? 'false', `spec.health.rules[${index}].failed`);
      const rule = (live: LiveObject): Health => {
        if (hasFailed(live)) return { state: 'failed', why: `spec.health.rules[${index}].failed is true` };
        return isCurrent(live)
          ? { state: 'ready' }
          : { state: 'waiting', why: `spec.health.rules[${index}].current is not true` };
      };
      return [`${group}/${kind}`, rule];
    }),
  );
  return (object, live, now) =>
    isIgnored(object) ? { state: 'ready' } : healthOf(object.ref, live, now, custom.get(typeOf(object.ref)));
}

function compile(expression: string, field: string): (live: LiveObject) => boolean {
  let evaluate: (variables: Fields) => unknown;
  try {
    evaluate = cel.parse(expression);
  } catch (error) {
    fail('InvalidValues', undefined, `${field} is not valid CEL: ${sentence(messageOf(error).split('\n')[0] ?? '')}`);
  }
  return (live) => {
    try {
      return evaluate(withIntegers(live) as Fields) === true;
    } catch {
      // A new object has no status yet, so a missing field means "not yet".
      return false;
    }
  };
}

/** In CEL an integer is a BigInt, and a number is a double. */
function withIntegers(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withIntegers);
  if (isValues(value))
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, withIntegers(child)]));
  return Number.isInteger(value) ? BigInt(value as number) : value;
}
