import { INSTANCE_ANNOTATION, type Release } from '@belay/api';
import type { ArtifactRelay } from '@belay/charts';
import { readSettings, type Settings } from '@belay/controller';
import { Helm, quotableValues, type HelmTarget } from '@belay/helm';
import { InputResolver, liveReader, type Desired, type Inputs } from '@belay/inputs';
import { silentLog, systemClock, type Client } from '@belay/k8s';
import { ensurePrograms } from '@belay/programs';
import { storageOf, type Tenancy } from '@belay/releases';
import { note } from '../terminal/output';

type StoredState = Pick<Parameters<InputResolver['resolve']>[0], 'record' | 'history' | 'storage'>;

/** Resolves and renders Releases on the user's machine, with the deployer's own code and settings. */
export class Renderer {
  private readonly settings: Omit<Settings, keyof Tenancy> & Tenancy;
  readonly signal = new AbortController().signal;
  private readonly inputs: InputResolver;
  private opening?: Promise<Helm>;

  /** `source` reads the Secrets, ConfigMaps, CatalogEntries and Flux sources that Releases name. */
  constructor(
    private readonly source: Pick<Client, 'get'>,
    tenancy: Tenancy,
    relay: ArtifactRelay,
  ) {
    const { BELAY_KUSTOMIZE, BELAY_RENDER_TIMEOUT } = process.env;
    this.settings = { ...readSettings({ BELAY_KUSTOMIZE, BELAY_RENDER_TIMEOUT }), ...tenancy };
    const { settings } = this;
    this.inputs = new InputResolver({ client: source, clock: systemClock, log: silentLog, settings, relay });
  }

  helm(): Promise<Helm> {
    const open = async (): Promise<Helm> => {
      const binary = await findHelm();
      const { kustomize, renderTimeout: timeout } = this.settings;
      return Helm.open({ binary, kustomize, timeout, log: silentLog });
    };
    return (this.opening ??= open());
  }

  targetOf(release: Release, kubeconfig?: string): HelmTarget {
    const fetch = this.inputs.schemaFetcher(release.metadata.namespace);
    return { release: storageOf(release), kubeconfig, signal: this.signal, fetch };
  }

  resolve(given: Release, stored: StoredState): Promise<Desired> {
    // The deployer waits for the catalog after a change of an entry. Here the entry counts as it is.
    const { [INSTANCE_ANNOTATION.entry]: _, ...annotations } = given.metadata.annotations ?? {};
    const release = { ...given, metadata: { ...given.metadata, annotations } };
    // A Flux source is read as the user, whose own permissions decide.
    const reader = liveReader(this.source, () => Promise.resolve(true));
    return this.inputs.resolve({ ...stored, reader, release, notBefore: 0, mayDeploy: false, log: silentLog });
  }

  async open(
    inputs: Inputs,
  ): Promise<{ chart: Buffer; values: Awaited<ReturnType<Inputs['values']>>; clear: Set<string> }> {
    const [chart, values] = await Promise.all([inputs.chart.archive(this.signal), inputs.values()]);
    return { chart, values, clear: new Set(quotableValues(values)) };
  }
}

/** The helm that `BELAY_HELM` names, or else one from PATH or the cache, which is fetched if need be. */
export async function findHelm(signal?: AbortSignal): Promise<string> {
  return process.env.BELAY_HELM || (await ensurePrograms(['helm'], { onProgress: note, signal })).helm;
}
