import * as z from 'zod';
import { isExpired } from '../errors';
import type { Kind } from '../object';
import { accept, collectionPath } from './resource';
import { AnswerTooLarge, type Call, type Transport } from './transport';

export interface Selection {
  /** All namespaces if unset. */
  namespace?: string;
  /** Labels that must have exactly these values. Unlike a selector, safe for text from a user. */
  labels?: Record<string, string>;
  labelSelector?: string;
  fieldSelector?: string;
}

const PAGE_SIZE = 500;
/** Tenants decide how large objects are, and a page is parsed in one piece. A larger one is asked for again in parts. */
const PAGE_BYTES = 4 * 2 ** 20;
const MAX_RESTARTS = 2;
/** All the pages of a list get this many times the deadline of one call. */
const LIST_TIMEOUTS = 10;

const pageSchema = z.object({
  metadata: z.object({ resourceVersion: z.string().default(''), continue: z.string().optional() }),
  items: z.array(z.unknown()).nullable(),
});

const LABEL_KEY = /^([a-z\d.-]+\/)?[\w.-]+$/;
const LABEL_VALUE = /^[\w.-]*$/;

export function selectors({
  labels = {},
  labelSelector,
  fieldSelector,
}: Selection): Record<string, string | undefined> {
  const terms = Object.entries(labels).map(([key, value]) => {
    // Selectors have no escapes: a comma or an operator would change the question.
    if (!LABEL_KEY.test(key) || !LABEL_VALUE.test(value)) {
      throw new Error(`Cannot select by the label ${JSON.stringify(key)}: labels hold only letters, digits and . _ -`);
    }
    return `${key}=${value}`;
  });
  return { labelSelector: [...terms, labelSelector].filter(Boolean).join(',') || undefined, fieldSelector };
}

export async function listPage(
  transport: Transport,
  kind: Kind,
  options: Selection & Call & { limit: number; continue?: string; maxBytes?: number },
): Promise<z.infer<typeof pageSchema> & { bytes: number }> {
  const { body, bytes } = await transport.call({
    method: 'GET',
    path: collectionPath(kind, options.namespace),
    query: { ...selectors(options), limit: options.limit, continue: options.continue },
    accept: accept(kind, 'List'),
    signal: options.signal,
    maxBytes: options.maxBytes,
  });
  const page = pageSchema.safeParse(body);
  if (!page.success) throw transport.unusable(`sent something other than a list of ${kind.plural}`);
  return { ...page.data, bytes };
}

/** One consistent list. Items are converted page by page, so that what `convert` drops is never all in memory. */
export function listAll<Item>(
  transport: Transport,
  kind: Kind,
  options: Selection & Call,
  convert: (raw: unknown) => Item,
): Promise<{ items: Item[]; version: string }> {
  const { trusted, maxBytes } = transport.connection;
  return transport.within(transport.options.timeout * LIST_TIMEOUTS, options.signal, async (signal) => {
    let items: Item[] = [];
    let next: string | undefined;
    for (let restarts = 0, bytes = 0, limit = PAGE_SIZE; ;) {
      try {
        const request = { ...options, signal, limit, continue: next, ...(limit > 1 && { maxBytes: PAGE_BYTES }) };
        const page = await listPage(transport, kind, request).catch((error: unknown) => {
          if (!(error instanceof AnswerTooLarge) || limit === 1) throw error;
        });
        if (!page) {
          limit = Math.ceil(limit / 8);
          continue;
        }
        if (page.bytes < PAGE_BYTES / 4) limit = Math.min(limit * 2, PAGE_SIZE);
        if ((bytes += page.bytes) > maxBytes && !trusted) throw transport.tooLarge();
        for (const raw of page.items ?? []) items.push(convert(raw));
        next = page.metadata.continue;
        if (!next) return { items, version: page.metadata.resourceVersion };
      } catch (error) {
        // The snapshot behind the earlier pages was compacted away.
        if (!isExpired(error) || ++restarts > MAX_RESTARTS) throw error;
        [items, next] = [[], undefined];
      }
    }
  });
}
