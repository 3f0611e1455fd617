import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import type { FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { onAbort } from '@belay/k8s';
import type { Scratch } from './scratch';

const MAX_OUTPUT_BYTES = 4 * 2 ** 20;

/** For a kubeconfig's credential plugin and for the system's certificates. */
const INHERITED = ['PATH', 'HOME', 'SSL_CERT_FILE', 'SSL_CERT_DIR'];

/** The caller holds a lock meanwhile. */
const LONGEST_DISMISSAL = 5000;
const DISCOVERY = 'discovery';

/**
 * If its stdin closes, which only our death does, it ends process group $1 and removes directory $2. A line dismisses
 * it. It then takes helm's cache along: removing those folders, two for each API group, costs Node far more CPU.
 */
const WATCHDOG = `read -r _ && exec rm -rf -- "$2/${DISCOVERY}"; kill -s TERM -- "-$1"; rm -rf -- "$2"`;

export interface Launch {
  argv: readonly [string, ...string[]];
  scratch: Scratch;
  signal: AbortSignal;
  /** Milliseconds from the SIGTERM that `signal` causes to a SIGKILL. */
  killAfter: number;
  /** The stream to keep. The other one is discarded. */
  capture: 'stdout' | 'stderr' | 'both';
  /** Is given our end of a socket that the program, and whatever it starts, has as descriptor 3. */
  onChannel?: (channel: Duplex) => void;
}

export interface Exit {
  /** The exit status, or the signal that ended the process. */
  status: number | NodeJS.Signals;
  output: string;
}

/** Runs a program that must not outlive us, and resolves only once it has ended. Throws if it was never started. */
export async function launch({ argv, scratch, signal, killAfter, capture, onChannel }: Launch): Promise<Exit> {
  // Not a pipe: once we are dead, a write to one would kill helm before it has marked its revision failed.
  const output = await scratch.anonymous();
  signal.throwIfAborted();
  const child = spawn(argv[0], argv.slice(1), {
    env: environmentFor(scratch.dir),
    stdio: [
      'ignore',
      capture === 'stderr' ? 'ignore' : output.fd,
      capture === 'stdout' ? 'ignore' : output.fd,
      ...(onChannel ? (['pipe'] as const) : []),
    ],
    // In its own process group a Ctrl-C does not reach it, so we can let it finish.
    detached: true,
  });
  const channel = child.stdio?.[3] as Duplex | undefined;
  if (channel) onChannel?.(channel);

  let dismissWatchdog: (() => Promise<void>) | undefined;
  let killTimer: NodeJS.Timeout | undefined;
  const stopListening = onAbort(signal, () => {
    signalGroup(child, 'SIGTERM');
    killTimer = setTimeout(() => signalGroup(child, 'SIGKILL'), killAfter);
  });
  let status: Exit['status'];
  try {
    if (child.pid !== undefined) dismissWatchdog = startWatchdog(child.pid, scratch.dir);
    const [code, killedBy] = (await once(child, 'exit')) as [number, null] | [null, NodeJS.Signals];
    status = code ?? killedBy;
  } finally {
    stopListening();
    clearTimeout(killTimer);
    // Whatever it started must not go on writing after the caller has given up its lock.
    signalGroup(child, 'SIGKILL');
    channel?.destroy();
    await dismissWatchdog?.();
  }
  return { status, output: await readTail(output) };
}

/**
 * Built from nothing. HELM_* and KUBE* variables override a kubeconfig's server and identity, and with
 * KUBERNETES_SERVICE_HOST set, client-go turns to the pod's own ServiceAccount when a kubeconfig falls short.
 */
export function environmentFor(dir: string): NodeJS.ProcessEnv {
  return {
    ...Object.fromEntries(INHERITED.map((name) => [name, process.env[name]])),
    HELM_DRIVER: 'secret',
    HELM_CACHE_HOME: join(dir, 'cache'),
    HELM_CONFIG_HOME: join(dir, 'config'),
    HELM_DATA_HOME: join(dir, 'data'),
    // For one run only. A shared one would be believed for six hours, under a key that two clusters can have in
    // common, and with none helm fetches all of discovery a dozen times.
    KUBECACHEDIR: join(dir, DISCOVERY),
    TMPDIR: dir,
    // A run is short and has one thread's worth of work. Go would spend a fifth of it on idle threads and garbage.
    GOMAXPROCS: '1',
    GOGC: '200',
  };
}

/**
 * Covers systems without setpriv, and a helm behind a wrapper, which a parent-death signal does not reach.
 * Returns the way to dismiss it.
 */
function startWatchdog(group: number, dir: string): () => Promise<void> {
  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'belay-watchdog', String(group), dir], {
    env: { PATH: '/usr/bin:/bin' },
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  // An image with no shell runs us as its first process, whose end is the end of all the others.
  const ended = once(watchdog, 'exit').catch(() => undefined);
  watchdog.stdin?.on('error', () => undefined);
  return async () => {
    watchdog.stdin?.end('\n');
    const overdue = setTimeout(() => watchdog.kill('SIGKILL'), LONGEST_DISMISSAL);
    await ended;
    clearTimeout(overdue);
  };
}

function signalGroup({ pid }: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // Nobody is left in it.
  }
}

/** Helm's error comes last. */
async function readTail(file: FileHandle): Promise<string> {
  const { size } = await file.stat();
  const length = Math.min(size, MAX_OUTPUT_BYTES);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, size - length);
  return buffer.toString('utf8', 0, bytesRead);
}
