import type { Release } from '@belay/api';
import { compileSelector, type Selectable } from '@belay/engine';
import { RE2JSException } from 're2js';

type Rule = Release['spec']['driftDetection']['ignore'][number];
/** An object of a stored manifest, in the namespace where Helm put it. */
export type DesiredObject = Selectable & Record<string, unknown>;

export class InvalidRule extends Error {}

/** From the rules to the JSON pointers that are ignored in one object. Throws an InvalidRule. */
export function compileRules(rules: readonly Rule[]): (object: DesiredObject) => string[] {
  const compiled = rules.map(({ paths, target }, index) => {
    try {
      return { paths, selects: compileSelector(target) };
    } catch (cause) {
      if (!(cause instanceof SyntaxError || cause instanceof RE2JSException)) throw cause;
      throw new InvalidRule(`spec.driftDetection.ignore[${index}].target is invalid: ${cause.message}`, { cause });
    }
  });
  return (object) => compiled.flatMap(({ paths, selects }) => (selects(object) ? paths : []));
}
