import { createContext, Script } from 'node:vm';
import { inTurn } from '@belay/helm';
import { messageOf, Slots, type Clock, type Key, type ObjectRef } from '@belay/k8s';
import { sentence } from '@belay/releases';
import { isValues } from '@belay/values';
import { Environment } from '@marcbachmann/cel-js';
import { fail } from './failure';
import { healthOf, type Health } from './rules/health';
import { typeOf, type Fields, type LiveObject } from './rules/object';
import type { ObjectSelector } from './selector';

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
const EVALUATION = { script: new Script('evaluate()'), globals: createContext({}), timeout: 100 };
/** A rule that has timed out is not evaluated again for this long. */
const REST_AFTER_TIMEOUT = 5000;
/** Each `+` can double a string, and no timeout interrupts the one allocation that copies it. */
const MAX_ADDITIONS = 5;

/** Rules are evaluated one at a time, and namespaces take turns. */
const evaluations = new Slots(1);
/** A slow evaluation is followed by a pause of so many times its length, which leaves the event loop to other work. */
const PAUSE = { after: 10, factor: 3 };

/** Returns the health of an object under these options. A rule that cannot be parsed is a failure. */
export function healthIn(
  { release, clock, signal }: { release: Required<Key>; clock: Clock; signal: AbortSignal },
  { rules }: HealthOptions = {},
): (ref: ObjectRef, live: LiveObject | undefined) => Health | Promise<Health> {
  const custom = compileRules(rules);
  return (ref, live) => {
    const rule = custom.get(typeOf(ref));
    if (!rule) return healthOf(ref, live, clock.now());
    return evaluations.use(release.namespace, signal, 1, async () => {
      const { health, took } = await inTurn(() => {
        const start = clock.monotonic();
        return { health: healthOf(ref, live, clock.now(), rule), took: clock.monotonic() - start };
      });
      if (took > PAUSE.after) await clock.sleep(took * PAUSE.factor, signal);
      return health;
    });
  };
}

/** By the type of object that each is for. */
export function compileRules(rules: HealthOptions['rules'] = []): Map<string, (live: LiveObject) => Health> {
  return new Map(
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
}

/** An error's own message can quote the object, and is never used. */
type Answer = 'is true' | 'is not true' | 'cannot be evaluated yet' | 'takes too long';

function compile(expression: string, field: string): (variables: Fields) => Answer {
  const { error, type } = cel.check(expression);
  if (error)
    fail('InvalidSpec', undefined, `${field} is not valid CEL: ${sentence(messageOf(error).split('\n')[0] ?? '')}`);
  if (type !== 'bool' && type !== 'dyn') fail('InvalidSpec', undefined, `${field} must be true or false, not ${type}.`);
  const evaluate = cel.parse(expression);
  const calls = callsIn(evaluate.ast);
  if (calls.includes('join') || calls.filter((call) => call === '+').length > MAX_ADDITIONS)
    fail(
      'InvalidSpec',
      undefined,
      `${field} could take too much memory. It may use + ${MAX_ADDITIONS} times, and not join.`,
    );
  const { script, globals, timeout } = EVALUATION;
  let restsUntil = 0;
  return (variables) => {
    if (performance.now() < restsUntil) return 'takes too long';
    globals.evaluate = (): unknown => evaluate(variables) as unknown;
    try {
      return script.runInContext(globals, { timeout }) === true ? 'is true' : 'is not true';
    } catch (error) {
      // A new object has no status yet, so a missing field is no failure.
      const isTimeout = (error as { code?: unknown }).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
      if (isTimeout) restsUntil = performance.now() + REST_AFTER_TIMEOUT;
      return isTimeout ? 'takes too long' : 'cannot be evaluated yet';
    }
  };
}

/** The operators and the names of the methods in a syntax tree. */
function callsIn(node: unknown): unknown[] {
  if (Array.isArray(node)) return node.flatMap(callsIn);
  if (typeof node !== 'object' || node === null || !('op' in node) || !('args' in node)) return [];
  return [node.op === 'rcall' ? (node.args as unknown[])[0] : node.op, ...callsIn(node.args)];
}

/** In CEL an integer is a BigInt, and a number is a double. */
function withIntegers(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withIntegers);
  if (isValues(value))
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, withIntegers(child)]));
  return Number.isInteger(value) ? BigInt(value as number) : value;
}
