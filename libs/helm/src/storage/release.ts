import * as z from 'zod';
import { inTurn } from '../budget';
import { pack, parseHooks, whileUnpacked } from './codec';
import { revisionStatusSchema } from './history';
import { fieldsOf, objectParts, parseJson, TooLarge, Undecodable } from './json';

const text = z.string().optional();
const list = <T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const releaseSchema = z.looseObject({
  version: z.number().int(),
  apply_method: text,
  info: z.looseObject({
    status: revisionStatusSchema,
    description: text,
    notes: text,
    first_deployed: text,
    last_deployed: text,
    deleted: text,
  }),
  manifest: z.string().default(''),
  hooks: list(
    z.looseObject({
      name: z.string().default(''),
      manifest: z.string().default(''),
      events: list(z.string()),
      weight: z.number().optional(),
      delete_policies: z.array(z.string()).optional(),
    }),
  ),
});

/** A whole revision, in the form in which Helm stores it. It holds the user's values: never log it. */
export type StoredRelease = z.infer<typeof releaseSchema> & {
  /** The chart and the values stay JSON text, since parsing them would round integers above 2^53. */
  json: { chart?: string; config?: string };
};

/** The parts of a revision that its objects and hooks are read from. */
export type RevisionTexts = Pick<StoredRelease, 'manifest' | 'hooks'>;

/** The parts of a revision that change as it is deployed, tested and uninstalled. */
export type RevisionState = Pick<StoredRelease, 'info' | 'hooks'>;

/** Throws an Undecodable. */
export function parseRelease(json: Buffer | string): StoredRelease {
  const fields = fieldsOf(typeof json === 'string' ? Buffer.from(json) : json);
  const [chart, config] = ['chart', 'config'].map((field) => fields.get(field)?.toString().trim());
  return { ...parseFields(fields, (field) => field !== 'chart' && field !== 'config'), json: { chart, config } };
}

export function parseTexts(json: Buffer): RevisionTexts {
  const { manifest, hooks } = parseFields(fieldsOf(json), (field) => [...STATE_FIELDS, 'manifest'].includes(field));
  return { manifest, hooks };
}

export function parseState(json: Buffer): RevisionState {
  const { info, hooks } = parseFields(fieldsOf(json), (field) => STATE_FIELDS.includes(field));
  return { info, hooks };
}

const STATE_FIELDS = ['version', 'info', 'hooks'];

function parseFields(fields: Map<string, Buffer>, isWanted: (field: string) => boolean): z.infer<typeof releaseSchema> {
  const wanted = [...fields].filter(([field]) => isWanted(field));
  const unknown = wanted.filter(([field]) => !Object.hasOwn(releaseSchema.shape, field));
  if (unknown.reduce((sum, [, json]) => sum + json.length, 0) > 2 ** 20)
    throw new TooLarge('it has large fields that Helm does not know');
  const entries = wanted.map(([field, json]) => [field, field === 'hooks' ? parseHooks(json) : parseJson(json)]);
  const parsed = releaseSchema.safeParse(Object.fromEntries(entries));
  if (!parsed.success) throw new Undecodable('it is not a Helm release');
  return parsed.data;
}

/** The `data.release` of a revision's Secret. */
export async function packRelease({ json, hooks, manifest, ...rest }: StoredRelease): Promise<string> {
  // Helm leaves out what is empty.
  const fields = { ...rest, manifest: manifest || undefined, hooks: hooks.length > 0 ? hooks : undefined };
  const texts = await inTurn(() =>
    Object.entries(fields).map(([key, value]): [string, string | undefined] => [key, JSON.stringify(value)]),
  );
  return pack(objectParts([...texts, ...Object.entries(json)]));
}

/** Reads a part of what `packRelease` gave. */
export function unpackRelease<T>(
  data: string,
  where: Parameters<typeof whileUnpacked>[1],
  parse: (json: Buffer) => T,
): Promise<T> {
  return whileUnpacked(data, where, (json) => inTurn(() => parse(json)));
}

/** Packs a payload with another state. Its manifest, chart and values are never decoded. */
export async function packWithState(json: Buffer, { info, hooks }: RevisionState): Promise<string> {
  const parts = await inTurn(() => {
    const fields = new Map<string, Buffer | string | undefined>(fieldsOf(json));
    return objectParts(
      fields.set('info', JSON.stringify(info)).set('hooks', hooks.length > 0 ? JSON.stringify(hooks) : undefined),
    );
  });
  return pack(parts);
}
