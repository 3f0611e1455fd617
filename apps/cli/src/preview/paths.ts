import { childOf } from '@belay/values';

/** The key of a map, the index in a list, or the key that names the item of a list, as in `{ name: 'web' }`. */
export type Step = string | number | Record<string, string | number>;

const ITEM_KEYS = ['name', 'mountPath', 'containerPort', 'port', 'alert', 'record', 'key', 'host', 'path'];

/** As in `spec.containers[name=web].args[0]`, or `metadata.labels["helm.sh/chart"]`. */
export function formatPath(path: readonly Step[]): string {
  const parts = path.map((step) => {
    if (typeof step === 'string') return /^[\w-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
    return typeof step === 'number' ? `[${step}]` : `[${Object.entries(step).flat().join('=')}]`;
  });
  return parts.join('').replace(/^\./, '');
}

/** The field that tells the items of each of these lists apart, if one does. */
export function itemKeyOf(...lists: readonly (readonly unknown[])[]): string | undefined {
  return ITEM_KEYS.find((key) =>
    lists.every((list) => {
      const names = list.map((item) => childOf(item, key));
      return (
        names.every((name) => typeof name === 'string' || typeof name === 'number') &&
        new Set(names).size === list.length
      );
    }),
  );
}

const LONG_LINE = 200;

/** The lines of a text. Long JSON on one line, as a dashboard often is, is laid out first. */
export function linesOf(text: string): string[] {
  const lines = text.split('\n');
  if (text.length < LONG_LINE || lines.length > 2 || !/^\s*[[{]/.test(text)) return lines;
  try {
    return JSON.stringify(JSON.parse(text), undefined, 2).split('\n');
  } catch {
    return lines;
  }
}
