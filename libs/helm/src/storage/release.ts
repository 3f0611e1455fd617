import { parseTree } from 'jsonc-parser';
import * as z from 'zod';
import { pack, parseJson, Undecodable } from './codec';
import { revisionStatusSchema } from './history';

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

/** Throws an Undecodable. */
export function parseRelease(json: string): StoredRelease {
  const fields = (parseTree(json)?.children ?? []).flatMap(({ children: [key, value] = [] }) =>
    key && value ? [[key.value as string, json.slice(value.offset, value.offset + value.length)] as const] : [],
  );
  const { chart, config, ...others } = Object.fromEntries(fields);
  const parsed = releaseSchema.safeParse(parseJson(objectText(others)));
  if (!parsed.success) throw new Undecodable('it is not a Helm release');
  return { ...parsed.data, json: { chart, config } };
}

/** The `data.release` of a revision's Secret. */
export function packRelease({ json, hooks, manifest, ...rest }: StoredRelease): Promise<string> {
  // Helm leaves out what is empty.
  const fields = { ...rest, manifest: manifest || undefined, hooks: hooks.length > 0 ? hooks : undefined };
  const texts = Object.entries(fields).map(([key, value]): [string, string | undefined] => [
    key,
    JSON.stringify(value),
  ]);
  return pack(objectText({ ...Object.fromEntries(texts), ...json }));
}

function objectText(fields: Record<string, string | undefined>): string {
  const present = Object.entries(fields).filter(([, json]) => json !== undefined);
  return `{${present.map(([key, json]) => `${JSON.stringify(key)}:${json}`).join(',')}}`;
}
