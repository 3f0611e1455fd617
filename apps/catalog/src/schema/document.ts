import { isValues } from '@belay/values';
import * as z from 'zod';

/** The chart's schema or defaults cannot be used. The message names a place in them, and quotes no value. */
export class SchemaError extends Error {
  override readonly name = 'SchemaError';
}

export const TYPES = ['string', 'integer', 'number', 'boolean', 'array', 'object', 'null'] as const;
export type Type = (typeof TYPES)[number];

/** Not parsed further here: a subschema is parsed when it is reached. */
const subschemas = z.custom<Record<string, unknown>>(isValues, 'expected an object');
const count = z.number().min(0);

/** The keywords that a CRD can express. All others are left to Helm, which checks the values again. */
const keywordsSchema = z
  .object({
    $ref: z.string(),
    description: z.string().catch(''),
    title: z.string().catch(''),
    default: z.unknown(),
    type: z.union([z.enum(TYPES), z.array(z.enum(TYPES))], `expected one or more of ${TYPES.join(', ')}`),
    enum: z.array(z.unknown()),
    const: z.unknown(),
    allOf: z.array(z.unknown()),
    anyOf: z.array(z.unknown()),
    oneOf: z.array(z.unknown()),
    minimum: z.number(),
    maximum: z.number(),
    // A flag in draft 4, and a bound of its own since.
    exclusiveMinimum: z.union([z.number(), z.boolean()]),
    exclusiveMaximum: z.union([z.number(), z.boolean()]),
    multipleOf: z.number(),
    minLength: count,
    maxLength: count,
    pattern: z.string(),
    items: z.unknown(),
    prefixItems: z.unknown(),
    minItems: count,
    maxItems: count,
    uniqueItems: z.boolean(),
    properties: subschemas,
    patternProperties: subschemas,
    additionalProperties: z.unknown(),
    required: z.array(z.string()),
    minProperties: count,
    maxProperties: count,
  })
  .partial();

export type Keywords = z.infer<typeof keywordsSchema>;

const FILE = 'file:///values.schema.json';
const MAX_NESTING = 200;

/** A values.schema.json, and the way along its references. Nothing is ever fetched. */
export class Document {
  readonly root: unknown;
  /** Before draft 2019-09, what stands beside a `$ref` counts for nothing. */
  readonly heedsSiblings: boolean;
  private readonly places = new WeakMap<object, { base: string; pointer: string }>();
  private readonly named = new Map<string, unknown>();
  private readonly parsed = new WeakMap<object, Keywords>();

  constructor(text: string) {
    try {
      this.root = JSON.parse(text.replace(/^\uFEFF/, ''));
    } catch {
      throw new SchemaError('values.schema.json is not JSON');
    }
    this.heedsSiblings = isValues(this.root) && /\/draft\/20\d\d-/.test(JSON.stringify(this.root.$schema ?? ''));
    this.named.set(FILE, this.root);
    this.survey(this.root, FILE, '#', 0);
  }

  keywords(node: object): Keywords {
    const known = this.parsed.get(node);
    if (known) return known;
    const { data, error } = keywordsSchema.safeParse(node);
    if (!data) throw this.broken(node, `has a bad ${String(error.issues[0]?.path[0])}: ${error.issues[0]?.message}`);
    this.parsed.set(node, data);
    return data;
  }

  /** The schema that a reference means. Of one in another file nothing is known, so that is `true`. */
  resolve(from: object, ref: string): unknown {
    const url = URL.parse(ref, this.places.get(from)?.base);
    const [file = '', fragment = ''] = url?.href.split('#') ?? [];
    if (!this.named.has(file)) return true;
    const target = /^(\/|$)/.test(fragment)
      ? fragment.split('/').slice(1).reduce(descend, this.named.get(file))
      : this.named.get(`${file}#${fragment}`);
    if (target === undefined) throw this.broken(from, 'has a $ref to something that is not in the file');
    return target;
  }

  broken(node: object | undefined, problem: string): SchemaError {
    const pointer = (node && this.places.get(node)?.pointer) ?? '#';
    return new SchemaError(`values.schema.json, at ${pointer.replace(/\p{C}/gu, '?').slice(0, 200)}, ${problem}`);
  }

  private survey(node: unknown, outer: string, pointer: string, depth: number): void {
    if (typeof node !== 'object' || node === null) return;
    if (depth > MAX_NESTING) throw new SchemaError(`values.schema.json nests more than ${MAX_NESTING} levels deep`);
    const { $id, $anchor, $dynamicAnchor, id = $id } = node as Record<string, unknown>;
    const url = typeof id === 'string' ? URL.parse(id, outer) : null;
    const base = url?.href.split('#')[0] ?? outer;
    const anchors = [$anchor, $dynamicAnchor, url?.hash.slice(1)].filter((name) => typeof name === 'string' && name);
    for (const name of [base, ...anchors.map((anchor) => `${base}#${String(anchor)}`)]) {
      if (!this.named.has(name)) this.named.set(name, node);
    }
    this.places.set(node, { base, pointer });
    for (const [key, child] of Object.entries(node)) this.survey(child, base, `${pointer}/${key}`, depth + 1);
  }
}

function descend(node: unknown, token: string): unknown {
  const key = token
    .replace(/(%[0-9a-f]{2})+/gi, (bytes) => Buffer.from(bytes.replaceAll('%', ''), 'hex').toString())
    .replaceAll('~1', '/')
    .replaceAll('~0', '~');
  return typeof node === 'object' && node !== null && Object.hasOwn(node, key) ? Reflect.get(node, key) : undefined;
}
