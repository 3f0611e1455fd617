import * as z from 'zod';
import type { ListingSource } from '../cache/listings';
import { permanent } from '../error';
import { limits } from '../limits';
import type { Lookup } from '../source';
import type { HttpResponse } from '../transport/http-client';
import { PublishedVersions } from '../versions/published';
import { isExactVersion } from '../versions/version';
import { parseAnswer, type RegistryClient } from './registry-client';

interface Tags {
  versions: PublishedVersions<{ version: string }>;
  count: number;
}

const pageSchema = z.object({ tags: z.array(z.string()).nullable() });

/** A tag cannot hold `+`, so Helm writes `_`. */
export function tagOf(version: string): string {
  return version.replaceAll('+', '_');
}

export function tagsOf(lookup: Lookup, registry: RegistryClient): ListingSource<Tags> {
  return {
    key: lookup.key('tags', registry.base.href),
    what: `the tags of ${registry.what}`,
    sizeOf: ({ count }) => count * 100,
    async fetch(_previous, signal) {
      const versions: { version: string }[] = [];
      let url: URL | undefined = new URL('tags/list', registry.base);
      for (let pages = 0; url; pages++) {
        if (pages === limits.tagPages) throw permanent(`${registry.what} has more than ${pages} pages of tags.`);
        url = await registry.fetch({ url, signal }, async (response): Promise<URL | undefined> => {
          if (response.status === 404) {
            throw permanent(`There is no chart at ${registry.what}. Check spec.chart.repository and spec.chart.name.`);
          }
          const body = await lookup.http.bodyOf(response, limits.registryAnswer);
          for (const tag of parseAnswer(body, pageSchema, response.url, 'tags').tags ?? []) {
            const version = tag.replaceAll('_', '+');
            // A tag such as 20240101, or a commit of digits only, would otherwise be the newest version.
            if (isExactVersion(version)) versions.push({ version });
          }
          return nextPage(response, registry);
        });
        if (versions.length > limits.versions) {
          throw permanent(`${registry.what} lists more than ${limits.versions} versions.`);
        }
      }
      return { versions: new PublishedVersions(versions), count: versions.length };
    },
  };
}

function nextPage(response: HttpResponse, registry: RegistryClient): URL | undefined {
  const link = /<([^<>]*)>[^,<]*\brel="?next\b/.exec(response.header('link') ?? '')?.[1];
  if (link === undefined) return undefined;
  const url = URL.parse(link, response.url.href);
  // The request for the next page carries the token, so it must stay on the registry's origin.
  if (url?.origin !== registry.base.origin) throw permanent(`The tags of ${registry.what} continue on another host.`);
  return url;
}
