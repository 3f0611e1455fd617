import { parseJson } from '@belay/k8s';
import * as z from 'zod';
import { describeUrl, permanent } from '../error';
import { limits } from '../limits';
import type { Lookup } from '../source';
import { registryHost } from '../transport/credentials';
import { isHttp, type HttpRequest, type HttpResponse } from '../transport/http-client';
import { parseChallenge, type Challenge } from './challenge';

const PATH_SEGMENT = /^[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*$/;

const tokenSchema = z
  .object({ token: z.string().nullish(), access_token: z.string().nullish() })
  .transform((answer) => answer.token || answer.access_token)
  .pipe(z.string().regex(/^[!-~]{1,65536}$/));

/** The origin at which the registry in an oci:// URL answers. */
export function registryOrigin(url: URL, plainHttp: boolean): string {
  const origin = URL.parse(`${plainHttp ? 'http' : 'https'}://${registryHost(url.host.toLowerCase())}`)?.origin;
  if (!origin) throw permanent(`${describeUrl(url)} does not name a registry's host.`);
  return origin;
}

/** One chart's repository in a registry. Answers the registry's challenges. */
export class RegistryClient {
  /** Names the repository in messages. */
  readonly what: string;
  /** The repository's URL, which ends in a slash. `tags/list`, `manifests/` and `blobs/` are below it. */
  readonly base: URL;
  readonly #lookup: Lookup;
  readonly #path: string;

  /** `url` is oci://host/path, with no tag. */
  constructor(lookup: Lookup, url: URL) {
    this.#lookup = lookup;
    this.#path = url.pathname.slice(1);
    this.what = describeUrl(url);
    if (!this.#path.split('/').every((segment) => PATH_SEGMENT.test(segment))) {
      throw permanent(
        `${this.what} is not a valid name in a registry. Use lower-case letters, digits, ".", "_" and "-", and no tag.`,
      );
    }
    this.base = new URL(`/v2/${this.#path}/`, registryOrigin(url, lookup.plainHttp));
  }

  async fetch<T>(
    request: Omit<HttpRequest, 'authorization'>,
    read: (response: HttpResponse) => T | Promise<T>,
  ): Promise<T> {
    const { http, authorizations } = this.#lookup;
    const key = this.#lookup.key('authorization', this.base.href);

    // An expired token is challenged like none at all, so its lifetime needs no tracking.
    const first = await http.fetch({ ...request, authorization: authorizations.get(key) }, async (response) => {
      const isChallenged = response.status === 401 && !response.isCrossOrigin;
      const challenge = isChallenged ? parseChallenge(response.header('www-authenticate') ?? '') : undefined;
      return challenge ? { challenge, response } : { result: await read(response) };
    });
    if (!first.challenge) return first.result;

    const authorization = await this.#answer(first.challenge, first.response, request.signal);
    authorizations.set(key, authorization);
    return http.fetch({ ...request, authorization }, read);
  }

  async #answer(challenge: Challenge, challenged: HttpResponse, signal: AbortSignal): Promise<string> {
    const { http } = this.#lookup;
    const login = http.registryLogin(this.base);
    if (challenge.scheme === 'basic') {
      if (!login) throw http.errorFor(challenged);
      return login;
    }

    // The token service is often on another host. It gets the password because the registry, which we trust, names it.
    const url = URL.parse(challenge.realm);
    if (!url || !isHttp(url) || (url.protocol === 'http:' && this.base.protocol === 'https:')) {
      throw permanent(`The registry of ${this.what} names a token service that is not an https:// URL.`);
    }
    if (challenge.service) url.searchParams.set('service', challenge.service);
    url.searchParams.set('scope', `repository:${this.#path}:pull`);
    return http.fetch({ url, authorization: login, signal }, async (response) => {
      if (response.status === 401 || response.status === 403) throw http.errorFor(challenged);
      return `Bearer ${parseAnswer(await http.bodyOf(response, limits.registryAnswer), tokenSchema, url, 'a token')}`;
    });
  }
}

export function parseAnswer<T>(body: Buffer, schema: z.ZodType<T>, url: URL, expected: string): T {
  const answer = schema.safeParse(parseJson(body.toString()));
  if (answer.success) return answer.data;
  throw permanent(`${describeUrl(url)} did not answer with ${expected}. Check spec.chart.repository.`);
}
