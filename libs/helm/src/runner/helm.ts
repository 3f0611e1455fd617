import type { CauseType } from '@belay/api';
import { abortable, messageOf, type Key, type Log } from '@belay/k8s';
import { cleanLine } from '../messages/clean';
import { explainFailure, type HelmError } from '../messages/failure';
import { kustomizeAll, locateKustomize } from '../post-render/kustomize';
import { postRenderRelease } from '../post-render/release';
import { Undecodable } from '../storage/codec';
import type { StoredRelease } from '../storage/release';
import { findCrds, printedIn, type CrdFile } from './chart-crds';
import { argumentsFor, type HelmCommand, type RenderOptions, type RenderRequest } from './commands';
import { assertNamesServer } from './kubeconfig';
import { launch, type Exit } from './process';
import { checkVersion, locateHelm } from './program';
import { renderedRelease, stubHistory } from './render';
import { Scratch } from './scratch';
import { sourcesFor } from './sources';

export interface HelmOptions {
  /** A path, or a name on PATH. */
  binary: string;
  /** The path or name of kustomize or kubectl, which only post-renderers need. By default, either one on PATH. */
  kustomize?: string;
  log: Log;
  onRun?: (run: { command: string; ok: boolean; seconds: number }) => void;
}

export interface HelmTarget {
  release: Key;
  /** Self-contained text, with the identity to impersonate. */
  kubeconfig: string;
  /** Kills helm. The call then rejects with the signal's reason. */
  signal: AbortSignal;
  /** The log of the reconcile that asked for the run. It replaces the runner's own. */
  log?: Log;
}

export type HelmResult<T> = ({ ok: true } & T) | ({ ok: false } & HelmError);

/** Renders charts with the real helm, version 3 or 4. It writes nothing to a cluster. */
export class Helm {
  #check: Promise<void> | undefined;

  private constructor(
    private readonly path: string,
    private readonly options: HelmOptions,
  ) {}

  /** Checks that the binary exists, but starts no process: its version is asked on first use. */
  static async open(options: HelmOptions): Promise<Helm> {
    return new Helm(await locateHelm(options.binary), options);
  }

  /** The revision that an install or an upgrade would store, post-rendered. */
  async render(target: HelmTarget, request: RenderRequest): Promise<HelmResult<{ release: StoredRelease }>> {
    const { postRenderers = [], postRenderHooks = false, timeout } = request;
    const { signal } = target;
    const command = { ...request, name: 'render' } as const;
    const result = await this.#run(target, command);
    if (!result.ok) return result;
    try {
      const release = renderedRelease(result.output, request);
      if (postRenderers.length === 0) return { ok: true, release };
      const run = { kustomize: await locateKustomize(this.options.kustomize), timeout, signal };
      const kustomize = (manifest: string): Promise<string> => kustomizeAll(manifest, postRenderers, run);
      return { ok: true, release: await postRenderRelease(release, postRenderHooks, kustomize) };
    } catch (error) {
      signal.throwIfAborted();
      const text = error instanceof Undecodable ? `helm's output cannot be read: ${error.message}` : messageOf(error);
      return failure(cleanLine(text, await sourcesFor(target.release, command)), 'RenderFailed');
    }
  }

  /** The files in `crds/` of a chart, and of those of its subcharts that these values leave on. */
  async crds(target: HelmTarget, options: RenderOptions): Promise<HelmResult<{ files: CrdFile[] }>> {
    const found = await findCrds(options.chart).catch(messageOf);
    if (typeof found === 'string') return failure(found, 'RenderFailed');
    const { files, outline } = found;
    if (!outline) return { ok: true, files };
    const result = await this.#run(target, { ...options, name: 'template', chart: outline });
    return result.ok ? { ok: true, files: printedIn(result.output, files) } : result;
  }

  async #run(target: HelmTarget, command: HelmCommand): Promise<HelmResult<{ output: string }>> {
    const { release, signal, log = this.options.log } = target;
    const exit = await this.#execute(target, command).catch(messageOf);
    signal.throwIfAborted();
    if (typeof exit === 'string') return failure(cleanLine(`cannot run helm: ${exit}`), 'HelmFailed');
    const { status, stdout, stderr, seconds } = exit;
    const run = { command: command.name === 'render' ? command.mode : command.name, ok: status === 0, seconds };
    log.debug(run, 'helm ended');
    this.options.onRun?.(run);
    if (run.ok) return { ok: true, output: stdout };
    const error = explainFailure(stderr, await sourcesFor(release, command));
    return error ? { ok: false, ...error } : failure(describeExit(status), 'HelmFailed');
  }

  async #execute(
    { release, kubeconfig, signal }: HelmTarget,
    command: HelmCommand,
  ): Promise<Exit & { seconds: number }> {
    assertNamesServer(kubeconfig);
    await abortable(this.#checkVersion(), signal);
    return Scratch.use(async (scratch) => {
      const args = await argumentsFor(command, { release, kubeconfig, scratch });
      const env = command.name === 'render' ? await stubHistory(command, release, scratch) : undefined;
      const start = performance.now();
      const exit = await launch({ argv: [this.path, ...args], env, scratch, signal });
      return { ...exit, stderr: scratch.withoutPaths(exit.stderr), seconds: (performance.now() - start) / 1000 };
    });
  }

  /** Only a success is cached, so that a helm that has been fixed is used without a restart. */
  #checkVersion(): Promise<void> {
    return (this.#check ??= checkVersion(this.path).catch((error: unknown) => {
      this.#check = undefined;
      throw error;
    }));
  }
}

function failure(message: string, type: CauseType): HelmResult<never> {
  return { ok: false, message, cause: { type } };
}

/** Describes an exit with no error line. The output is not quoted, because it may hold anything, including values. */
function describeExit(status: Exit['status']): string {
  if (status === 'SIGKILL') return 'helm was killed, perhaps for lack of memory';
  return `helm ended with ${typeof status === 'number' ? `exit status ${status}` : status} and gave no reason`;
}
