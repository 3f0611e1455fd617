import { exactInteger } from '@belay/helm';
import { parseJson } from '@belay/k8s';
import { isValues } from '@belay/values';
import { parseTree, type Node } from 'jsonc-parser';

/** JSON.stringify knows no 64-bit integers. */
export function encodeJson(value: unknown): string {
  if (typeof value === 'bigint') return String(value);
  if (Array.isArray(value)) return `[${value.map(encodeJson).join()}]`;
  if (!isValues(value)) return JSON.stringify(value);
  const entries = Object.entries(value).filter(([, child]) => child !== undefined);
  return `{${entries.map(([key, child]) => `${JSON.stringify(key)}:${encodeJson(child)}`).join()}}`;
}

/** JSON.parse would round a custom resource's 64-bit integers, which a correction of drift can send back. */
export function decodeJson(text: string): unknown {
  const parsed = parseJson(text);
  if (!isValues(parsed) || !/[:,[]-?\d{16,19}[,\]}]/.test(text)) return parsed;
  const exact = (node: Node): unknown => {
    const { type, offset, length, children = [] } = node;
    if (type === 'array') return children.map(exact);
    if (type === 'object')
      return Object.fromEntries(children.map((field) => (field.children ?? []).map(exact))) as unknown;
    const literal = text.slice(offset, offset + length);
    return type === 'number' && /^-?\d+$/.test(literal) ? exactInteger(BigInt(literal)) : node.value;
  };
  return exact(parseTree(text) as Node);
}
