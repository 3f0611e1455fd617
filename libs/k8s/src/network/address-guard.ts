import type { LookupAddress, LookupOptions } from 'node:dns';
import { lookup } from 'node:dns/promises';
import type { LookupFunction } from 'node:net';
import { hostOf, parseAddress } from './address';
import { isLinkLocal } from './link-local';

/** The message names the host as it was given, and never what it resolved to. */
export class AddressRefused extends Error {
  override readonly name = 'AddressRefused';

  constructor(host: string) {
    super(`${host} is a link-local or cloud metadata address, which only a trusted namespace may name`);
  }
}

export interface AddressGuardOptions {
  /** Is given names as well as addresses. */
  refuses?: (host: string) => boolean;
  resolve?: (name: string, options: LookupOptions) => Promise<LookupAddress[]>;
}

/**
 * Keeps a URL that an untrusted namespace names from reaching a link-local address. A direct connection needs both
 * `checkLiteral` and `lookup`, and one through a proxy needs `checkBehindProxy`. Each redirect is a new URL to check.
 */
export class AddressGuard {
  readonly #refuses: NonNullable<AddressGuardOptions['refuses']>;
  readonly #resolve: NonNullable<AddressGuardOptions['resolve']>;

  constructor({ refuses = isLinkLocal, resolve = resolveAll }: AddressGuardOptions = {}) {
    this.#refuses = refuses;
    this.#resolve = resolve;
  }

  /** Throws AddressRefused for a host that needs no DNS to be refused. A socket calls no `lookup` for an address. */
  checkLiteral(url: URL): void {
    if (this.#refuses(hostOf(url))) throw new AddressRefused(url.hostname);
  }

  /** For a socket's options. The socket dials the addresses that were checked, so a second DNS answer changes nothing. */
  readonly lookup: LookupFunction = (name, options, callback) => {
    this.#allowed(name, options).then(
      (addresses) => {
        const [first] = addresses;
        if (options.all || !first) callback(null, addresses);
        else callback(null, first.address, first.family);
      },
      (error: NodeJS.ErrnoException) => callback(error, []),
    );
  };

  /**
   * A proxy resolves names itself, so the address that it dials cannot be checked. This refuses what is link-local as
   * seen from here. A name that does not resolve here passes, because in many closed networks only the proxy has DNS.
   */
  async checkBehindProxy(url: URL): Promise<void> {
    this.checkLiteral(url);
    if (parseAddress(hostOf(url))) return;
    await this.#allowed(url.hostname, {}).catch((error: unknown) => {
      if (error instanceof AddressRefused) throw error;
    });
  }

  /** One refused address refuses the name, since a socket tries each in turn. */
  async #allowed(name: string, options: LookupOptions): Promise<LookupAddress[]> {
    const addresses = await this.#resolve(name, options);
    if (addresses.some(({ address }) => this.#refuses(address))) throw new AddressRefused(name);
    return addresses;
  }
}

function resolveAll(name: string, options: LookupOptions): Promise<LookupAddress[]> {
  return lookup(name, { ...options, all: true });
}
