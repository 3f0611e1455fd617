import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import type { FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { noProxyIn, onAbort } from '@belay/k8s';
import { MAX_UNPACKED_MIB } from '../storage/codec';
import type { Scratch } from './scratch';

const MAX_OUTPUT_BYTES = MAX_UNPACKED_MIB * 2 ** 20;
const MAX_STDERR_BYTES = 4 * 2 ** 20;

/** These variables are needed by a kubeconfig's credential plugin, to find the system's certificates, and for a proxy. */
const PROXY = ['HTTPS_PROXY', 'HTTP_PROXY'].flatMap((name) => [name, name.toLowerCase()]);
const INHERITED = ['PATH', 'HOME', 'SSL_CERT_FILE', 'SSL_CERT_DIR', ...PROXY];

/** The limit on a process's data also counts tables that Go reserves and never touches. They are at least so large. */
const RESERVED_BY_GO = 32 * 2 ** 20;
/**
 * Limits the data ($1, in KiB) and the size of each file ($2, in blocks of 512 bytes) of the program that follows. Where
 * a limit is lower already, it stays.
 */
const LIMITED = '{ ulimit -d "$1"; ulimit -f "$2"; ulimit -c 0; } 2>/dev/null; shift 2; exec "$@"';
/** How Go, or a credential plugin in another language, ends when it is refused memory. Go's collector may just crash. */
const NO_MEMORY = /out of memory|cannot allocate memory|^SIGSEGV|MemoryError|(?:pthread|uv_thread)_create/im;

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
  /** The bytes that it may take. */
  memory?: number;
}

export interface Exit {
  /** The exit status, or the signal that ended the process. */
  status: number | NodeJS.Signals;
  stdout: string;
  stderr: string;
  /** The limit that it failed on, if it did. */
  limit?: 'memory' | 'output';
}

/** Runs a program that must not outlive us, and resolves only once it has ended. Throws if it was never started, or on abort. */
export async function launch({ argv, scratch, signal, env, memory }: LaunchOptions): Promise<Exit> {
  // The output goes to files, so that a chart that prints without end does not fill our memory.
  const [stdout, stderr] = [await scratch.anonymous(), await scratch.anonymous()];
  signal.throwIfAborted();
  const watchdog = startWatchdog(scratch.dir);
  try {
    const limits = [memory ? Math.floor((memory + RESERVED_BY_GO) / 1024) : 'unlimited', MAX_OUTPUT_BYTES / 512];
    const child = spawn('/bin/sh', ['-c', LIMITED, 'belay-limits', ...limits.map(String), ...argv], {
      // Near its limit, Go collects garbage instead of failing.
      env: { ...environmentFor(scratch.dir), ...(memory && { GOMEMLIMIT: String(Math.floor(memory * 0.7)) }), ...env },
      stdio: ['ignore', stdout.fd, stderr.fd],
      // In a process group of its own, it can be killed together with its children.
      detached: true,
    });
    watchdog.guard(child);
    const status = await waitForExit(child, signal);
    signal.throwIfAborted();
    // A program that could not write its output seldom says so. While that output is there, the folder is still full.
    await scratch.assertHasRoom();
    if ((await stdout.stat()).size >= MAX_OUTPUT_BYTES) return { status, stdout: '', stderr: '', limit: 'output' };
    const errors = await readTail(stderr, MAX_STDERR_BYTES);
    if (status === 0) return { status, stdout: await readTail(stdout, MAX_OUTPUT_BYTES), stderr: errors };
    return { status, stdout: '', stderr: errors, ...(NO_MEMORY.test(errors) && { limit: 'memory' }) };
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
    NO_PROXY: noProxyIn(process.env) || undefined,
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
