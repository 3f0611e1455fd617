import { abortable, inline, messageOf, systemClock, withDeadline, WorkerLimit } from '@belay/k8s';
import type { Key, Log, Offload } from '@belay/k8s';
import { cleanLine } from '../messages/clean';
import { kustomizeAll, KustomizeOutOfMemory, locateKustomize } from '../post-render/kustomize';
import { kustomizeInput, withCommonMetadata, withKustomized } from '../post-render/release';
import { MAX_UNPACKED_MIB } from '../storage/codec';
import { Undecodable } from '../storage/json';
import type { RevisionTexts, StoredRelease } from '../storage/release';
import { findCrds, printedIn, type CrdFile } from './chart-crds';
import { packOutline } from './chart-files';
import {
  argumentsFor,
  type HelmCommand,
  type RenderOptions,
  type RenderRequest,
  type TemplateRequest,
} from './commands';
import { assertNamesServer } from './kubeconfig';
import { launch, type Exit } from './process';
import { checkVersion, locateHelm } from './program';
import { renderedRelease, stubHistory, templatedRelease } from './render';
import { describeExit, Failed, failed, LOOK_FOR, outOfMemory, tooMuchWork, type HelmResult } from './result';
import { localizeSchemas, refersOutside, withoutSchemaText, type FetchFile } from './schemas';
import { Scratch, ScratchError } from './scratch';
import { cleanError, explainRun, offloadUnlessSmall, valuesFiles, withoutSecrets } from './tasks';

export interface HelmOptions {
  /** A path, or a name on PATH. */
  binary: string;
  /** The path or name of kustomize or kubectl, which only post-renderers need. By default, either one on PATH. */
  kustomize?: string;
  /** In milliseconds, for one render with its post-renderers. */
  timeout?: number;
  log: Log;
  onRun?: (run: { command: string; ok: boolean; seconds: number }) => void;
}

export interface HelmTarget {
  release: Key;
  /** Self-contained text, with the identity to impersonate. Only `render` needs one. */
  kubeconfig?: string;
  /** Kills helm. The call then rejects with the signal's reason. */
  signal: AbortSignal;
  /** The log of the reconcile that asked for the run. It replaces the runner's own. */
  log?: Log;
  /** The bytes that helm or kustomize may take. */
  memory?: number;
  /** Runs `helmTasks`. */
  offload?: Offload;
  /** Fetches what the schema of the values refers to. */
  fetch?: FetchFile;
}

const DEFAULT_TIMEOUT = 120_000;

