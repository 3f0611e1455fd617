import * as z from 'zod';
import type { ListingSource } from '../cache/listings';
import { permanent } from '../error';
import { formatSize, limits } from '../limits';
import type { Lookup } from '../source';
import { isSameServer, type HttpResponse } from '../transport/http-client';
import { PublishedVersions } from '../versions/published';
import { isExactVersion } from '../versions/version';
import { parseAnswer, type RegistryClient } from './registry-client';

interface Tags {
  versions: PublishedVersions<{ version: string }>;
  /** Roughly how many bytes of memory they take. */
  size: number;
}

// A schema for the items would make an error for each of millions.
const isTexts = (tags: unknown): boolean => Array.isArray(tags) && tags.every((tag) => typeof tag === 'string');
const pageSchema = z.object({ tags: z.custom<string[]>(isTexts).nullish() });

/** A tag cannot hold `+`, so Helm writes `_`. */
export function tagOf(version: string): string {
  return version.replaceAll('+', '_');
}

export function tagsOf(lookup: Lookup, registry: RegistryClient): ListingSource<Tags> {
  const what = `the tags of ${registry.what}`;
  return {
    key: lookup.key('tags', registry.base.href),
    what,
    host: lookup.host,
    sizeOf: ({ size }) => size,
    async fetch(_previous, download) {
      const versions: { version: string }[] = [];
      let size = 0;
      const add = (page: Buffer): void => {
        for (const tag of parseAnswer(page, pageSchema, what, 'tags').tags ?? []) {
          const version = tag.replaceAll('_', '+');
          // A tag such as 20240101, or a commit of digits only, would otherwise be the newest version.
          if (!isExactVersion(version)) continue;
          versions.push({ version });
          size += 80 + version.length;
          if (versions.length > limits.versions || size > limits.listing) {
            const most = `${limits.versions} versions, or ${formatSize(limits.listing)} of them`;
            throw permanent(`${registry.what} lists more than ${most}.`);
          }
        }
      };

      let url: URL | undefined = new URL('tags/list', registry.base);
      for (let pages = 0; url; pages++) {
        if (pages === limits.tagPages) throw permanent(`${registry.what} has more than ${pages} pages of tags.`);
        url = await registry.fetch({ url, what, download }, async (response): Promise<URL | undefined> => {
          if (response.status === 404) {
            throw permanent(`There is no chart at ${registry.what}. Check spec.chart.repository and spec.chart.name.`);
          }
          const page = await lookup.http().bodyOf(response, limits.registryAnswer, size);
          // The shortest tag, `"0.0.0",`, takes 11 times its text.
          await download.reserve(size + 11 * page.length);
          add(page);
          return nextPage(response, registry);
        });
      }
      return { versions: new PublishedVersions(versions), size };
    },
  };
}

function nextPage(response: HttpResponse, registry: RegistryClient): URL | undefined {
  const links = [...(response.header('link') ?? '').matchAll(/<([^<>]*)>([^<]*)/g)];
  // Helm follows a link that does not say what it is.
  const link = links.find(([, , rest = '']) => /\brel="?next\b/.test(rest) || !rest.includes('rel='))?.[1];
  if (link === undefined) return undefined;
  const url = URL.parse(link, response.request.url.href);
  // The request for the next page carries the token, so it must stay on the registry.
  if (!url || !isSameServer(registry.base, url))
    throw permanent(`The tags of ${registry.what} continue on another host.`);
  return url;
}
