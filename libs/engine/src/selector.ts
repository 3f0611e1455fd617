import type { Release } from '@belay/api';
import { groupOf } from '@belay/helm';
import { messageOf } from '@belay/k8s';
import { sentence } from '@belay/releases';
import { RE2JS } from 're2js';
import { fail } from './failure';
import type { ChartObject } from './rules/object';

/** Selects objects as a `target` of kustomize does. */
export type ObjectSelector = NonNullable<Release['spec']['driftDetection']['ignore'][number]['target']>;

type Pairs = Record<string, unknown> | null | undefined;

interface Selectable {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: Pairs; annotations?: Pairs };
}

/** The patterns of one list of selectors may compile to so many instructions. A plain name takes one a character. */
const MAX_INSTRUCTIONS = 10_000;

/** Throws if a pattern or a label selector cannot be parsed, or if `budget` is used up. */
function compileSelector(target: ObjectSelector, budget: { left: number }): (object: Selectable) => boolean {
  const fields = ['group', 'version', 'kind', 'name', 'namespace'] as const;
  // RE2 is what Go uses. It matches in linear time, so a tenant's pattern cannot hang the deployer.
  const patterns = fields.flatMap((field) => {
    if (!target[field]) return [];
    const pattern = RE2JS.compile(target[field]);
    // A few characters with nested repetitions make a program of megabytes, which runs for each character of a name.
    if ((budget.left -= pattern.programSize()) < 0)
      throw new RangeError(
        `the patterns of the list come to more than ${MAX_INSTRUCTIONS} instructions. Use smaller repetitions`,
      );
    return [[field, pattern] as const];
  });
  const hasLabels = compileLabelSelector(target.labelSelector);
  const hasAnnotations = compileLabelSelector(target.annotationSelector);
  return ({ apiVersion, kind, metadata: { name, namespace = '', labels, annotations } }) => {
    const version = apiVersion.slice(apiVersion.indexOf('/') + 1);
    const identity = { group: groupOf({ apiVersion, kind }), version, kind, name, namespace };
    return (
      patterns.every(([field, pattern]) => pattern.matches(identity[field])) &&
      hasLabels(labels) &&
      hasAnnotations(annotations)
    );
  };
}

const REQUIREMENT = /^(?:(!?)\s*([\w./-]+)|([\w./-]+)(?:\s*(==?|!=)\s*([\w./-]*)|\s+(in|notin)\s*\(([^()]*)\)))$/;

/** The syntax of `kubectl get -l`. */
function compileLabelSelector(selector = ''): (pairs: Pairs) => boolean {
  const requirements = (selector.trim() === '' ? [] : selector.split(/,(?![^(]*\))/)).map((text) => {
    const match = REQUIREMENT.exec(text.trim());
    if (!match) throw new SyntaxError('a selector takes key, !key, key=value, key!=value, in (...) and notin (...)');
    const [, not, bare, key, comparison, value, membership, list] = match;
    return {
      key: bare ?? key ?? '',
      values: (value ?? list)?.split(',').map((each) => each.trim()),
      isNegated: not === '!' || comparison === '!=' || membership === 'notin',
    };
  });
  return (pairs) => {
    return requirements.every(
      ({ key, values, isNegated }) =>
        (Object.hasOwn(pairs ?? {}, key) && (values?.includes(String(pairs?.[key])) ?? true)) !== isNegated,
    );
  };
}

/** A selector that cannot be parsed is a failure, which names its field. */
export function compileTargets(
  selectors: readonly ObjectSelector[],
  fieldOf: (index: number) => string,
): ((object: ChartObject) => boolean)[] {
  const budget = { left: MAX_INSTRUCTIONS };
  return selectors.map((selector, index) => {
    try {
      const selects = compileSelector(selector, budget);
      return (object) => selects(object.body as unknown as Selectable);
    } catch (error) {
      return fail('InvalidSpec', undefined, `${fieldOf(index)} is invalid: ${sentence(messageOf(error))}`);
    }
  });
}

/** Whether any of the selectors selects an object. */
export function compileSelectors(
  selectors: readonly ObjectSelector[],
  field: string,
): (object: ChartObject) => boolean {
  const compiled = compileTargets(selectors, (index) => `${field}[${index}]`);
  return (object) => compiled.some((selects) => selects(object));
}
