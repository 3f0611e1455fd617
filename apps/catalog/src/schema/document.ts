import { parseJson } from '@belay/k8s';
import { isValues } from '@belay/values';
import * as z from 'zod';

/** The chart's schema or defaults cannot be used. The message names a place in them, and quotes no value. */
export class SchemaError extends Error {
  override readonly name = 'SchemaError';
}

export const TYPES = ['string', 'integer', 'number', 'boolean', 'array', 'object', 'null'] as const;
export type SchemaType = (typeof TYPES)[number];

/** A subschema is parsed only when it is reached. */
const subschemas = z.custom<Record<string, unknown>>(isValues, 'expected an object');
const count = z.number().min(0);
/** Helm reads a bound exactly. Here a bound beyond the range of a double is infinite, which `z.number()` refuses. */
const bound = z.custom<number>((value) => typeof value === 'number', 'expected a number');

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
    minimum: bound,
    maximum: bound,
    // Each of these is a flag in draft 4, and a bound of its own in later drafts.
    exclusiveMinimum: z.union([bound, z.boolean()]),
    exclusiveMaximum: z.union([bound, z.boolean()]),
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
  /** 4, 6 or 7. A later draft, or none, is infinity. */
  private readonly draft: number;
  private readonly places = new WeakMap<object, { base: string; pointer: string }>();
  private readonly named = new Map<string, unknown>();
  private readonly parsed = new WeakMap<object, Keywords>();

  constructor(text: string) {
    this.root = parseJson(text.replace(/^\uFEFF/, ''));
    if (this.root === undefined) throw new SchemaError('values.schema.json is not JSON');
    const stated = JSON.stringify((isValues(this.root) && this.root.$schema) ?? '');
    this.heedsSiblings = /\/draft\/20\d\d-/.test(stated);
    this.draft = Number(/\/draft-0(\d)\//.exec(stated)?.[1] ?? Infinity);
    this.named.set(FILE, this.root);
    this.readObjects(this.root, FILE, '#', 0);
  }

  keywords(node: object): Keywords {
    const known = this.parsed.get(node);
    if (known) return known;
    const { data, error } = keywordsSchema.safeParse(node);
    if (!data) throw this.broken(node, `has a bad ${String(error.issues[0]?.path[0])}: ${error.issues[0]?.message}`);
    if (this.draft === 4) delete data.const;
    this.parsed.set(node, data);
    return data;
  }

  /** The schema that a reference means. A reference to another file gives `true`, which accepts anything. */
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

  private readObjects(node: unknown, outer: string, pointer: string, depth: number): void {
    if (typeof node !== 'object' || node === null) return;
    if (depth > MAX_NESTING) throw new SchemaError(`values.schema.json nests more than ${MAX_NESTING} levels deep`);
    const { $id, id, $ref, $anchor, $dynamicAnchor } = node as Record<string, unknown>;
    const urlOf = (name: unknown): URL | null => (typeof name === 'string' ? URL.parse(name, outer) : null);
    // Draft 4 spells it `id`, and up to draft 7 a `$ref` beside it voids it.
    const own = this.draft <= 7 && typeof $ref === 'string' ? null : urlOf(this.draft === 4 ? id : $id);
    const base = own?.href.split('#')[0] ?? outer;
    const anchors = [$anchor, $dynamicAnchor, urlOf($id ?? id)?.hash.slice(1)].filter(
      (name) => typeof name === 'string' && name,
    );
    for (const name of [base, ...anchors.map((anchor) => `${base}#${String(anchor)}`)]) {
      if (!this.named.has(name)) this.named.set(name, node);
    }
    this.places.set(node, { base, pointer });
    for (const [key, child] of Object.entries(node)) this.readObjects(child, base, `${pointer}/${key}`, depth + 1);
  }
}

function descend(node: unknown, token: string): unknown {
  const key = token
    .replace(/(%[0-9a-f]{2})+/gi, (bytes) => Buffer.from(bytes.replaceAll('%', ''), 'hex').toString())
    .replaceAll('~1', '/')
    .replaceAll('~0', '~');
  return typeof node === 'object' && node !== null && Object.hasOwn(node, key) ? Reflect.get(node, key) : undefined;
}
