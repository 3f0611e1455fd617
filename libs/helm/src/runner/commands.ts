import type { Key } from '@belay/k8s';
import { namespaceOf } from '../storage/history';
import { mayShipCrds } from './chart-crds';
import type { Program } from './program';
import type { Scratch } from './scratch';
import { encodeValues } from './values';

export interface RunOptions {
  /** In milliseconds. It bounds each hook and each wait, not the run: the target's signal does that. */
  timeout: number;
  /** The release's values that came from Secrets, to be kept out of messages at any length. */
  secrets?: readonly string[];
}

export interface DeployOptions extends RunOptions {
  /**
   * `install` needs no history, or a newest revision that is `failed` or `uninstalled`; it runs install hooks and
   * `crds/`. `upgrade` needs a newest one that is `deployed`, `failed` or `superseded`.
   */
  mode: 'install' | 'upgrade';
  /** A packaged chart. */
  chart: Buffer;
  values: Record<string, unknown>;
  labels: Record<string, string>;
  /** Until workloads are ready and Jobs complete. */
  wait: boolean;
  /** Helm prunes on an upgrade only. */
  maxHistory: number;
  createNamespace: boolean;
  /** Whether an install creates the missing CRDs of `crds/`, as it does by default. */
  crds?: 'Skip' | 'Create';
}

export interface UninstallOptions extends RunOptions {
  hooks: boolean;
}

export interface RollbackOptions extends RunOptions {
  revision: number;
  wait: boolean;
  maxHistory: number;
}

export type Command =
  | ({ name: 'install' | 'upgrade' } & DeployOptions)
  | ({ name: 'uninstall' } & UninstallOptions)
  | ({ name: 'rollback' } & RollbackOptions)
  | ({ name: 'test' } & RunOptions);

interface Context {
  release: Key;
  kubeconfig: string;
  major: Program['major'];
  scratch: Scratch;
}

/** Helm's default is 5 requests a second after the first 100. The API server has its own fairness. */
const RATE_LIMIT = ['--qps=100', '--burst-limit=300'];

/** Left to itself Helm 4 applies as the last revision did, and refuses to force conflicts if Helm 3 made that. */
const SERVER_SIDE = ['--server-side=true', '--force-conflicts'];

const LABEL = /^[\w./-]+=[\w.-]*$/;

/** Helm's arguments. Users' text is only ever after `--` or `=`, and contents are in files. */
export async function argumentsFor(command: Command, context: Context): Promise<string[]> {
  const { release, kubeconfig, scratch } = context;
  const { flags, operand } = await specifics(command, context);
  return [
    command.name,
    // As a flag, because a file that KUBECONFIG names may be missing without an error.
    `--kubeconfig=${await scratch.offer('kubeconfig', kubeconfig)}`,
    `--namespace=${namespaceOf(release)}`,
    // To Helm, zero means for ever or 30 seconds, depending on the wait.
    `--timeout=${Math.max(Math.ceil(command.timeout), 1)}ms`,
    ...RATE_LIMIT,
    // Only the debug log says what Helm 3 timed out on, and why an uninstall could not delete an object.
    ...(context.major === 3 || command.name === 'uninstall' ? ['--debug'] : []),
    ...flags,
    '--',
    release.name,
    ...(operand === undefined ? [] : [operand]),
  ];
}

async function specifics(command: Command, context: Context): Promise<{ flags: string[]; operand?: string }> {
  const { major, scratch } = context;
  switch (command.name) {
    case 'install':
    case 'upgrade':
      return {
        flags: [
          ...(command.name === 'install' ? await installFlags(command, major) : upgradeFlags(command, major)),
          ...waitFlags(command.wait, major),
          ...Object.entries(command.labels).map(labelFlag),
          `--values=${await scratch.offer('values.yaml', encodeValues(command.values))}`,
          // The API server validates anyway, and fetching its schemas is most of the cost of a run.
          '--disable-openapi-validation',
        ],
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

async function installFlags(options: DeployOptions, major: Program['major']): Promise<string[]> {
  const flags = ['--replace'];
  if (options.createNamespace) flags.push('--create-namespace');
  if (options.crds === 'Skip') flags.push('--skip-crds');
  if (major === 3) return flags;
  // Applied server-side, `crds/` would overwrite CRDs that exist, perhaps with an older schema.
  const protectsCrds = options.crds !== 'Skip' && (await mayShipCrds(options.chart));
  return [...flags, ...(protectsCrds ? ['--server-side=false'] : SERVER_SIDE)];
}

function upgradeFlags({ maxHistory }: DeployOptions, major: Program['major']): string[] {
  // Without --reset-values, empty values mean the previous ones.
  return ['--reset-values', `--history-max=${maxHistory}`, ...(major === 4 ? SERVER_SIDE : [])];
}

/** Without --wait-for-jobs, Helm 3 ignores a Job and Helm 4 waits for it to start. */
function waitFlags(wait: boolean, major: Program['major']): string[] {
  return wait ? [major === 3 ? '--wait' : '--wait=watcher', '--wait-for-jobs'] : [];
}

/** Helm would read a comma as the start of another label. */
function labelFlag([name, value]: [string, string]): string {
  if (!LABEL.test(`${name}=${value}`)) throw new TypeError(`label "${name}" has characters that no label can hold`);
  return `--labels=${name}=${value}`;
}
