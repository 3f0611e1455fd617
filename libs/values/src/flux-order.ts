import { mergeValues } from './merge';
import type { Assignment } from './set-syntax';
import { setSteps, type Step } from './target-path';
import { childOf, isValues, type Values } from './values';

/** The values merged so far, and `spec.values`, which are merged over them last. */
export interface Merging {
  values: Values;
  inline: Values;
}

/**
 * Sets a `targetPath` as Flux does. Flux first merges `spec.values` in, and then edits the result in place. A map or a
 * list that only `spec.values` had is not copied by that merge, so the edit lands in `spec.values` too, and the
 * `targetPath` wins. Anywhere else `spec.values` wins.
 */
export function assignAsFlux({ values, inline }: Merging, assignments: readonly Assignment[]): Merging {
  return assignments.reduce(
    (before, { steps, value }) => {
      const shared = sharedPart(before, steps);
      const after = setSteps(before.values, steps, value);
      const edited = shared && setSteps(before.inline, shared, shared.reduce(childOf, after));
      return { values: after, inline: edited ?? before.inline };
    },
    { values: mergeValues(values, inline), inline },
  );
}

/** The start of the path that leads both to the very same map or list, if an edit in place would change that. */
function sharedPart({ values, inline }: Merging, steps: Step[]): Step[] | undefined {
  let [own, other]: unknown[] = [values, inline];
  for (const [index, step] of steps.slice(0, -1).entries()) {
    [own, other] = [childOf(own, step), childOf(other, step)];
    if (own !== other) continue;
    // Go makes a new list for an index beyond the end.
    const isEdited = Array.isArray(own) ? Number(steps[index + 1]) < own.length : isValues(own);
    return isEdited ? steps.slice(0, index + 1) : undefined;
  }
  return undefined;
}
