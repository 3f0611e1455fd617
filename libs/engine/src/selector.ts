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

/** Throws if a pattern or a label selector cannot be parsed. */
function compileSelector(target: ObjectSelector = {}): (object: Selectable) => boolean {
  const fields = ['group', 'version', 'kind', 'name', 'namespace'] as const;
  // RE2 is what Go uses. It matches in linear time, so a tenant's pattern cannot hang the deployer.
  const patterns = fields.map((field) => [field, RE2JS.compile(target[field] || '.*')] as const);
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
    const found = new Map(Object.entries(pairs ?? {}));
    return requirements.every(
      ({ key, values, isNegated }) =>
        (found.has(key) && (values?.includes(String(found.get(key))) ?? true)) !== isNegated,
    );
  };
}

/** A selector that cannot be parsed is a failure, which names its `field`. */
export function compileTarget(selector: ObjectSelector, field: string): (object: ChartObject) => boolean {
  try {
    const selects = compileSelector(selector);
    return (object) => selects(object.body as unknown as Selectable);
  } catch (error) {
    return fail('InvalidSpec', undefined, `${field} is invalid: ${sentence(messageOf(error))}`);
  }
}

/** Whether any of the selectors selects an object. */
export function compileSelectors(
  selectors: readonly ObjectSelector[],
  field: string,
): (object: ChartObject) => boolean {
  const compiled = selectors.map((selector, index) => compileTarget(selector, `${field}[${index}]`));
  return (object) => compiled.some((selects) => selects(object));
}
