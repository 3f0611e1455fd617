import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { constants, createGzip, gunzip } from 'node:zlib';

import * as z from 'zod';
import { inTurn, MemoryBudget } from '../budget';
import { revisionStatusSchema, type RevisionStatus } from './history';
import { fieldsOf, parseJson, TooLarge, Undecodable, withField } from './json';

/** A Secret holds 1 MiB, which real charts unpack to 10 or 20 and a gzip bomb to 700. */
export const MAX_UNPACKED_MIB = 64;
const MAX_UNPACKED = MAX_UNPACKED_MIB * 2 ** 20;
/** Hooks are parsed, copied and printed again with each change of a status. */
const MAX_HOOKS_MIB = 24;
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b, 0x08]);

export interface Hook {
  name: string;
  kind: string;
  events: string[];
  manifest: string;
  /** Its delete policies leave out `before-hook-creation`, so Helm does not replace an object that is still there. */
  isNeverReplaced?: true;
  /** Empty until the hook has been started. */
  phase: 'Unknown' | 'Running' | 'Succeeded' | 'Failed' | '';
}

/**
 * What a revision's Secret holds, but for the user's values and Helm's description, which quotes them.
 * The manifest has them rendered in: never log it.
 */
export interface Payload {
  /** Where its objects go unless they name another. Flux may keep the revision itself elsewhere. */
  namespace: string;
  status: RevisionStatus;
  chart: { name: string; version: string; appVersion?: string };
  manifest: string;
  hooks: Hook[];
  /** When the last uninstall began, in milliseconds on its writer's clock. */
  deletedAt?: number;
}

export interface Amendment {
  status?: RevisionStatus;
  description?: string;
  manifest?: (manifest: string) => Promise<string> | string;
}

// Go leaves out empty fields, or writes them as null.
const text = z
  .string()
  .nullish()
  .transform((value) => value ?? '');

const hookSchema = z.object({
  name: text,
  kind: text,
  events: z.array(z.string()).nullish(),
  manifest: text,
  delete_policies: z.array(z.string()).nullish(),
  last_run: z.object({ phase: z.enum(['Unknown', 'Running', 'Succeeded', 'Failed', '']).catch('') }).nullish(),
});

const storedSchema = z.object({
  namespace: text,
  info: z.object({ status: revisionStatusSchema, description: text, deleted: text.catch('') }),
  chart: z.object({ metadata: z.object({ name: text, version: text, appVersion: z.string().optional() }) }),
  manifest: text,
  hooks: z.array(hookSchema).nullish(),
});

const chartFilesSchema = z.array(z.object({ name: text, data: text }));
const dependenciesSchema = z.object({ dependencies: z.array(z.object({ name: text })) });

/** A payload takes its bytes, their text, and the strings that are parsed from that. */
const COPIES = 4;
const decoding = new MemoryBudget(64);

/**
 * Runs `work` on the JSON inside a Secret's `data.release`, as the API serves it, once there is memory for that.
 * `work` must keep nothing large, make no request, and unpack nothing else.
 */
export async function whileUnpacked<T>(
  data: string | undefined,
  { namespace = '', signal }: { namespace?: string; signal?: AbortSignal },
  work: (json: Buffer) => Promise<T> | T,
): Promise<T> {
  const bytes = fromBase64(data);
  // Early versions of Helm stored it uncompressed, and Helm still reads that.
  if (!bytes.subarray(0, GZIP_MAGIC.length).equals(GZIP_MAGIC)) return work(bytes);
  // A gzip stream ends with its size. That can be untrue, and then the payload counts as the largest.
  const stated = Math.min(bytes.length > 4 ? bytes.readUInt32LE(bytes.length - 4) : 0, MAX_UNPACKED);
  for (const size of new Set([stated, MAX_UNPACKED])) {
    const done = await decoding.use(namespace, signal, size * COPIES, async () => {
      const json = await unzip(bytes, size);
      return json && { result: await work(json) };
    });
    if (done) return done.result;
  }
  throw new TooLarge(`it unpacks to more than ${MAX_UNPACKED_MIB} MiB`);
}

/** Returns undefined if it unpacks to more than `size`. */
async function unzip(bytes: Buffer, size: number): Promise<Buffer | undefined> {
  try {
    // In one chunk, the result needs no copy.
    return await promisify(gunzip)(bytes, { maxOutputLength: Math.max(size, 1), chunkSize: size + 64 });
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw new Undecodable('its gzip stream is damaged');
  }
}

