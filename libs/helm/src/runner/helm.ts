import { abortable, formatKey, messageOf, systemClock, type Key, type Log } from '@belay/k8s';
import { cleanLine } from '../messages/clean';
import { explainFailure, type Failure } from '../messages/failure';
import type { Confidential } from '../messages/redact';
import { mayShipCrds } from './chart-crds';
import { argumentsFor } from './commands';
import type { Command, DeployOptions, RollbackOptions, RunOptions, UninstallOptions } from './commands';
import { assertNamesServer } from './kubeconfig';
import { launch, type Exit } from './process';
import { locateHelm, probeHelm, type Program } from './program';
import { Scratch } from './scratch';
import { Slots } from './slots';

/** On SIGTERM, helm needs about a second to mark its revision failed. */
const DEFAULT_KILL_AFTER = 5000;

/** One API server serves a new CRD at once. Several hold it back for five seconds, until all have seen it. */
const CRD_PAUSES: readonly number[] = [250, 6000];

export interface HelmOptions {
  /** A path, or a name on PATH. */
  binary: string;
  concurrency: number;
  log: Log;
  onRun?: (run: { command: string; ok: boolean; seconds: number }) => void;
}

export interface Target {
  release: Key;
  /** Self-contained text, with the identity to impersonate. */
  kubeconfig: string;
  /** Sends SIGTERM, and SIGKILL `killAfter` milliseconds later. */
  signal: AbortSignal;
  killAfter?: number;
}

export type HelmResult = { ok: true } | ({ ok: false; aborted: boolean } & Failure);

/**
 * Runs the real helm, version 3 or 4. An operation never throws, and resolves only when its process has ended.
 * Its result is what helm said: read the release's storage to learn what happened.
 */
export class Helm {
  readonly #slots: Slots;
  #program: Promise<Program> | undefined;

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

  /** The concurrency limit. Take a release's lock inside a slot, so that nobody holds one while waiting in line. */
  slot<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return this.#slots.use(signal, work);
  }

  deploy(target: Target, options: DeployOptions): Promise<HelmResult> {
    return options.mode === 'install'
      ? this.#install(target, options)
      : this.#run(target, { ...options, name: 'upgrade' });
  }

  /** Does not wait for the objects to go. */
  uninstall(target: Target, options: UninstallOptions): Promise<HelmResult> {
    return this.#run(target, { ...options, name: 'uninstall' });
  }

  rollback(target: Target, options: RollbackOptions): Promise<HelmResult> {
    return this.#run(target, { ...options, name: 'rollback' });
  }

  test(target: Target, options: RunOptions): Promise<HelmResult> {
    return this.#run(target, { ...options, name: 'test' });
  }

  /** Runs again after two failures that are Helm's own doing. Both come before it stores a revision. */
  async #install(target: Target, options: DeployOptions, pauses = CRD_PAUSES): Promise<HelmResult> {
    const result = await this.#run(target, { ...options, name: 'install' });
    if (result.ok || result.aborted) return result;

    // Helm asks to create the namespace even if it exists, and that is refused to the namespace's own admin.
    if (options.createNamespace && result.denied?.resource === 'namespaces' && result.denied.verb !== 'get') {
      const again = await this.#install(target, { ...options, createNamespace: false }, pauses);
      return !again.ok && again.message.includes(`namespaces "${target.release.namespace}" not found`) ? result : again;
    }

    const [pause, ...later] = pauses;
    if (pause === undefined || !(await this.#outranItsCrds(options, result))) return result;
    // An abort ends the pause, and the next run reports it.
    await systemClock.sleep(pause, target.signal).catch(() => undefined);
    return this.#install(target, options, later);
  }

  /** Without --wait, Helm 4 does not wait for the CRDs that it has just created to be served either. */
  async #outranItsCrds({ wait, crds, chart }: DeployOptions, { message }: Failure): Promise<boolean> {
    if (wait || crds === 'Skip' || !/^unable to build kubernetes objects.*no matches for kind/.test(message))
      return false;
    return (await this.#probe()).major === 4 && mayShipCrds(chart);
  }

  async #run(target: Target, command: Command): Promise<HelmResult> {
    const { release, signal } = target;
    const values = 'values' in command ? command.values : undefined;
    const confidential: Confidential = { release, values, secrets: command.secrets };
    const stopped: HelmResult = { ok: false, aborted: true, message: `helm ${command.name} was stopped` };

    let exit: Exit & { seconds: number };
    try {
      exit = await this.#execute(target, command);
    } catch (error) {
      if (signal.aborted) return stopped;
      return { ok: false, aborted: false, message: cleanLine(`cannot run helm: ${messageOf(error)}`, confidential) };
    }

    const { status, output, seconds } = exit;
    const run = { command: command.name, ok: status === 0, seconds };
    this.options.log.debug({ release: formatKey(release), ...run }, 'helm ended');
    this.options.onRun?.(run);
    if (run.ok) return { ok: true };
    if (signal.aborted) return stopped;
    return { ok: false, aborted: false, ...(explainFailure(output, confidential) ?? unexplained(command, status)) };
  }

  async #execute(target: Target, command: Command): Promise<Exit & { seconds: number }> {
    const { release, kubeconfig, signal, killAfter = DEFAULT_KILL_AFTER } = target;
    signal.throwIfAborted();
    assertNamesServer(kubeconfig);
    const { argv, major } = await abortable(this.#probe(), signal);

    return Scratch.use(async (scratch) => {
      const args = await argumentsFor(command, { release, kubeconfig, major, scratch });
      const start = performance.now();
      const exit = await launch({ argv: [...argv, ...args], scratch, signal, killAfter, capture: 'stderr' });
      return { ...exit, output: scratch.withoutPaths(exit.output), seconds: (performance.now() - start) / 1000 };
    });
  }

  /** Only success is remembered, so that a helm put right is used without a restart. */
  #probe(): Promise<Program> {
    return (this.#program ??= probeHelm(this.path).catch((error: unknown) => {
      this.#program = undefined;
      throw error;
    }));
  }
}

/** What it printed instead of an error may be anything, values included. */
function unexplained({ name }: Command, status: Exit['status']): Failure {
  if (status === 'SIGKILL') return { message: `helm ${name} was killed, perhaps for lack of memory` };
  const ending = typeof status === 'number' ? `exit status ${status}` : status;
  return { message: `helm ${name} ended with ${ending} and gave no reason` };
}
