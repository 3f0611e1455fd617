// Fills in `${...}`. A variable's value always ends up inside one string, and is never searched for variables itself.
import { isValues, type Values } from '@belay/values';
import { parseAllDocuments, visit } from 'yaml';

export interface Variables {
  /** The variables that there are, in words. */
  known: string;
  /** Returns undefined if there is no such variable, and why not if this member has no value for it. */
  valueOf(variable: string): string | { missing: string } | undefined;
}

/** Its message names the field, and quotes no value. */
export class TemplateError extends Error {}

const VARIABLE = /\$(\$?)\{([^}]*)(\}?)/g;
/** Anything else between the braces may be a part of a password, and is not quoted. */
const QUOTABLE = /^[a-z]+\.[-\w./]{1,330}$/;

/** Fills the spec of a Release, in which some strings are YAML. `path` is where the spec is, for errors. */
export function fillSpec(spec: Values, variables: Variables, path: string): Values {
  return fill(spec, variables, path, (at) =>
    /^\.(valuesYaml|postRenderers\[\d+]\.kustomize\.patches\[\d+]\.patch)$/.test(at.slice(path.length)),
  ) as Values;
}

export function fillValues(values: Values, variables: Variables, path: string): Values {
  return fill(values, variables, path, () => false) as Values;
}

function fill(value: unknown, variables: Variables, path: string, isYaml: (path: string) => boolean): unknown {
  if (typeof value === 'string') {
    if (!value.includes('${')) return value;
    return isYaml(path) ? fillYaml(value, variables, path) : fillText(value, variables, path);
  }
  if (Array.isArray(value)) return value.map((item, index) => fill(item, variables, `${path}[${index}]`, isYaml));
  if (!isValues(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [
      fillText(key, variables, path),
      fill(child, variables, `${path}.${key}`, isYaml),
    ]),
  );
}

function fillText(text: string, variables: Variables, path: string): string {
  return text.replace(VARIABLE, (match, escape: string, name: string, end: string) => {
    if (escape) return `\${${fillText(name + end, variables, path)}`;
    const value = end ? variables.valueOf(name) : undefined;
    if (typeof value === 'string') return value;
    if (value) throw new TemplateError(`${path} has ${match}, and ${value.missing}.`);
    const what = QUOTABLE.test(name) ? `the unknown variable ${match}` : 'an unknown variable';
    throw new TemplateError(`${path} has ${what}. Use ${variables.known}, or write $\${ for a plain \${.`);
  });
}

/** Each scalar with a variable becomes a quoted string, so `no` or `1.10` stays text. The rest stays byte for byte. */
function fillYaml(text: string, variables: Variables, path: string): string {
  let [filled, from] = ['', 0];
  for (const document of parseAllDocuments(text, { uniqueKeys: false })) {
    if (document.errors.length > 0)
      throw new TemplateError(`${path} is not valid YAML. Between braces or brackets, put a variable in quotes.`);
    visit(document, {
      Scalar(_, { value, range }) {
        if (!String(value).includes('${')) return;
        const [start, end] = range as [number, number, number];
        // A block scalar's range includes the line break that ends it.
        const lineBreak = text[end - 1] === '\n' ? '\n' : '';
        filled += text.slice(from, start) + JSON.stringify(fillText(String(value), variables, path)) + lineBreak;
        from = end;
      },
    });
  }
  return filled + text.slice(from);
}