/**
 * Renders charts with the real helm, version 3 or 4. It writes nothing to a cluster. A call rejects only on abort, and
 * if the temporary folder cannot be written.
 */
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
  render(target: HelmTarget, request: RenderRequest): Promise<HelmResult<{ release: StoredRelease }>> {
    return this.#attempt(target, request, async (target) => {
      const isValidated = await this.#validate(target, request);
      const output = await this.#run(target, { ...request, name: 'render', isValidated });
      const release = await this.#postRender(target, renderedRelease(output, request), request);
      if (!request.omitsSecrets || !request.values.some(({ isSecret }) => isSecret)) return { release };
      const { config, notes } = await (target.offload ?? inline)(withoutSecrets, request.values, release.info.notes);
      return { release: { ...release, info: { ...release.info, notes }, json: { ...release.json, config } } };
    });
  }

  /** What a first install would make, post-rendered. It asks no cluster, so `lookup` finds nothing. */
  template(target: HelmTarget, request: TemplateRequest): Promise<HelmResult<{ release: RevisionTexts }>> {
    return this.#attempt(target, request, async (target) => {
      const isValidated = await this.#validate(target, request);
      const output = await this.#run(target, { ...request, name: 'template', skipsCrds: true, isValidated });
      return { release: await this.#postRender(target, templatedRelease(output), request) };
    });
  }

  /** The files in `crds/` of a chart, and of those of its subcharts that these values leave on. */
  crds(target: HelmTarget, options: RenderOptions): Promise<HelmResult<{ files: CrdFile[] }>> {
    return this.#attempt(target, options, async (target) => {
      const { files, outline } = await findCrds(options.chart, target.offload ?? inline);
      if (!outline) return { files };
      return { files: printedIn(await this.#run(target, { ...options, name: 'template', chart: outline }), files) };
    });
  }

  /** Runs `work` within the timeout, and turns whatever it throws into a failure that is safe to show. */
  async #attempt<T>(
    target: HelmTarget,
    { chart, values, postRenderers }: RenderOptions & Pick<RenderRequest, 'postRenderers'>,
    work: (target: HelmTarget) => Promise<T>,
  ): Promise<HelmResult<T>> {
    const { release, signal, offload = inline } = target;
    const { timeout: after = DEFAULT_TIMEOUT } = this.options;
    const late = failed(
      `rendering took more than ${after / 1000}s, the limit of BELAY_RENDER_TIMEOUT. ${LOOK_FOR}`,
      'RenderLimit',
    );
    let deadline = signal;
    try {
      const result = await withDeadline({ clock: systemClock, after, error: () => late, signal }, (signal) =>
        work({ ...target, signal: (deadline = signal) }),
      );
      return { ...result, ok: true };
    } catch (error) {
      signal.throwIfAborted();
      if (deadline.aborted) return late.result;
      if (error instanceof ScratchError) throw error;
      if (error instanceof Failed) return error.result;
      if (error instanceof KustomizeOutOfMemory) return outOfMemory('kustomize', target.memory).result;
      if (error instanceof WorkerLimit) return tooMuchWork(error);
      const text = error instanceof Undecodable ? `helm's output cannot be read: ${error.message}` : messageOf(error);
      return offload(cleanError, text, { release, chart, values, postRenderers }).then(
        (message) => failed(message, 'RenderFailed').result,
        tooMuchWork,
      );
    }
  }

  /** Checks the values against schemas that refer outside themselves. Returns false for any others, which are left to the render. */
  async #validate(target: HelmTarget, { chart, values, skipSchemaValidation }: TemplateRequest): Promise<boolean> {
    if (skipSchemaValidation || !(await refersOutside(chart))) return false;
    const { signal, offload = inline, fetch = () => Promise.reject(new Error('Cannot fetch it here')) } = target;
    await Scratch.use(async ({ dir }) => {
      const schemas = await localizeSchemas(chart, dir, { fetch: (url, limit) => fetch(url, limit, signal), offload });
      const outline = await offload(packOutline, chart, schemas.files);
      await this.#run(target, { name: 'template', chart: outline, values }, (stderr) => {
        const problem = schemas.explain(stderr);
        if (problem) throw failed(cleanLine(problem), 'RenderFailed');
        return schemas.hasRemote ? withoutSchemaText(stderr) : stderr.replaceAll(dir, '');
      });
    });
    return true;
  }

  async #postRender<T extends RevisionTexts>(target: HelmTarget, release: T, request: TemplateRequest): Promise<T> {
    const { postRenderers = [], postRenderHooks = false, commonMetadata } = request;
    const { signal, memory, offload = inline } = target;
    let rendered = { manifest: release.manifest, hooks: release.hooks };
    if (postRenderers.length > 0) {
      const run = { kustomize: await locateKustomize(this.options.kustomize), memory, signal };
      const output = await kustomizeAll(await offload(kustomizeInput, rendered, postRenderHooks), postRenderers, run);
      rendered = await offload(withKustomized, rendered, postRenderHooks, output);
    }
    if (commonMetadata) rendered = await offload(withCommonMetadata, rendered, postRenderHooks, commonMetadata);
    return { ...release, ...rendered };
  }

  /** Returns helm's output. `filter` sees its errors before anything else does. */
  async #run(target: HelmTarget, command: HelmCommand, filter = (stderr: string) => stderr): Promise<string> {
    const { release, offload = inline, log = this.options.log } = target;
    const { status, stdout, stderr, limit, seconds } = await this.#execute(target, command).catch((error: unknown) => {
      if (error instanceof ScratchError || error instanceof WorkerLimit) throw error;
      throw failed(cleanLine(`cannot run helm: ${messageOf(error)}`), 'HelmFailed');
    });
    const run = { command: command.name === 'render' ? command.mode : command.name, ok: status === 0, seconds };
    log.debug(run, 'helm ended');
    this.options.onRun?.(run);
    if (limit === 'output')
      throw failed(`the chart renders more than ${MAX_UNPACKED_MIB} MiB. ${LOOK_FOR}`, 'RenderLimit');
    if (run.ok) return stdout;
    // With status 1, helm itself has reported an error, which may be a credential plugin's or a template's own words.
    if (limit === 'memory' && status !== 1) throw outOfMemory('helm', target.memory);
    const { chart, values } = command;
    const error = await offload(explainRun, filter(stderr), { release, chart, values });
    if (!error) throw failed(describeExit(status), 'HelmFailed');
    throw new Failed({ ok: false, ...error, ...(limit === 'memory' && { mayNeedMemory: true }) });
  }

  async #execute(target: HelmTarget, command: HelmCommand): Promise<Exit & { seconds: number }> {
    const { release, kubeconfig = '', signal, memory, offload = inline } = target;
    if (command.name === 'render') assertNamesServer(kubeconfig);
    await abortable(this.#checkVersion(), signal);
    return Scratch.use(async (scratch) => {
      const args = await offloadUnlessSmall(command.values, offload)(valuesFiles, command.values).then((values) =>
        argumentsFor(command, { release, kubeconfig, scratch, values }),
      );
      const env = command.name === 'render' ? await stubHistory(command, release, scratch) : undefined;
      const start = performance.now();
      const exit = await launch({ argv: [this.path, ...args], env, scratch, signal, memory });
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
