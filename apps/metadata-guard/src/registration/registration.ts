import { isDeepStrictEqual } from 'node:util';
import { GUARD_CONFIGURATION } from '@belay/api';
import type { App, ReconcileContext } from '@belay/controller';
import { isAlreadyExists, unlessChanged, withMetadata, type WebhookConfiguration } from '@belay/k8s';
import type { Admission } from '../admission/admission';
import { entriesFor, laterRegistrar, REGISTRAR_ANNOTATION, type Entries, type Terms } from './configuration';
import { isOwnedBy, withOwner } from './owner';

/** Between two writes, so that a quarrel with another controller stays slow. */
const PAUSE = 1_000;

const KEY = { name: GUARD_CONFIGURATION };

export interface Synced {
  /** The configuration as it was left. Undefined if a race was lost. */
  live: WebhookConfiguration | undefined;
  againIn: number;
}

/**
 * Keeps one webhook configuration. Replicas can want different things, as during a rollout of new settings. Then the
 * one that started last has its way for as long as it lives.
 */
export class Registration {
  readonly #app: App;
  readonly #admission: Admission;
  readonly #stamp: string;
  #lastWrite = -Infinity;

  constructor(app: App, admission: Admission) {
    this.#app = app;
    this.#admission = admission;
    this.#stamp = `${new Date(app.clock.now()).toISOString()} ${app.replicas.self}`;
  }

  onChange(listener: () => void): void {
    this.#app.watch(this.#admission.configuration, { fieldSelector: `metadata.name=${KEY.name}` }).onChange(listener);
    this.#admission.onChange(listener);
  }

  read({ signal }: ReconcileContext): Promise<WebhookConfiguration | undefined> {
    return this.#app.client.get(this.#admission.configuration, KEY, { signal });
  }

  /** `live` must have been read before anything that went into `terms`: then no write can undo a better-informed one. */
  async sync(live: WebhookConfiguration | undefined, terms: Terms, pass: ReconcileContext): Promise<Synced> {
    const { replicas, clock, settings } = this.#app;
    const wanted = entriesFor(this.#admission, await this.#admission.webhooks(pass.signal), terms, live);
    const isRight = live && isDeepStrictEqual(live.webhooks ?? [], wanted) && isOwnedBy(live, settings.webhookOwner);
    if (isRight) return { live, againIn: Infinity };

    const later = live && laterRegistrar(live, this.#stamp);
    if (later && (await replicas.isAlive(later, pass.signal))) {
      pass.log.debug({ registrar: later }, 'leaving the webhook configuration to a later replica');
      return { live, againIn: settings.recheck };
    }
    const pause = this.#lastWrite + PAUSE - clock.monotonic();
    if (pause > 0) return { live, againIn: pause };

    const written = await this.#write(live, wanted, pass.signal);
    if (!written) return { live: undefined, againIn: 0 };
    this.#lastWrite = clock.monotonic();
    pass.log.info({ kind: this.#admission.configuration.kind, ...KEY }, 'wrote the webhook configuration');
    return { live: written, againIn: Infinity };
  }

  async #write(
    read: WebhookConfiguration | undefined,
    webhooks: Entries,
    signal: AbortSignal,
  ): Promise<WebhookConfiguration | undefined> {
    const { client, settings } = this.#app;
    const kind = this.#admission.configuration;
    const stamp = { [REGISTRAR_ANNOTATION]: this.#stamp };
    const owned = settings.webhookOwner !== undefined && {
      ownerReferences: await withOwner(client, settings.webhookOwner, read?.metadata.ownerReferences ?? [], signal),
    };
    if (!read) {
      const draft = { metadata: { ...KEY, ...owned, annotations: stamp }, webhooks };
      return client.create(kind, draft, { signal }).catch((error: unknown) => {
        if (isAlreadyExists(error)) return undefined;
        throw error;
      });
    }
    const annotations = { ...read.metadata.annotations, ...stamp };
    const change = unlessChanged(withMetadata({ ...read, webhooks }, { ...owned, annotations }));
    const result = await client.patch(kind, read, change, { signal });
    if (result.outcome === 'gone') return undefined;
    // A server that drops what it does not know stores nothing, and that is no lost race.
    const isLost =
      result.outcome === 'unchanged' && result.object.metadata.resourceVersion !== read.metadata.resourceVersion;
    return isLost ? undefined : result.object;
  }
}
