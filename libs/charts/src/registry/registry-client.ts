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
  .transform((answer) => answer.access_token || answer.token)
  .pipe(z.string().regex(/^[!-~]{1,65536}$/));

/** The origin at which the registry in an oci:// URL answers. */
export function registryOrigin(url: URL, plainHttp: boolean, what = describeUrl(url)): string {
  const origin = URL.parse(`${plainHttp ? 'http' : 'https'}://${registryHost(url.host.toLowerCase())}`)?.origin;
  if (!origin) throw permanent(`Cannot fetch ${what}: that is not a registry's host.`);
  return origin;
}

/** One chart's repository in a registry. Answers the registry's challenges. */
export class RegistryClient {
  /** The repository's URL, which ends in a slash. `tags/list`, `manifests/` and `blobs/` are below it. */
  readonly base: URL;
  readonly #lookup: Lookup;
  readonly #path: string;

  /** `url` is oci://host/path, with no tag. `what` names the repository in messages. */
  constructor(
    lookup: Lookup,
    url: URL,
    readonly what: string,
  ) {
    this.#lookup = lookup;
    this.#path = url.pathname.slice(1);
    if (!this.#path.split('/').every((segment) => PATH_SEGMENT.test(segment))) {
      throw permanent(
        `Cannot fetch ${what}: that is not a valid name in a registry. Use lower-case letters, digits, ".", "_" and "-", and no tag.`,
      );
    }
    this.base = new URL(`/v2/${this.#path}/`, registryOrigin(url, lookup.plainHttp, what));
  }

  async fetch<T>(request: Omit<HttpRequest, 'authorization'>, readResponse: Read<T>): Promise<T> {
    const { authorizations } = this.#lookup;
    const key = this.#lookup.key('authorization', this.base.href);
    const cached = authorizations.get(key);
    let status = 0;
    const read: Read<T> = (response) => {
      status = response.status;
      return readResponse(response);
    };
    try {
      const first =
        (cached === undefined ? undefined : await this.#tryAuthorized({ ...request, authorization: cached }, read)) ??
        (await this.#lookup
          .http()
          .fetch({ ...request, retriesServerErrors: true }, (response) => outcomeOf(response, read)));
      if (!first.challenge) return first.result;

      const authorization = await this.#answer(first.challenge, first.response);
      authorizations.set(key, authorization);
      return await this.#lookup.http().fetch({ ...request, authorization, retriesServerErrors: true }, read);
    } catch (error) {
      // An expired token may also get a page that asks to sign in, or a closed connection.
      const isSuspect = status < 400 && !request.download.signal.aborted;
      if (isSuspect && authorizations.get(key) === cached) authorizations.delete(key);
      throw error;
    }
  }

  /**
   * Returns undefined if the request is refused with no challenge. Registries answer an expired token with 400, 403,
   * 404 or 500 too, and a request without one then gets the challenge.
   */
  #tryAuthorized<T>(request: HttpRequest, read: Read<T>): Promise<Outcome<T> | undefined> {
    return this.#lookup.http().fetch(request, (response) => {
      const isRefused = response.status >= 400 && !response.isCrossOrigin && !response.header('retry-after');
      const isInTrouble = response.status >= 500 && response.isCrossOrigin;
      return (isRefused && !challengeIn(response)) || isInTrouble ? undefined : outcomeOf(response, read);
    });
  }

  async #answer(challenge: Challenge, challenged: HttpResponse): Promise<string> {
    const http = this.#lookup.http();
    const { basic, identityToken, registryToken } = http.registryLogin(this.base) ?? {};
    if (challenge.scheme === 'basic') {
      if (!basic) throw http.errorFor(challenged);
      return basic;
    }
    if (registryToken) return `Bearer ${registryToken}`;

    // The token service is often on another host. It gets the password because the registry, which we trust, names it.
    const url = URL.parse(challenge.realm);
    if (!url || !isHttp(url) || (url.protocol === 'http:' && this.base.protocol === 'https:')) {
      throw permanent(`The registry of ${this.what} names a token service that is not an https:// URL.`);
    }
    // A registry behind a mirror or a prefix knows the repository by another name, which only its challenge has.
    const scopes = [...new Set([...(challenge.scope?.match(/\S+/g) ?? []), `repository:${this.#path}:pull`])];
    const what = `the token for ${this.what}`;
    const request: HttpRequest = { url, what, retriesServerErrors: true, download: challenged.request.download };
    if (identityToken) {
      request.method = 'POST';
      request.form = new URLSearchParams({
        grant_type: 'refresh_token',
        refresh_token: identityToken,
        service: challenge.service ?? '',
        client_id: 'belay',
        scope: scopes.join(' '),
      });
    } else {
      request.authorization = basic;
      if (challenge.service) url.searchParams.set('service', challenge.service);
      for (const scope of scopes) url.searchParams.append('scope', scope);
    }
    return http.fetch(request, async (response) => {
      // OAuth2 refuses a refresh token with 400.
      if ([401, 403, identityToken && 400].includes(response.status)) throw http.errorFor(challenged);
      return `Bearer ${parseAnswer(await http.bodyOf(response, limits.tokenAnswer), tokenSchema, what, 'a token')}`;
    });
  }
}

type Read<T> = (response: HttpResponse) => T | Promise<T>;
type Outcome<T> = { challenge: Challenge; response: HttpResponse } | { challenge?: undefined; result: T };

async function outcomeOf<T>(response: HttpResponse, read: Read<T>): Promise<Outcome<T>> {
  const challenge = challengeIn(response);
  return challenge ? { challenge, response } : { result: await read(response) };
}

function challengeIn(response: HttpResponse): Challenge | undefined {
  const isChallenged = response.status === 401 && !response.isCrossOrigin;
  return isChallenged ? parseChallenge(response.header('www-authenticate') ?? '') : undefined;
}

export function parseAnswer<T>(body: Buffer, schema: z.ZodType<T>, what: string, expected: string): T {
  const answer = schema.safeParse(parseJson(body.toString()));
  if (answer.success) return answer.data;
  throw permanent(`Cannot fetch ${what}: the server did not answer with ${expected}. Check spec.chart.repository.`);
}
