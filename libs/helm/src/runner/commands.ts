import type { Key } from '@belay/k8s';
import type { PostRenderer } from '../post-render/kustomize';
import { relayFlags } from '../post-render/relay';
import type { StoredInputs } from '../storage/codec';
import { namespaceOf } from '../storage/history';
import type { HelmMajor } from './program';
import type { Scratch } from './scratch';
import { binaryValues, encodeValues } from './values';

export interface RunOptions {
  /**
   * The inputs of the revision that is tested, rolled back to or uninstalled. Without them, errors hide its objects'
   * names.
   */
  stored?: StoredInputs;
  /** The release's values as they are now. A message may show those that are not among `secrets`. */
  values?: Record<string, unknown>;
  /** In milliseconds. It bounds each hook and each wait, not the run: the target's signal does that. */
  timeout: number;
  /** The release's values that came from Secrets, to be kept out of messages. */
  secrets?: readonly string[];
}

export interface RenderOptions extends RunOptions {
  /** A packaged chart. */
  chart: Buffer;
  /** JSON, and a Buffer for a string that is not UTF-8. */
  values: Record<string, unknown>;
}

/** Neither mode looks at `crds/`: see `Helm.crds`. */
export interface DeployOptions extends RenderOptions {
  /**
   * `install` needs no history, or a newest revision that is `failed` or `uninstalled`; it runs install hooks.
   * `upgrade` needs a newest one that is `deployed`, `failed` or `superseded`.
   */
  mode: 'install' | 'upgrade';
  postRenderers?: readonly PostRenderer[];
  labels: Record<string, string>;
  /** Wait until workloads are ready and Jobs are complete. */
  wait: boolean;
  /** Helm prunes on an upgrade only. */
  maxHistory: number;
  createNamespace: boolean;
}

/** What a revision is rendered as. */
export interface NextRevision {
  mode: 'install' | 'upgrade';
  revision: number;
  /** Of the release that is upgraded. */
  firstDeployed?: string;
}

export interface RenderRequest extends RenderOptions, NextRevision {
  postRenderers?: readonly PostRenderer[];
  postRenderHooks?: boolean;
}

export interface UninstallOptions extends RunOptions {
  hooks: boolean;
}

export interface RollbackOptions extends RunOptions {
  revision: number;
  wait: boolean;
  maxHistory: number;
}

export type HelmCommand =
  | ({ name: 'install' | 'upgrade' } & DeployOptions)
  | ({ name: 'template' } & RenderOptions)
  | ({ name: 'render' } & RenderRequest)
  | ({ name: 'uninstall' } & UninstallOptions)
  | ({ name: 'rollback' } & RollbackOptions)
  | ({ name: 'test' } & RunOptions);

interface Context {
  release: Key;
  kubeconfig: string;
  major: HelmMajor;
  scratch: Pick<Scratch, 'dir' | 'offer'>;
}

/** Helm's default is 5 requests a second after the first 100. The API server has its own fairness. */
const RATE_LIMIT = ['--qps=100', '--burst-limit=300'];

/** By default Helm 4 applies as the last revision did, and refuses to force conflicts if Helm 3 made that revision. */
const SERVER_SIDE = ['--server-side=true', '--force-conflicts'];

const LABEL = /^[\w./-]+=[\w.-]*$/;

/** Helm's arguments. Users' text is only ever after `--` or `=`, and contents are in files. */
export async function argumentsFor(command: HelmCommand, context: Context): Promise<string[]> {
  const { release, kubeconfig, scratch } = context;
  const { flags, operand } = await specifics(command, context);
  return [
    command.name === 'render' ? command.mode : command.name,
    // The kubeconfig is passed as a flag, because helm silently ignores a missing file that KUBECONFIG names.
    `--kubeconfig=${await scratch.offer('kubeconfig', kubeconfig)}`,
    `--namespace=${namespaceOf(release)}`,
    // To Helm, zero means for ever or 30 seconds, depending on the wait.
    `--timeout=${Math.max(Math.ceil(command.timeout), 1)}ms`,
    ...RATE_LIMIT,
    // Only the debug log says what Helm 3 timed out on, and why an uninstall could not delete an object.
    ...((context.major === 3 && command.name !== 'render') || command.name === 'uninstall' ? ['--debug'] : []),
    ...flags,
    '--',
    release.name,
    ...(operand === undefined ? [] : [operand]),
  ];
}

