import type { App } from '@belay/controller';
import { effectiveMode, type FluxMode } from '@belay/flux';
import { isTerminating, messageOf, metadataOnly, Namespaces, type Cache, type KubeObject } from '@belay/k8s';
import { briefly, type Review } from './admission/admission';
import type { Admitted } from './admission/review';

const NamespaceNames = metadataOnly(Namespaces);

/** Which HelmReleases Belay has been asked to look after. */
export class FluxModes {
  readonly #namespaces: Cache<KubeObject>;

  constructor(private readonly app: App) {
    this.#namespaces = app.watch(NamespaceNames);
  }

  /** While this is so, the API server need not send the guard any HelmRelease. */
  get isOffEverywhere(): boolean {
    const { flux } = this.app.settings;
    return flux === 'off' && this.#namespaces.all().every((namespace) => effectiveMode(flux, namespace) === 'off');
  }

  /** Calls the listener when `isOffEverywhere` changes. */
  onChange(listener: () => void): void {
    let last = this.isOffEverywhere;
    this.#namespaces.onChange(() => {
      const now = this.isOffEverywhere;
      if (now !== last) listener();
      last = now;
    });
  }

  /** Reads the namespace live: whoever has just annotated it expects their next write to show that. */
  async of(
    namespace: string,
    release: Admitted,
    { log, signal }: Review,
  ): Promise<{ mode: FluxMode; isNamespaceGoing: boolean }> {
    const { client, clock, settings } = this.app;
    const key = { name: namespace };
    const live = await briefly(clock, signal, (signal) => client.get(NamespaceNames, key, { signal })).catch(
      (error: unknown) => {
        log.warn({ namespace, error: messageOf(error) }, 'cannot read a namespace; going by the cache');
        return this.#namespaces.cached(key);
      },
    );
    return { mode: effectiveMode(settings.flux, live, release), isNamespaceGoing: !live || isTerminating(live) };
  }
}
