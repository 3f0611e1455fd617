import type { Release } from '@belay/api';
import { groupOf } from '@belay/helm';
import { RE2JS, RE2JSException } from 're2js';

type Rule = Release['spec']['driftDetection']['ignore'][number];
type Pairs = Record<string, unknown> | null | undefined;

/** An object of a stored manifest, in the namespace where Helm put it. */
export interface DesiredObject extends Record<string, unknown> {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: Pairs; annotations?: Pairs };
}

export class InvalidRule extends Error {}

/** From the rules to the JSON pointers that are ignored in one object. Throws an InvalidRule. */
export function compileRules(rules: readonly Rule[]): (object: DesiredObject) => string[] {
  const compiled = rules.map(({ paths, target }, index) => {
    try {
      return { paths, selects: compileTarget(target) };
    } catch (cause) {
      if (!(cause instanceof SyntaxError || cause instanceof RE2JSException)) throw cause;
      throw new InvalidRule(`spec.driftDetection.ignore[${index}].target is invalid: ${cause.message}`, { cause });
    }
  });
  return (object) => compiled.flatMap(({ paths, selects }) => (selects(object) ? paths : []));
}

function compileTarget(target: Rule['target'] = {}): (object: DesiredObject) => boolean {
  const fields = ['group', 'version', 'kind', 'name', 'namespace'] as const;
  // RE2 is what Go uses. It matches in linear time, so a tenant's pattern cannot hang the deployer.
  const patterns = fields.map((field) => [field, RE2JS.compile(target[field] || '.*')] as const);
  const hasLabels = compileSelector(target.labelSelector);
  const hasAnnotations = compileSelector(target.annotationSelector);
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
function compileSelector(selector = ''): (pairs: Pairs) => boolean {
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
