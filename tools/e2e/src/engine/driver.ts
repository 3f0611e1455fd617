import * as engine from '@belay/engine';
import type { Helm, HelmTarget, RenderRequest } from '@belay/helm';
import { systemClock, type Key } from '@belay/k8s';
import { sourceOf } from '@belay/values';

export interface DriverOptions extends Partial<engine.DeployRequest> {
  values?: Record<string, unknown>;
  crds?: 'Skip' | 'Create' | 'CreateReplace' | 'Upgrade';
  render?: Pick<RenderRequest, 'postRenderers' | 'postRenderHooks' | 'omitsSecrets'>;
  /** Values from a Secret, which `values` override. */
  secretValues?: Record<string, unknown>;
}

const DEFAULTS = { timeout: 120_000, wait: true, maxHistory: 10 };

/** Drives the engine for one release as a controller would, with the state that it would keep in the Ownership record. */
export class EngineDriver {
  /** What was last saved. It outlives each operation, as a record outlives a crash. */
  state: engine.EngineState = {};
  /** What the engine said that it was waiting for. */
  readonly waits: string[] = [];
  /** Called before each save. A test throws from it to lose the lock. */
  onSave: (state: engine.EngineState) => void = () => {};
  private readonly watches = new engine.ObjectWatches();
  private stop = new AbortController();

  constructor(
    private readonly helm: Helm,
    private readonly target: Pick<HelmTarget, 'kubeconfig'> & { release: Required<Key> },
    private readonly clients: engine.ReleaseClients,
  ) {}

  /** Stops the operations that are running, as a crash does. They reject. */
  interrupt(): void {
    this.stop.abort(new Error('interrupted'));
    this.stop = new AbortController();
  }

  async deploy(chart: Buffer, options: DriverOptions = {}): Promise<Awaited<ReturnType<typeof engine.deploy>>> {
    const { values = {}, crds = 'Upgrade', render, secretValues, ...request } = { ...DEFAULTS, ...options };
    const locked = this.locked();
    const target = { ...this.target, signal: locked.signal };
    const inputs = {
      chart,
      values: [...(secretValues ? [sourceOf(secretValues, true)] : []), sourceOf(values)],
      ...render,
    };
    const found = crds === 'Skip' ? { ok: true as const, files: [] } : await this.helm.crds(target, inputs);
    if (!found.ok) return found;
    const rendered = await engine.renderWithCrds(locked, {
      ...request,
      files: found.files,
      policy: crds === 'Skip' ? 'Create' : crds,
      render: (next) => this.helm.render(target, { ...inputs, ...next }),
    });
    if (!rendered.ok) return rendered;
    return engine.deploy(locked, rendered.release, {
      ...request,
      crdNames: rendered.crds.names,
    });
  }

  resume(options: Partial<engine.EngineOptions> = {}): ReturnType<typeof engine.resume> {
    return engine.resume(this.locked(), { ...DEFAULTS, ...options });
  }

  rollBack(to: number, options: Partial<engine.DeployRequest> = {}): ReturnType<typeof engine.rollBack> {
    return engine.rollBack(this.locked(), to, { ...DEFAULTS, ...options });
  }

  test(options: Partial<Parameters<typeof engine.runTests>[1]> = {}): ReturnType<typeof engine.runTests> {
    return engine.runTests(this.locked(), { ...DEFAULTS, again: true, ...options });
  }

  uninstall(options: Partial<Parameters<typeof engine.uninstall>[1]> = {}): ReturnType<typeof engine.uninstall> {
    return engine.uninstall(this.locked(), { ...DEFAULTS, hooks: 'run', ...options });
  }

  locked(): engine.LockedRelease {
    const { signal } = this.stop;
    // Through JSON, as a record is stored.
    const copy = (state: engine.EngineState): engine.EngineState =>
      JSON.parse(JSON.stringify(state)) as engine.EngineState;
    return {
      ...this.clients,
      release: this.target.release,
      clock: systemClock,
      signal,
      watches: this.watches,
      state: copy(this.state),
      save: async (state) => {
        signal.throwIfAborted();
        this.onSave(state);
        this.state = await Promise.resolve(copy(state));
      },
      assertLocked: () => signal.throwIfAborted(),
      onWait: (wait) => wait && this.waits.push(wait.message),
    };
  }
}
