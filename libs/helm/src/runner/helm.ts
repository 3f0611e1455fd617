import type { Duplex } from 'node:stream';
import type { Cause } from '@belay/api';
import { abortable, messageOf, type Key, type Log } from '@belay/k8s';
import { cleanLine } from '../messages/clean';
import { explainFailure, type HelmError } from '../messages/failure';
import { kustomizeAll, locateKustomize, postRender } from '../post-render/kustomize';
import { answerRelay } from '../post-render/relay';
import { postRenderRelease } from '../post-render/release';
import { MAX_UNPACKED_MIB, Undecodable } from '../storage/codec';
import type { StoredRelease } from '../storage/release';
import { findCrds, printedIn, type CrdFile } from './chart-crds';
import {
  argumentsFor,
  type DeployOptions,
  type HelmCommand,
  type RenderOptions,
  type RenderRequest,
  type RollbackOptions,
  type RunOptions,
  type UninstallOptions,
} from './commands';
import { assertNamesServer } from './kubeconfig';
import { launch, readTail, type Exit } from './process';
import { locateHelm, probeHelm, type HelmMajor } from './program';
import { renderedRelease, stubHistory } from './render';
import { Scratch } from './scratch';
import { Slots } from './slots';
import { sourcesFor } from './sources';

/** On SIGTERM, helm needs about a second to mark its revision failed. */
const DEFAULT_KILL_AFTER = 5000;

export interface HelmOptions {
  /** A path, or a name on PATH. */
  binary: string;
  /** The path or name of kustomize or kubectl, which only post-renderers need. By default, either one on PATH. */
  kustomize?: string;
  concurrency: number;
  log: Log;
  onRun?: (run: { command: string; ok: boolean; seconds: number }) => void;
}

export interface HelmTarget {
  release: Key;
  /** Self-contained text, with the identity to impersonate. */
  kubeconfig: string;
  /** Sends SIGTERM, and SIGKILL `killAfter` milliseconds later. */
  signal: AbortSignal;
  killAfter?: number;
  /** The log of the reconcile that asked for the run. It replaces the runner's own. */
  log?: Log;
}

export type HelmFailure = { ok: false; aborted: boolean } & HelmError;
export type HelmResult = { ok: true } | HelmFailure;

interface Ended extends Exit {
  seconds: number;
  /** What a post-renderer threw. */
  renderError?: unknown;
}

/**
 * Runs the real helm, version 3 or 4. An operation never throws, and resolves only when its process has ended.
 * Its result is what helm said: read the release's storage to learn what happened.
 */
export class Helm {
  readonly #slots: Slots;
  #major: Promise<HelmMajor> | undefined;

  private constructor(
    private readonly path: string,
    private readonly options: HelmOptions,
  ) {
    this.#slots = new Slots(options.concurrency);
  }

  /** Checks that the binary exists, but starts no process: its version is asked on first use. */
  static async open(options: HelmOptions): Promise<Helm> {
    return new Helm(await locateHelm(options.binary), options);
  }

  get waiting(): number {
    return this.#slots.waiting;
  }

  get running(): number {
    return this.#slots.running;
  }

