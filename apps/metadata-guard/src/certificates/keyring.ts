import type { Clock } from '@belay/k8s';
import { certificatesIn, toPem, canVerify, type Identity } from './identity';

/** A replaced identity stays in the bundle for this many propagation delays, for replicas that are slower to change. */
const OVERLAP = 6;

/**
 * Changes identities in an order in which no call fails: the new authority joins the old one in the bundle, the API
 * servers get time to hear of it, the new certificate is shown, and only later does the old authority leave.
 */
export class Keyring {
  #offered: Identity | undefined;
  #serving: Identity | undefined;
  #trustedSince: number | undefined;
  #retired: { identity: Identity; until: number } | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly propagationDelay: number,
    private readonly serve: (identity: Identity) => void,
  ) {}

  get serving(): Identity | undefined {
    return this.#serving;
  }

  /** Takes the identity that the Secret holds now. The first one is served at once, since there is nothing better. */
  offer(identity: Identity): void {
    if (identity.cert !== this.#offered?.cert) this.#trustedSince = undefined;
    this.#offered = identity;
    if (!this.#serving) this.#change(identity);
  }

  /** What the API server should trust, as PEM. Undefined if the issuer names no authority. */
  bundle(): string | undefined {
    const authorities = this.#offered?.authorities ?? [];
    if (authorities.length === 0) return undefined;
    const retired = this.#retired && this.clock.monotonic() < this.#retired.until ? this.#retired.identity : undefined;
    const others = [this.#serving, retired].flatMap((identity) =>
      identity && !canVerify(authorities, identity) ? identity.authorities : [],
    );
    return toPem([...authorities, ...others]);
  }

  /** Takes the next step that the registered bundles allow. Returns the time until another may be due. */
  advance(registered: string[]): number {
    const [offered, serving, now] = [this.#offered, this.#serving, this.clock.monotonic()];
    if (offered && serving && offered.cert !== serving.cert) {
      this.#trustedSince = isTrusted(registered, offered) ? (this.#trustedSince ?? now) : undefined;
      if (this.#trustedSince !== undefined) {
        const canWait = isTrusted(registered, serving) && serving.expires > this.clock.now() + this.propagationDelay;
        const wait = this.#trustedSince + this.propagationDelay - now;
        if (canWait && wait > 0) return wait;
        this.#change(offered);
      }
    }
    return this.#retired && now < this.#retired.until ? this.#retired.until - now : Infinity;
  }

  #change(identity: Identity): void {
    this.serve(identity);
    const until = this.clock.monotonic() + OVERLAP * this.propagationDelay;
    this.#retired = this.#serving && { identity: this.#serving, until };
    this.#serving = identity;
  }
}

/** With an empty bundle the API server goes by its system's authorities, which we cannot see. */
export function isTrusted(bundles: string[], identity: Identity): boolean {
  return bundles.every((bundle) => bundle === '' || canVerify(certificatesIn(bundle), identity));
}
