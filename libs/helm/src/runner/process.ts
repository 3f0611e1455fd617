import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import type { FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { onAbort } from '@belay/k8s';
import { MAX_UNPACKED_MIB } from '../storage/codec';
import type { Scratch } from './scratch';

const MAX_STDERR_BYTES = 4 * 2 ** 20;

/** These variables are needed by a kubeconfig's credential plugin, and to find the system's certificates. */
const INHERITED = ['PATH', 'HOME', 'SSL_CERT_FILE', 'SSL_CERT_DIR'];

/** How long the watchdog may take to exit. The caller holds a release's lock meanwhile. */
const WATCHDOG_EXIT_TIMEOUT = 5000;
const DISCOVERY = 'discovery';
/**
 * The watchdog reads two lines: the program's process group, and an empty line when the program has ended. If its
 * stdin closes before that, we have died, so it ends the group and removes the directory $1. Otherwise it removes
 * only helm's discovery cache, whose many folders would cost Node far more CPU.
 */
const WATCHDOG = `read -r group; read -r _ && exec rm -rf -- "$1/${DISCOVERY}"
[ -z "$group" ] || kill -s KILL -- "-$group"; rm -rf -- "$1"`;

export interface LaunchOptions {
  argv: readonly [string, ...string[]];
  scratch: Scratch;
  /** Kills it. A template that loops ignores SIGTERM, and there is nothing to clean up. */
  signal: AbortSignal;
  env?: NodeJS.ProcessEnv;
}

export interface Exit {
  /** The exit status, or the signal that ended the process. */
  status: number | NodeJS.Signals;
  stdout: string;
  stderr: string;
}

/** Runs a program that must not outlive us, and resolves only once it has ended. Throws if it was never started. */
export async function launch({ argv, scratch, signal, env }: LaunchOptions): Promise<Exit> {
  // The output goes to files, so that a chart that prints without end does not fill our memory.
  const [stdout, stderr] = [await scratch.anonymous(), await scratch.anonymous()];
  signal.throwIfAborted();
  const watchdog = startWatchdog(scratch.dir);
  try {
    const child = spawn(argv[0], argv.slice(1), {
      env: { ...environmentFor(scratch.dir), ...env },
      stdio: ['ignore', stdout.fd, stderr.fd],
      // In a process group of its own, it can be killed together with its children.
      detached: true,
    });
    watchdog.guard(child);
    const status = await waitForExit(child, signal);
    return {
      status,
      stdout: await readTail(stdout, MAX_UNPACKED_MIB * 2 ** 20),
      stderr: await readTail(stderr, MAX_STDERR_BYTES),
    };
  } finally {
    await watchdog.stop();
  }
}

async function waitForExit(child: ChildProcess, signal: AbortSignal): Promise<Exit['status']> {
  const stopListening = onAbort(signal, () => killGroup(child));
  try {
    const [code, killedBy] = (await once(child, 'exit')) as [number, null] | [null, NodeJS.Signals];
    return code ?? killedBy;
  } finally {
    stopListening();
    killGroup(child);
  }
}

/**
 * Helm's environment inherits almost nothing. HELM_* and KUBE* variables would override the kubeconfig's server and
 * identity, and with KUBERNETES_SERVICE_HOST client-go would fall back to the pod's own ServiceAccount.
 */
export function environmentFor(dir: string): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(INHERITED.map((name) => [name, process.env[name]])),
    HELM_DRIVER: 'secret',
    HELM_CACHE_HOME: join(dir, 'cache'),
    HELM_CONFIG_HOME: join(dir, 'config'),
    HELM_DATA_HOME: join(dir, 'data'),
    // Each run has its own discovery cache. A shared one would be trusted for six hours, under a key that two clusters
    // can have in common. With no cache, helm would fetch all of discovery a dozen times.
    KUBECACHEDIR: join(dir, DISCOVERY),
    TMPDIR: dir,
    // A run is short and has one thread's worth of work. Go would spend a fifth of it on idle threads and garbage.
    GOMAXPROCS: '1',
    GOGC: '200',
  };
}

/**
 * Starts the shell that ends the program if this process is killed. Unlike a parent-death signal, it works on macOS
 * and reaches a helm behind a wrapper script. It starts first, so that the program is guarded as soon as it exists.
 */
function startWatchdog(dir: string): { guard(child: ChildProcess): void; stop(): Promise<void> } {
  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'belay-watchdog', dir], {
    env: { PATH: '/usr/bin:/bin' },
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  // A missing shell is no error: such an image runs Belay as PID 1, whose exit kills every other process.
  const ended = once(watchdog, 'exit').catch(() => undefined);
  watchdog.stdin?.on('error', () => undefined);
  return {
    guard: ({ pid }) => void watchdog.stdin?.write(`${pid ?? ''}\n`),
    async stop() {
      watchdog.stdin?.end('\n');
      const overdue = setTimeout(() => watchdog.kill('SIGKILL'), WATCHDOG_EXIT_TIMEOUT);
      await ended;
      clearTimeout(overdue);
    },
  };
}

function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid !== undefined) process.kill(-pid, 'SIGKILL');
  } catch {
    // No process is left in the group.
  }
}

/** Reads only the end of the output, which is where Helm's error is. */
async function readTail(file: FileHandle, limit: number): Promise<string> {
  const { size } = await file.stat();
  const length = Math.min(size, limit);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, size - length);
  return buffer.toString('utf8', 0, bytesRead);
}
