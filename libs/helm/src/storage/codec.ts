import { promisify } from 'node:util';
import { constants, gunzip, gzip } from 'node:zlib';
import { applyEdits, modify } from 'jsonc-parser';
import * as z from 'zod';
import { revisionStatusSchema, type RevisionStatus } from './history';

/** A Secret holds 1 MiB, which real charts unpack to 10 or 20 and a gzip bomb to 700. */
export const MAX_UNPACKED_MIB = 64;
/** The only cause for which Belay cannot decode a payload that Helm can. */
export const TOO_LARGE = `it unpacks to more than ${MAX_UNPACKED_MIB} MiB`;
const GUNZIP = { maxOutputLength: MAX_UNPACKED_MIB * 2 ** 20, chunkSize: 2 ** 18 };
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
  manifest?: (manifest: string) => string;
}

/** Its message never quotes the payload. */
export class Undecodable extends Error {}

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

const chartFilesSchema = z.object({ chart: z.object({ files: z.array(z.object({ name: text, data: text })) }) });

/** From a Secret's `data.release`, as the API serves it, to the JSON inside. */
export async function unpack(data: string | undefined): Promise<string> {
  if (!data) throw new Undecodable('its Secret has no "release" key');
  // Node skips characters that are not base64. Helm refuses them, and the result must say what Helm can read.
  const inner = Buffer.from(data, 'base64')
    .toString('latin1')
    .replace(/[\r\n]/g, '');
  if (inner.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(inner)) throw new Undecodable('it is not base64');

  const bytes = Buffer.from(inner, 'base64');
  // Early versions of Helm stored it uncompressed, and Helm still reads that.
  if (!bytes.subarray(0, GZIP_MAGIC.length).equals(GZIP_MAGIC)) return bytes.toString();
  try {
    return (await promisify(gunzip)(bytes, GUNZIP)).toString();
  } catch (error) {
    throw new Undecodable(error instanceof RangeError ? TOO_LARGE : 'its gzip stream is damaged');
  }
}

export async function pack(json: string): Promise<string> {
  const bytes = await promisify(gzip)(json, { level: constants.Z_BEST_COMPRESSION });
  return Buffer.from(bytes.toString('base64')).toString('base64');
}

/** The files in `crds/` of the stored chart. Helm stores no subchart. */
export function crdFilesOf(json: string): { content: Buffer }[] {
  const files = chartFilesSchema.safeParse(parseJson(json)).data?.chart.files ?? [];
  return files
    .filter(({ name }) => name.startsWith('crds/'))
    .map(({ data }) => ({ content: Buffer.from(data, 'base64') }));
}

export function toPayload(json: string): Payload {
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
export function amend(json: string, change: Amendment): string {
  const { info, manifest } = parseStored(json);
  const fields = [
    { path: ['info', 'status'], from: info.status, to: change.status },
    { path: ['info', 'description'], from: info.description, to: change.description },
    { path: ['manifest'], from: manifest, to: change.manifest?.(manifest) },
  ];
  return fields
    .filter(({ from, to }) => to !== undefined && to !== from)
    .reduce((text, { path, to }) => applyEdits(text, modify(text, path, to, {})), json);
}

export function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    // The parser's own message quotes the text.
    throw new Undecodable('it is not JSON');
  }
}

function parseStored(json: string): z.infer<typeof storedSchema> {
  const parsed = storedSchema.safeParse(parseJson(json));
  if (parsed.success) return parsed.data;
  const field = parsed.error.issues[0]?.path.join('.');
  throw new Undecodable(`it is not a Helm release${field ? `: "${field}" is missing or of the wrong type` : ''}`);
}