async function specifics(command: HelmCommand, context: Context): Promise<{ flags: string[]; operand?: string }> {
  const { major, scratch } = context;
  switch (command.name) {
    case 'install':
    case 'upgrade':
      return {
        flags: [
          ...(command.name === 'install' ? installFlags(command, major) : upgradeFlags(command, major)),
          ...waitFlags(command.wait, major),
          ...Object.entries(command.labels).map(labelFlag),
          ...(await valueFlags(command, scratch)),
          ...(command.postRenderers?.length ? await relayFlags(scratch, major) : []),
          // The API server validates anyway, and fetching its schemas is most of the cost of a run.
          '--disable-openapi-validation',
        ],
        operand: await scratch.offer('chart.tgz', command.chart),
      };
    case 'template':
      return {
        flags: ['--include-crds', ...(await valueFlags(command, scratch))],
        operand: await scratch.offer('chart.tgz', command.chart),
      };
    case 'render':
      return {
        flags: [...dryRunFlags(command), ...(await valueFlags(command, scratch))],
        operand: await scratch.offer('chart.tgz', command.chart),
      };
    case 'rollback':
      // To Helm, revision 0 means the previous one, which may have failed.
      if (!Number.isInteger(command.revision) || command.revision < 1) {
        throw new RangeError(`there is no revision ${command.revision} to roll back to`);
      }
      return {
        flags: [
          `--history-max=${command.maxHistory}`,
          ...(major === 4 ? SERVER_SIDE : []),
          ...waitFlags(command.wait, major),
        ],
        operand: String(command.revision),
      };
    case 'uninstall':
      return { flags: command.hooks ? [] : ['--no-hooks'] };
    case 'test':
      return { flags: [] };
  }
}

async function valueFlags({ values }: RenderOptions, scratch: Context['scratch']): Promise<string[]> {
  const flags = [`--values=${await scratch.offer('values.yaml', encodeValues(values))}`];
  for (const [path, bytes] of binaryValues(values)) {
    flags.push(`--set-file=${path}=${await scratch.offer(`value-${flags.length}`, bytes)}`);
  }
  return flags;
}

function installFlags({ createNamespace }: DeployOptions, major: HelmMajor): string[] {
  return [
    '--replace',
    '--skip-crds',
    ...(createNamespace ? ['--create-namespace'] : []),
    ...(major === 4 ? SERVER_SIDE : []),
  ];
}

function upgradeFlags({ maxHistory }: DeployOptions, major: HelmMajor): string[] {
  // Without --reset-values, empty values mean the previous ones.
  return ['--reset-values', `--history-max=${maxHistory}`, ...(major === 4 ? SERVER_SIDE : [])];
}

/** Without --wait-for-jobs, Helm 3 ignores a Job and Helm 4 waits for it to start. */
function waitFlags(wait: boolean, major: HelmMajor): string[] {
  return wait ? [major === 3 ? '--wait' : '--wait=watcher', '--wait-for-jobs'] : [];
}

/** Helm would read a comma as the start of another label. */
function labelFlag([name, value]: [string, string]): string {
  if (!LABEL.test(`${name}=${value}`)) throw new TypeError(`label "${name}" has characters that no label can hold`);
  return `--labels=${name}=${value}`;
}

/** A dry run prints the revision that a real run would store. */
function dryRunFlags({ mode }: RenderRequest): string[] {
  return ['--dry-run=server', '--output=json', '--disable-openapi-validation', mode === 'install' ? '--skip-crds' : '--reset-values'];
}