function fromBase64(data: string | undefined): Buffer {
  if (!data) throw new Undecodable('its Secret has no "release" key');
  // Node skips characters that are not base64. Helm refuses them, and the result must say what Helm can read.
  const inner = Buffer.from(data, 'base64')
    .toString('latin1')
    .replace(/[\r\n]/g, '');
  if (inner.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(inner)) throw new Undecodable('it is not base64');

  return Buffer.from(inner, 'base64');
}

/** From the pieces of the JSON to a Secret's `data.release`. */
export async function pack(parts: readonly (Buffer | string)[]): Promise<string> {
  const zipped = createGzip({ level: constants.Z_BEST_COMPRESSION });
  for (const part of parts) zipped.write(part);
  return Buffer.from((await buffer(zipped.end())).toString('base64')).toString('base64');
}

/** The files in `crds/` of the stored chart. Helm stores no subchart. */
export function crdFilesOf(json: Buffer): { content: Buffer }[] {
  const files = chartFilesSchema.safeParse(parseJson(chartField(json, 'files'))).data ?? [];
  return files
    .filter(({ name }) => name.startsWith('crds/'))
    .map(({ data }) => ({ content: Buffer.from(data, 'base64') }));
}

export function subchartsOf(json: Buffer): string[] {
  const { dependencies = [] } = dependenciesSchema.safeParse(parseJson(chartField(json, 'metadata'))).data ?? {};
  return dependencies.map(({ name }) => name);
}

function chartField(json: Buffer, field: string): Buffer | undefined {
  return fieldsOf(fieldsOf(json).get('chart')).get(field);
}

export function parseHooks(json: Buffer | undefined): unknown {
  if (json && json.length > MAX_HOOKS_MIB * 2 ** 20)
    throw new TooLarge(`its hooks are larger than ${MAX_HOOKS_MIB} MiB`);
  return parseJson(json);
}

export function toPayload(json: Buffer): Payload {
  const { namespace, info, chart, manifest, hooks } = parseStored(json);
  const deletedAt = Date.parse(info.deleted);
  return {
    ...(deletedAt > 0 && { deletedAt }),
    namespace,
    status: info.status,
    chart: chart.metadata,
    manifest,
    hooks: (hooks ?? []).map(({ name, kind, events, manifest, delete_policies: policies, last_run }) => ({
      name,
      kind,
      events: events ?? [],
      manifest,
      phase: last_run?.phase ?? '',
      ...(policies?.length && !policies.includes('before-hook-creation') && { isNeverReplaced: true }),
    })),
  };
}

/** Edits the JSON text in place, because parsing and printing it would round the user's integers above 2^53. */
export async function amend(json: Buffer, change: Amendment): Promise<Buffer> {
  const { info, manifest } = await inTurn(() => parseStored(json));
  const set = (object: Buffer, key: string, from: string, to: string | undefined): Buffer =>
    to === undefined || to === from ? object : withField(object, key, Buffer.from(JSON.stringify(to)));
  const before = fieldsOf(json).get('info') as Buffer;
  const after = set(
    set(before, 'status', info.status, change.status),
    'description',
    info.description,
    change.description,
  );
  const edited = await change.manifest?.(manifest);
  return inTurn(() => set(after === before ? json : withField(json, 'info', after), 'manifest', manifest, edited));
}

function parseStored(json: Buffer): z.infer<typeof storedSchema> {
  const fields = fieldsOf(json);
  const [namespace, info, manifest] = ['namespace', 'info', 'manifest'].map((field) => parseJson(fields.get(field)));
  const chart = fields.has('chart')
    ? { metadata: parseJson(fieldsOf(fields.get('chart')).get('metadata')) }
    : undefined;
  const stored = { namespace, info, chart, manifest, hooks: parseHooks(fields.get('hooks')) };
  const parsed = storedSchema.safeParse(/^\s*\{/.test(json.toString('latin1', 0, 1024)) ? stored : undefined);
  if (parsed.success) return parsed.data;
  const field = parsed.error.issues[0]?.path.join('.');
  throw new Undecodable(`it is not a Helm release${field ? `: "${field}" is missing or of the wrong type` : ''}`);
}
