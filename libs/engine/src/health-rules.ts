import { createContext, Script } from 'node:vm';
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

/** The library counts no costs, and nested loops or a pattern can run for ever. Only a script can be interrupted. */
const EVALUATION = { script: new Script('evaluate()'), globals: createContext({}), timeout: 250 };

/** Returns the health of an object under these options. A rule that cannot be parsed is a failure. */
export function compileHealth({ ignore = [], rules = [] }: HealthOptions = {}): (
  object: ChartObject,
  live: LiveObject | undefined,
  now: number,
) => Health {
  const isIgnored = compileSelectors(ignore, 'spec.health.ignore');
  const custom = new Map(
    rules.map(({ group = '', kind, current, failed }, index) => {
      const field = `spec.health.rules[${index}]`;
      const isCurrent = compile(current, `${field}.current`);
      const hasFailed = failed ? compile(failed, `${field}.failed`) : undefined;
      const rule = (live: LiveObject): Health => {
        const variables = withIntegers(live) as Fields;
        if (hasFailed?.(variables) === 'is true') return { state: 'failed', why: `${field}.failed is true` };
        const answer = isCurrent(variables);
        return answer === 'is true' ? { state: 'ready' } : { state: 'waiting', why: `${field}.current ${answer}` };
      };
      return [`${group}/${kind}`, rule];
    }),
  );
  return (object, live, now) =>
    isIgnored(object) ? { state: 'ready' } : healthOf(object.ref, live, now, custom.get(typeOf(object.ref)));
}

/** An error's own message can quote the object, and is never used. */
type Answer = 'is true' | 'is not true' | 'cannot be evaluated yet' | 'takes too long';

function compile(expression: string, field: string): (variables: Fields) => Answer {
  const { error, type } = cel.check(expression);
  if (error)
    fail('InvalidSpec', undefined, `${field} is not valid CEL: ${sentence(messageOf(error).split('\n')[0] ?? '')}`);
  if (type !== 'bool' && type !== 'dyn') fail('InvalidSpec', undefined, `${field} must be true or false, not ${type}.`);
  const evaluate = cel.parse(expression);
  const { script, globals, timeout } = EVALUATION;
  return (variables) => {
    globals.evaluate = (): unknown => evaluate(variables) as unknown;
    try {
      return script.runInContext(globals, { timeout }) === true ? 'is true' : 'is not true';
    } catch (error) {
      // A new object has no status yet, so a missing field is no failure.
      const isTimeout = (error as { code?: unknown }).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
      return isTimeout ? 'takes too long' : 'cannot be evaluated yet';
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
