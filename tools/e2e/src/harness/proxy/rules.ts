import { deferred } from '../deferred';
import { matches, type Match } from '../match';
import type { ProxiedRequest } from './request';

/** Before a request is forwarded, before its reply is, or before each piece of a watch's stream is. */
export type ProxyStage = 'request' | 'reply' | 'events';

/** What the proxy does: continue, close the connection, or answer with this status in the API server's place. */
export type ProxyAction = 'pass' | 'drop' | number | { body: object };

export interface RuleOptions {
  /** How many requests it catches: one by default, `Infinity` until it is released. */
  times?: number;
  /** How many matching requests it lets by first. */
  skip?: number;
}

export interface ProxyRule {
  /** The first request that it caught. */
  readonly arrived: Promise<ProxiedRequest>;
  readonly caught: readonly ProxiedRequest[];
  /** Ends the rule, and lets the requests that it holds continue. */
  release(): void;
}

export type Effect = (context: {
  request: ProxiedRequest;
  released: Promise<void>;
}) => ProxyAction | Promise<ProxyAction>;

interface ActiveRule {
  stages: readonly ProxyStage[];
  apply(request: ProxiedRequest): Promise<ProxyAction>;
  release(): void;
}

/** The rules of one proxy, applied oldest first. */
export class Rules {
  private readonly entries = new Set<ActiveRule>();

  /** A rule counts as having `arrived` when its effect starts, or with `announce: 'after'` once that is done. */
  add(
    stages: readonly ProxyStage[],
    match: Match<ProxiedRequest>,
    { times = 1, skip = 0, announce = 'before' }: RuleOptions & { announce?: 'before' | 'after' },
    effect: Effect,
  ): ProxyRule {
    const arrived = deferred<ProxiedRequest>();
    const released = deferred();
    const caught: ProxiedRequest[] = [];
    let seen = 0;

    const release = (): void => {
      this.entries.delete(entry);
      released.resolve();
    };
    const apply = async (request: ProxiedRequest): Promise<ProxyAction> => {
      if (caught.length >= times || !matches(match, request) || ++seen <= skip) return 'pass';
      caught.push(request);
      if (announce === 'before') arrived.resolve(request);
      const action = await effect({ request, released: released.promise });
      arrived.resolve(request);
      return action;
    };
    const entry = { stages, apply, release };
    this.entries.add(entry);
    return { arrived: arrived.promise, caught, release };
  }

  async actionFor(stage: ProxyStage, request: ProxiedRequest): Promise<ProxyAction> {
    for (const entry of this.entries) {
      const action = entry.stages.includes(stage) ? await entry.apply(request) : 'pass';
      if (action !== 'pass') return action;
    }
    return 'pass';
  }

  releaseAll(): void {
    for (const entry of this.entries) entry.release();
  }
}