  /**
   * Runs `work` within the concurrency limit. Take a release's lock inside `work`, so that no lock is held while
   * queueing.
   */
  slot<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return this.#slots.use(signal, work);
  }

  deploy(target: HelmTarget, options: DeployOptions): Promise<HelmResult> {
    return options.mode === 'install'
      ? this.#install(target, options)
      : this.#run(target, { ...options, name: 'upgrade' });
  }

  /** The revision that an install or an upgrade would store, post-rendered. It writes nothing to the cluster. */
  async render(
    target: HelmTarget,
    request: RenderRequest,
  ): Promise<{ ok: true; release: StoredRelease } | HelmFailure> {
    const { postRenderers = [], postRenderHooks = false, timeout } = request;
    const { signal } = target;
    const command = { ...request, name: 'render' } as const;
    // A template that loops ignores SIGTERM, and there is nothing to clean up.
    const result = await this.#runForOutput({ ...target, killAfter: 0 }, command);
    if (!result.ok) return result;
    try {
      const release = renderedRelease(result.output, request);
      if (postRenderers.length === 0) return { ok: true, release };
      const run = { kustomize: await locateKustomize(this.options.kustomize), timeout, signal };
      return {
        ok: true,
        release: await postRenderRelease(release, postRenderHooks, (manifest) =>
          kustomizeAll(manifest, postRenderers, run),
        ),
      };
    } catch (error) {
      const message = cleanLine(
        error instanceof Undecodable ? `helm's output cannot be read: ${error.message}` : messageOf(error),
        await sourcesFor(target.release, command),
      );
      return { ok: false, aborted: signal.aborted, message, cause: { type: 'RenderFailed' } };
    }
  }

  /** The files in `crds/` of a chart, and of those of its subcharts that these values leave on. */
  async crds(target: HelmTarget, options: RenderOptions): Promise<{ ok: true; files: CrdFile[] } | HelmFailure> {
    const found = await findCrds(options.chart).catch(messageOf);
    if (typeof found === 'string') return failure(found, { type: 'RenderFailed' });
    const { files, outline } = found;
    if (!outline) return { ok: true, files };
    const result = await this.#runForOutput(target, { ...options, name: 'template', chart: outline });
    return result.ok ? { ok: true, files: printedIn(result.output, files) } : result;
  }

  /** Does not wait for the objects to go. */
  uninstall(target: HelmTarget, options: UninstallOptions): Promise<HelmResult> {
    return this.#run(target, { ...options, name: 'uninstall' });
  }

  rollback(target: HelmTarget, options: RollbackOptions): Promise<HelmResult> {
    return this.#run(target, { ...options, name: 'rollback' });
  }

  test(target: HelmTarget, options: RunOptions): Promise<HelmResult> {
    return this.#run(target, { ...options, name: 'test' });
  }

  /** Helm asks to create the namespace even if it exists, and that is refused to the namespace's own admin. */
  async #install(target: HelmTarget, options: DeployOptions): Promise<HelmResult> {
    const result = await this.#run(target, { ...options, name: 'install' });
    if (result.ok || !options.createNamespace) return result;
    const { permission } = result.cause;
    if (permission?.resource !== 'namespaces' || permission.verb === 'get') return result;
    const again = await this.#install(target, { ...options, createNamespace: false });
    return !again.ok && again.cause.type === 'NamespaceMissing' ? result : again;
  }

  async #run(target: HelmTarget, command: HelmCommand): Promise<HelmResult> {
    const result = await this.#runForOutput(target, command);
    return result.ok ? { ok: true } : result;
  }

  async #runForOutput(target: HelmTarget, command: HelmCommand): Promise<{ ok: true; output: string } | HelmFailure> {
    const { release, signal, log = this.options.log } = target;
    const stopped = { ...failure(`helm ${command.name} was stopped`), aborted: true };

    let exit: Ended;
    try {
      exit = await this.#execute(target, command);
    } catch (error) {
      return signal.aborted ? stopped : failure(cleanLine(`cannot run helm: ${messageOf(error)}`));
    }

    const { status, output, seconds, renderError } = exit;
    const run = { command: command.name, ok: status === 0, seconds };
    log.debug(run, 'helm ended');
    this.options.onRun?.(run);

    if (run.ok) return { ok: true, output };
    if (signal.aborted) return stopped;
    const sources = await sourcesFor(release, command);
    if (renderError) return failure(cleanLine(messageOf(renderError), sources), { type: 'RenderFailed' });
    const error = explainFailure(output, { command: command.name, release }, sources);
    return error ? failure(error.message, error.cause) : failure(describeExit(command, status));
  }

  async #execute(target: HelmTarget, command: HelmCommand): Promise<Ended> {
    const { release, kubeconfig, signal, killAfter = DEFAULT_KILL_AFTER } = target;
    signal.throwIfAborted();
    assertNamesServer(kubeconfig);
    const major = await abortable(this.#probe(), signal);
    const render = await this.#postRenderer(command, signal);

    return Scratch.use(async (scratch) => {
      const args = await argumentsFor(command, { release, kubeconfig, major, scratch });
      const start = performance.now();
      let rendering: Promise<unknown> | undefined;
      const onChannel = render && ((channel: Duplex): void => void (rendering = answerRelay(channel, render)));
      const capture = command.name === 'template' ? 'both' : 'stderr';
      const stdout = command.name === 'render' ? await scratch.anonymous() : undefined;
      const { status, output } = await launch({
        stdout,
        env: command.name === 'render' ? await stubHistory(command, release, scratch) : undefined,
        argv: [this.path, ...args],
        scratch,
        signal,
        killAfter,
        capture,
        onChannel,
      });
      const seconds = (performance.now() - start) / 1000;
      return {
        status,
        output:
          stdout && status === 0 ? await readTail(stdout, MAX_UNPACKED_MIB * 2 ** 20) : scratch.withoutPaths(output),
        seconds,
        renderError: await rendering,
      };
    });
  }

  async #postRenderer(
    command: HelmCommand,
    signal: AbortSignal,
  ): Promise<((manifest: string) => Promise<string>) | undefined> {
    const renderers = command.name === 'install' || command.name === 'upgrade' ? command.postRenderers : undefined;
    if (!renderers?.length) return undefined;
    const kustomize = await locateKustomize(this.options.kustomize);
    return (manifest) => postRender(manifest, renderers, { kustomize, timeout: command.timeout, signal });
  }

  /** Only a success is cached, so that a helm that has been fixed is used without a restart. */
  #probe(): Promise<HelmMajor> {
    return (this.#major ??= probeHelm(this.path).catch((error: unknown) => {
      this.#major = undefined;
      throw error;
    }));
  }
}

function failure(message: string, cause: Cause = { type: 'HelmFailed' }): HelmFailure {
  return { ok: false, aborted: false, message, cause };
}

/** Describes an exit with no error line. The output is not quoted, because it may hold anything, including values. */
function describeExit({ name }: HelmCommand, status: Exit['status']): string {
  if (status === 'SIGKILL') return `helm ${name} was killed, perhaps for lack of memory`;
  return `helm ${name} ended with ${typeof status === 'number' ? `exit status ${status}` : status} and gave no reason`;
}
